// `node:events`.

import { aborted, coded, wrongType } from './errors.ts'

type Name = string | symbol
type Listener = ((...args: any[]) => unknown) & { listener?: Listener }

/** Kept apart from the emitters, so that one whose constructor was never called works too. */
const tables = new WeakMap<object, Map<Name, Listener[]>>()
const limits = new WeakMap<object, number>()

function tableOf(emitter: object): Map<Name, Listener[]> {
  if (!tables.has(emitter)) tables.set(emitter, new Map())
  return tables.get(emitter)!
}

function add<T extends Emitter>(emitter: T, name: Name, listener: Listener, isFirst: boolean): T {
  if (typeof listener !== 'function') throw wrongType('listener', 'of type function', listener)
  const table = tableOf(emitter)
  if (table.has('newListener')) emitter.emit('newListener', name, listener.listener ?? listener)
  const others = table.get(name) ?? []
  table.set(name, isFirst ? [listener, ...others] : [...others, listener])
  return emitter
}

function onlyOnce(emitter: Emitter, name: Name, listener: Listener): Listener {
  if (typeof listener !== 'function') throw wrongType('listener', 'of type function', listener)
  let hasRun = false
  const wrapper = (...args: unknown[]) => {
    if (hasRun) return undefined
    hasRun = true
    emitter.removeListener(name, wrapper)
    return listener.apply(emitter, args)
  }
  return Object.assign(wrapper, { listener })
}

class Emitter {
  on(name: Name, listener: Listener): this { return add(this, name, listener, false) }
  addListener(name: Name, listener: Listener): this { return add(this, name, listener, false) }
  prependListener(name: Name, listener: Listener): this { return add(this, name, listener, true) }
  once(name: Name, listener: Listener): this { return this.on(name, onlyOnce(this, name, listener)) }
  prependOnceListener(name: Name, listener: Listener): this { return this.prependListener(name, onlyOnce(this, name, listener)) }
  off(name: Name, listener: Listener): this { return Emitter.prototype.removeListener.call(this, name, listener) as this }
  rawListeners(name: Name): Listener[] { return [...tableOf(this).get(name) ?? []] }
  listeners(name: Name): Listener[] { return this.rawListeners(name).map(it => it.listener ?? it) }
  eventNames(): Name[] { return [...tableOf(this).keys()] }
  getMaxListeners(): number { return limits.get(this) ?? 10 }

  setMaxListeners(most: number): this {
    limits.set(this, most)
    return this
  }

  listenerCount(name: Name, listener?: Listener): number {
    return this.listeners(name).filter(it => !listener || it === listener).length
  }

  removeListener(name: Name, listener: Listener): this {
    const table = tableOf(this)
    const all = table.get(name) ?? []
    const at = all.findLastIndex(it => it === listener || it.listener === listener)
    if (at < 0) return this
    if (all.length > 1) table.set(name, all.toSpliced(at, 1))
    else table.delete(name)
    if (table.has('removeListener')) this.emit('removeListener', name, all[at].listener ?? all[at])
    return this
  }

  removeAllListeners(only?: Name): this {
    for (const name of only === undefined ? this.eventNames() : [only]) {
      for (const listener of this.rawListeners(name).toReversed()) this.removeListener(name, listener)
    }
    return this
  }

  emit(name: Name, ...args: any[]): boolean {
    const listeners = tableOf(this).get(name)
    if (!listeners && name === 'error') {
      throw args[0] instanceof Error ? args[0] : coded('ERR_UNHANDLED_ERROR', `Unhandled error. (${args[0]})`, Error)
    }
    for (const listener of listeners ?? []) listener.apply(this, args)
    return listeners !== undefined
  }
}

/** Older code inherits by `EventEmitter.call(this)`, which a class would refuse. */
export const EventEmitter = function EventEmitter() {} as unknown as typeof Emitter
for (const name of Object.getOwnPropertyNames(Emitter.prototype).filter(it => it !== 'constructor')) {
  Object.assign(EventEmitter.prototype, { [name]: Reflect.get(Emitter.prototype, name) })
}

/** Calls `hear` for each event and `fail` for an error or an abort. Gives the way to stop. */
function follow(source: any, name: Name, signal: any, hear: Listener, fail: Listener): () => void {
  const isEmitter = typeof source.on === 'function'
  const hearsErrors = isEmitter && name !== 'error'
  const abort = () => fail(aborted(signal))
  if (signal?.aborted) throw aborted(signal)
  source[isEmitter ? 'on' : 'addEventListener'](name, hear)
  if (hearsErrors) source.on('error', fail)
  signal?.addEventListener('abort', abort)
  return () => {
    source[isEmitter ? 'removeListener' : 'removeEventListener'](name, hear)
    if (hearsErrors) source.removeListener('error', fail)
    signal?.removeEventListener('abort', abort)
  }
}

export async function once(source: unknown, name: Name, { signal }: any = {}): Promise<any[]> {
  const { promise, resolve, reject } = Promise.withResolvers<any[]>()
  const stop = follow(source, name, signal, (...args) => resolve(args), reject)
  return promise.finally(stop)
}

export function on(source: any, name: Name, { signal, close = [] }: any = {}): AsyncGenerator<any[]> {
  const heard: any[][] = []
  let ending: { error?: unknown } | undefined
  let wake: (() => void) | undefined
  const end = (how: { error?: unknown }) => {
    ending ??= how
    wake?.()
  }
  const hear = (...args: unknown[]) => {
    if (!ending) heard.push(args)
    wake?.()
  }
  const stop = follow(source, name, signal, hear, error => end({ error }))
  for (const closing of close) source.once(closing, () => end({}))
  return (async function* () {
    try {
      for (;;) {
        if (heard.length > 0) yield heard.shift()!
        else if (!ending) await new Promise<void>(resolve => { wake = resolve })
        else if ('error' in ending) throw ending.error
        else return
      }
    } finally {
      stop()
    }
  })()
}

export default Object.assign(EventEmitter, {
  EventEmitter,
  defaultMaxListeners: 10,
  getEventListeners: (emitter: Emitter, name: Name) => emitter.listeners(name),
  listenerCount: (emitter: Emitter, name: Name) => emitter.listenerCount(name),
  on,
  once,
  setMaxListeners(most: number, ...emitters: object[]): void {
    for (const emitter of emitters) limits.set(emitter, most)
  },
})
