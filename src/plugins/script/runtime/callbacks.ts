// What a plugin has registered with Rust, and the scenes in which Rust calls it.

import { AbortSignal } from './globals.ts'
import { handlers, now } from './host.ts'

/** One occasion. It may span several calls, as a listener does on both sides of `next()`. */
export interface Scene {
  signal: AbortSignal
  /** Left by one call for the following one. */
  kept?: any
}

export type Methods = Record<string, (scene: Scene, ...args: any[]) => unknown>

export interface Registration {
  id: number
  dispose(): void
}

const callbacks = new Map<number, Methods>()
const scenes = new Map<number, Scene>()
let registrations = 0

/** With the id of an agent, it holds for that agent alone. */
export function register(what: object, methods: Methods = {}, agent?: string): Registration {
  const id = ++registrations
  now('register', [id, what, agent])
  callbacks.set(id, methods)
  return { id, dispose: () => void (callbacks.delete(id) && now('unregister', id)) }
}

handlers.invoke = (owner: number, id: number, method: string, args: unknown[]) => {
  const methods = callbacks.get(id)
  // Events that were on their way when the listener was removed.
  if (!methods && method === 'hear') return null
  if (!methods && method === 'enter') return 'next'
  if (!methods && method === 'resume') return args[0]
  if (!methods) throw new Error('it has been removed')
  const scene = scenes.get(owner) ?? { signal: new AbortSignal() }
  scenes.set(owner, scene)
  return methods[method](scene, ...args)
}

handlers.abort = (owner: number) => scenes.get(owner)?.signal.fire()

handlers.leave = (owner: number) => scenes.delete(owner)

/** A waterfall's listener, in two calls: up to its `next()`, and on from there. */
export function around(listen: (scene: Scene, args: any[], next: () => Promise<any>) => unknown): Methods {
  return {
    enter: (scene, ...args) => new Promise((resolve, reject) => {
      const rest = Promise.withResolvers()
      const next = () => {
        // Kept only from here on, so that a listener which never settles is still garbage.
        scene.kept ??= { resume: rest.resolve, returned: () => returned }
        resolve('next')
        return rest.promise
      }
      const returned: Promise<unknown> = (async () => listen(scene, args, next))()
      returned.then(value => resolve({ returned: value ?? null }), reject)
    }),
    resume(scene, output) {
      const { resume, returned } = scene.kept
      scene.kept = undefined
      resume(output)
      return returned()
    },
  }
}
