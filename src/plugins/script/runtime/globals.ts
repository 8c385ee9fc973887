// The globals of browsers and Node that QuickJS lacks, as far as scripts commonly use them.

import { globals, lazyGlobals, now, startTimer, stopTimer } from './host.ts'

function show(value: unknown): string {
  if (value instanceof Error) return `${value.name}: ${value.message}`
  if (typeof value === 'function') return `[function ${value.name}]`
  if (typeof value !== 'object' || value instanceof RegExp) return String(value)
  if (value instanceof Promise) return '[Promise]'
  const above: unknown[] = []
  return JSON.stringify(value, function (_, part) {
    if (typeof part === 'bigint') return String(part)
    if (typeof part !== 'object' || part === null) return part
    if (part instanceof Error) return show(part)
    above.length = above.lastIndexOf(this) + 1
    if (above.includes(part)) return '[circular]'
    const plain = part instanceof Set ? [...part] : part instanceof Map ? Object.fromEntries(part) : part
    above.push(part, plain)
    return plain
  })
}

function format([first, ...rest]: unknown[]): string {
  const fill = (mark: string) => (rest.length > 0 ? show(rest.shift()) : mark)
  const head = typeof first === 'string' ? first.replace(/%[sdifoOj]/g, fill) : show(first)
  return [head, ...rest.map(show)].join(' ')
}

const levels = ['debug', 'log', 'info', 'dir', 'table', 'trace', 'group', 'groupEnd', 'time', 'timeEnd', 'warn', 'error']
export const printer = Object.fromEntries(levels.map(level => [
  level,
  (...parts: unknown[]) => void now('print', { level, text: parts.length > 0 ? format(parts) : '' }),
]))

type Callback = (...args: unknown[]) => void

/** As in Node. A timer keeps nothing alive here, so `unref` has nothing to do. */
class Timeout {
  #op: number
  #hasRef = true
  #tick: () => void

  constructor(run: () => void, private readonly millis: unknown, repeats: boolean) {
    if (typeof run !== 'function') throw new TypeError('a timer needs a function')
    // One that throws, or has to be stopped, is not run again.
    this.#tick = () => {
      if (!repeats) running.delete(this.#op)
      run()
      if (repeats && running.has(this.#op)) this.refresh()
    }
    this.#op = startTimer(this.#tick, millis)
    running.add(this.#op)
  }

  refresh(): this {
    stopTimer(this.#op)
    running.add(startTimer(this.#tick, this.millis, this.#op))
    return this
  }

  ref(): this { this.#hasRef = true; return this }
  unref(): this { this.#hasRef = false; return this }
  hasRef(): boolean { return this.#hasRef }
  close(): this { clearTimer(this); return this }
  [Symbol.toPrimitive](): number { return this.#op }
}

const running = new Set<number>()

const timer = (repeats: boolean) => (run: Callback, millis?: number, ...args: unknown[]) =>
  new Timeout(args.length > 0 ? () => run(...args) : run, millis, repeats)

function clearTimer(timeout: unknown): void {
  if (running.delete(Number(timeout))) stopTimer(Number(timeout))
}

export class AbortSignal {
  aborted = false
  reason: unknown
  onabort?: Callback
  #listeners = new Set<Callback>()

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal()
    signal.fire(reason)
    return signal
  }

  static timeout(millis: number): AbortSignal {
    const signal = new AbortSignal()
    startTimer(() => signal.fire(named('TimeoutError', 'the time is up')), millis)
    return signal
  }

  static any(signals: AbortSignal[]): AbortSignal {
    const signal = new AbortSignal()
    for (const other of signals) {
      if (other.aborted) signal.fire(other.reason)
      other.addEventListener('abort', () => signal.fire(other.reason))
    }
    return signal
  }

  addEventListener(_type: string, listener: Callback): void {
    this.#listeners.add(listener)
  }

  removeEventListener(_type: string, listener: Callback): void {
    this.#listeners.delete(listener)
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason
  }

  fire(reason: unknown = named('AbortError', 'it was interrupted')): void {
    if (this.aborted) return
    this.aborted = true
    this.reason = reason
    for (const listener of [this.onabort, ...this.#listeners]) listener?.({ type: 'abort', target: this })
  }
}

function named(name: string, message: string): Error {
  return new globals.DOMException(message, name)
}

class AbortController {
  signal = new AbortSignal()

  abort(reason?: unknown): void {
    this.signal.fire(reason)
  }
}

function structuredClone(original: unknown): unknown {
  const copies = new Map<unknown, unknown>()
  const clone = (value: any): unknown => {
    if (typeof value === 'function' || typeof value === 'symbol' || value instanceof Promise) {
      throw named('DataCloneError', `${String(value)} could not be cloned.`)
    }
    if (typeof value !== 'object' || value === null) return value
    if (copies.has(value)) return copies.get(value)
    const whole = cloneWhole(value)
    const copy: any = whole ?? (value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? [] : {})
    copies.set(value, copy)
    if (whole) return whole
    if (value instanceof Map) for (const [key, part] of value) copy.set(clone(key), clone(part))
    else if (value instanceof Set) for (const part of value) copy.add(clone(part))
    else for (const key of Object.keys(value)) {
      Object.defineProperty(copy, key, { value: clone(value[key]), writable: true, enumerable: true, configurable: true })
    }
    return copy
  }
  return clone(original)
}

/** A copy of an object that holds no others. */
function cloneWhole(value: any): object | undefined {
  if (value instanceof Date) return new Date(value)
  if (value instanceof RegExp) return new RegExp(value)
  if (value instanceof ArrayBuffer) return value.slice(0)
  if (value instanceof DataView) return new DataView(value.buffer.slice(0), value.byteOffset, value.byteLength)
  if (ArrayBuffer.isView(value)) return new globals[(value as any)[Symbol.toStringTag]](value)
  if (!(value instanceof Error)) return undefined
  const kind = globals[value.name]?.prototype instanceof Error ? globals[value.name] : Error
  return Object.defineProperty(new kind(value.message), 'stack', { value: value.stack })
}

Object.assign(globals, {
  console: printer,
  setTimeout: timer(false),
  setInterval: timer(true),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  AbortController,
  AbortSignal,
  structuredClone,
  require(name: string): never {
    throw new Error(`cannot require \`${name}\`: programs do not run in Node`)
  },
})
lazyGlobals('web/text.ts', ['TextEncoder', 'TextDecoder'])
lazyGlobals('web/url.ts', ['URL', 'URLSearchParams'])
