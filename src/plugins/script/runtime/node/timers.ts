// `node:timers` and `node:timers/promises`.

import { globals } from '../host.ts'
import { aborted } from './errors.ts'

const { setTimeout, setInterval, clearTimeout, clearInterval } = globals

export const setImmediate = (run: unknown, ...args: unknown[]) => setTimeout(run, 0, ...args)
export const clearImmediate = clearTimeout

function sleep(millis?: number, value?: unknown, { signal }: any = {}): Promise<unknown> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw aborted(signal)
    const abort = () => {
      clearTimeout(timer)
      reject(aborted(signal))
    }
    const timer = setTimeout(() => {
      signal?.removeEventListener('abort', abort)
      resolve(value)
    }, millis)
    signal?.addEventListener('abort', abort)
  })
}

export const promises = {
  setTimeout: sleep,
  setImmediate: (value?: unknown, options?: object) => sleep(0, value, options),
  async *setInterval(millis?: number, value?: unknown, options?: object) {
    for (;;) yield await sleep(millis, value, options)
  },
  scheduler: { wait: (millis: number, options?: object) => sleep(millis, undefined, options), yield: () => sleep(0) },
}

export default { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate, promises }
