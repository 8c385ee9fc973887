// What every service is built with.

import { register, type Methods } from '../callbacks.ts'
import type { Context, Disposer } from '../cordis.ts'
import { globals } from '../host.ts'

export type Options = Record<string, any>

/** It is undone with the context, and holds for the context's agent alone if it has one. */
export function add(ctx: Context, what: object, methods?: Methods): Disposer {
  return ctx.fiber.own(register(what, methods, ctx.agent?.id).dispose)
}

/** One of Node's modules. It is loaded when it is first used, and is held to the plugin's grants. */
export function node(name: string): any {
  return globals.process.getBuiltinModule(`node:${name}`)
}

export function textOf(content: string | Options[]): string {
  return typeof content === 'string' ? content : content.map(block => block.text ?? '').join('\n')
}

/** Calls `stop` when the signal fires, until the returned function is called. */
export function onAbort(signal: Options | undefined, stop: () => void): () => void {
  if (signal?.aborted) stop()
  signal?.addEventListener('abort', stop)
  return () => signal?.removeEventListener('abort', stop)
}

/** Runs each job once the one before it has ended, however it ended. */
export function queue(): <T>(job: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve()
  return job => {
    const result = last.then(job)
    last = result.catch(() => {})
    return result
  }
}
