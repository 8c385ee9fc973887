// Calls to and from Rust. Whatever reaches the host is JSON.

interface Natives {
  now(name: string, json: string): string
  wait(name: string, json: string): string
  later(op: number, name: string, json: string): string
  sleep(op: number, millis: number): string
  forget(op: number): void
  load(file: string): any
  compile(base: string, name: string): (...args: unknown[]) => void
  toUtf8(wellFormed: string): Uint8Array<ArrayBuffer>
  fromUtf8(bytes: Uint8Array, isFatal: boolean): string | undefined
  random(length: number): Uint8Array<ArrayBuffer>
  hasher(name: string, key: Uint8Array | undefined): ((bytes: Uint8Array | undefined) => any) | undefined
  transcode(how: string, bytes: Uint8Array, level: number): Uint8Array<ArrayBuffer>
}

export const globals = globalThis as Record<string, any>
export const natives: Natives = globals.dshNatives
delete globals.dshNatives

/** What Rust can call, by name. */
export const handlers: Record<string, (...args: any[]) => unknown> = {}

const waiting = new Map<number, (outcome: string) => void>()
let ops = 0

function encode(value: unknown): string {
  const json = JSON.stringify(value, (_, part) => {
    if (typeof part === 'string') return part.toWellFormed()
    if (typeof part === 'bigint') return String(part)
    if (part instanceof Set) return [...part]
    if (part instanceof Map) return Object.fromEntries(part)
    if (part instanceof Error) return { ...part, name: part.name, message: part.message }
    return part
  })
  return json ?? 'null'
}

/** `blank` is made where the call was, so that its stack names the caller's line. */
function decode(outcome: string, blank?: Error): any {
  const { value, thrown } = JSON.parse(outcome)
  if (!thrown) return value
  const error = blank ?? new Error()
  const prototype = globals[thrown.name]?.prototype
  if (prototype instanceof Error) Object.setPrototypeOf(error, prototype)
  throw Object.assign(error, thrown)
}

export function now(name: string, input?: unknown): any {
  return decode(natives.now(name, encode(input)))
}

/** Like `now`, for a call that may take long. The time does not count as the script's. */
export function wait(name: string, input?: unknown): any {
  return decode(natives.wait(name, encode(input)))
}

const loaded = new Map<string, any>()

/** Imports a module of ours at once. It must not be called while another of them is being run. */
export function load(file: string): any {
  if (!loaded.has(file)) loaded.set(file, natives.load(file))
  return loaded.get(file)
}

/** A global that is made when it is first used. */
export function lazyGlobal(name: string, make: () => unknown): void {
  const set = (value: unknown) => Object.defineProperty(globals, name, { value, writable: true })[name]
  Object.defineProperty(globals, name, { get: () => set(make()), set, configurable: true })
}

export function lazyGlobals(file: string, names: string[]): void {
  for (const name of names) lazyGlobal(name, () => load(file)[name])
}

export function later(name: string, input?: unknown): Promise<any> {
  const blank = new Error()
  return new Promise<string>(resolve => {
    const op = ++ops
    decode(natives.later(op, name, encode(input)))
    waiting.set(op, resolve)
  }).then(outcome => decode(outcome, blank))
}

export function startTimer(run: () => void, millis: unknown, op = ++ops): number {
  decode(natives.sleep(op, Math.min(Math.max(Math.trunc(Number(millis)) || 0, 1), 2 ** 31 - 1)))
  waiting.set(op, run)
  return op
}

export function stopTimer(op: number): void {
  if (waiting.delete(op)) natives.forget(op)
}

/** An object that names its members when it is asked for one that it lacks. */
export function namespace(name: string, known: object = {}): object {
  return new Proxy(known, {
    get(members, key) {
      if (key in members || typeof key === 'symbol' || key === 'then' || key === 'toJSON') {
        return Reflect.get(members, key)
      }
      throw new TypeError(`there is no ${name}.${key}; there are: ${Object.keys(members).join(', ')}`)
    },
  })
}

type Reply = (json: string | undefined, thrown: unknown) => void

/** Only the handler's promise may keep `reply` alive: Rust learns from its loss that none will come. */
export function receive(name: string, json: string, reply: Reply): void {
  const handle = async () => encode(await handlers[name](...JSON.parse(json)))
  handle().then(result => reply(result, undefined), thrown => reply(undefined, thrown))
}

export function settle(op: number, outcome: string): void {
  const resume = waiting.get(op)
  waiting.delete(op)
  resume?.(outcome)
}
