// The globals of browsers and Node that QuickJS lacks, as far as scripts commonly use them.

import { globals, now, startTimer, stopTimer } from './host.ts'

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

const levels = ['debug', 'log', 'info', 'dir', 'table', 'trace', 'warn', 'error']
export const printer = Object.fromEntries(levels.map(level => [
  level,
  (...parts: unknown[]) => void now('print', { level, text: parts.length > 0 ? format(parts) : '' }),
]))

type Callback = (...args: unknown[]) => void
const intervals = new Set<number>()

function setInterval(run: Callback, millis?: number, ...args: unknown[]): number {
  // One that throws, or has to be stopped, is not run again.
  const tick = () => {
    run(...args)
    if (intervals.has(op)) startTimer(tick, millis, op)
  }
  const op = startTimer(tick, millis)
  intervals.add(op)
  return op
}

function clearTimer(op: number): void {
  intervals.delete(op)
  stopTimer(op)
}

export class AbortSignal {
  aborted = false
  reason: unknown
  onabort?: Callback
  #listeners = new Set<Callback>()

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
  return Object.assign(new Error(message), { name })
}

class AbortController {
  signal = new AbortSignal()

  abort(reason?: unknown): void {
    this.signal.fire(reason)
  }
}

class TextEncoder {
  encode(text = ''): Uint8Array {
    return Uint8Array.from(unescape(encodeURIComponent(text.toWellFormed())), byte => byte.charCodeAt(0))
  }
}

export class TextDecoder {
  #held: number[] = []

  decode(input: ArrayBuffer | Uint8Array = new Uint8Array(), { stream = false } = {}): string {
    const bytes = [...this.#held, ...new Uint8Array(input)]
    const start = bytes.findLastIndex(byte => (byte & 0xc0) !== 0x80)
    const unfinished = stream && start >= 0 && bytes.length - start < Math.clz32(~(bytes[start] << 24))
    this.#held = unfinished ? bytes.splice(start) : []
    return now('utf8', bytes)
  }
}

function structuredClone(value: any, seen = new Map<unknown, unknown>()): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (!(seen instanceof Map)) return structuredClone(value)
  if (seen.has(value)) return seen.get(value)
  const clone = (part: unknown) => structuredClone(part, seen)
  if (value instanceof Map) return new Map([...value].map(([key, part]) => [clone(key), clone(part)]))
  if (value instanceof Set) return new Set([...value].map(clone))
  if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) {
    return Reflect.construct(value.constructor, [value])
  }
  const copy: any = Array.isArray(value) ? [] : {}
  seen.set(value, copy)
  for (const [key, part] of Object.entries(value)) copy[key] = clone(part)
  return copy
}

class URLSearchParams extends Map<string, string> {
  constructor(from: string | Record<string, string> | Iterable<[string, string]> = '') {
    const plain = (part = '') => decodeURIComponent(part.replaceAll('+', ' '))
    const pair = (text: string) => [plain(text.split('=')[0]), plain(text.match(/=(.*)/)?.[1])] as const
    super(typeof from === 'string'
      ? from.replace(/^\?/, '').split('&').filter(Boolean).map(pair)
      : Symbol.iterator in from ? from : Object.entries(from))
  }

  toString(): string {
    return [...this].map(pair => pair.map(encodeURIComponent).join('=')).join('&')
  }
}

class URL {
  declare protocol: string
  declare hostname: string
  declare port: string
  declare pathname: string
  declare hash: string
  searchParams: URLSearchParams

  constructor(text: unknown, base?: unknown) {
    const { query, ...parts } = now('url', [String(text), base === undefined ? null : String(base)])
    this.searchParams = new URLSearchParams(query)
    Object.assign(this, parts)
  }

  get host(): string { return this.hostname + (this.port && `:${this.port}`) }
  get origin(): string { return `${this.protocol}//${this.host}` }
  get search(): string { return this.searchParams.size > 0 ? `?${this.searchParams}` : '' }
  get href(): string { return this.origin + this.pathname + this.search + this.hash }
  toString(): string { return this.href }
  toJSON(): string { return this.href }
}

Object.assign(globals, {
  console: printer,
  setTimeout: (run: Callback, millis?: number, ...args: unknown[]) => startTimer(() => run(...args), millis),
  setInterval,
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  AbortController,
  AbortSignal,
  TextEncoder,
  TextDecoder,
  structuredClone,
  URL,
  URLSearchParams,
  require(name: string): never {
    throw new Error(`cannot require \`${name}\`: scripts do not run in Node`)
  },
})
