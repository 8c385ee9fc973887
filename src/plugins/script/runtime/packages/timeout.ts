// `@deepseek-ai/dsh-timeout`.

import { globals } from '../host.ts'

export const MAX_TIMER_DELAY_MS = 2 ** 31 - 1

export class TimeoutReason extends Error {
  override name = 'TimeoutReason'

  constructor(readonly code: string, readonly timeoutMs: number) {
    super(`${code} after ${timeoutMs}ms`)
  }
}

export function clampTimeout(asked: number | undefined, usual: number, most: number, name = 'timeoutMs'): number {
  if (asked !== undefined && !(asked > 0 && asked < Infinity)) throw new RangeError(`${name} must be above 0`)
  return Math.min(asked ?? usual, most)
}

export function timeoutOf({ reason }: { reason?: unknown }, code?: string): TimeoutReason | undefined {
  return reason instanceof TimeoutReason && (code ?? reason.code) === reason.code ? reason : undefined
}

/** A signal that fires with `outer`, or `millis` after the last `start`. */
function alarm(outer: unknown, millis: number, code: string) {
  const controller = new globals.AbortController()
  let timer: unknown
  const stop = () => {
    globals.clearTimeout(timer)
    timer = undefined
  }
  const start = () => {
    stop()
    timer = globals.setTimeout(() => controller.abort(new TimeoutReason(code, millis)), millis)
  }
  const signal = outer ? globals.AbortSignal.any([outer, controller.signal]) : controller.signal
  return { signal, start, stop, isRunning: () => timer !== undefined }
}

/** With no time above 0, there is no deadline. */
export function deadline(outer: unknown, millis: number, code: string): object {
  const { signal, start, stop } = alarm(outer, millis, code)
  if (millis > 0) start()
  return { signal, [Symbol.dispose]: stop }
}

/** Its time runs only while `next` waits. */
export function idleWatchdog(outer: unknown, millis: number, code: string): object {
  const { signal, start, stop, isRunning } = alarm(outer, millis, code)
  return {
    signal,
    async next(iterator: AsyncIterator<unknown>) {
      start()
      try {
        return await iterator.next()
      } finally {
        stop()
      }
    },
    pulse: () => void (isRunning() && start()),
    [Symbol.dispose]: stop,
  }
}
