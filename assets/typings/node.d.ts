// The globals that a plugin has besides the language's own, and the common uses of Node's modules.
// For all that they take, leave this part out and use `@types/node`.

declare const console: Record<'debug' | 'log' | 'info' | 'warn' | 'error', (...parts: unknown[]) => void>
declare const crypto: { randomUUID(): string, getRandomValues<T extends ArrayBufferView>(target: T): T }
declare const performance: { now(): number }
declare const process: {
  /** All but a few harmless variables need a grant. */
  env: Record<string, string | undefined>
  cwd(): string
  nextTick(run: () => void): void
  readonly pid: number
  readonly platform: string
  readonly arch: string
}

interface ImportMeta { url: string, filename: string, dirname: string }
interface Timeout { ref(): this, unref(): this, refresh(): this, [Symbol.toPrimitive](): number }

declare function setTimeout(run: (...args: any[]) => void, millis?: number): Timeout
declare function setInterval(run: () => void, millis?: number): Timeout
declare function setImmediate(run: () => void): Timeout
declare function clearTimeout(timer?: Timeout | number): void
declare function clearInterval(timer?: Timeout | number): void
declare function queueMicrotask(run: () => void): void
declare function structuredClone<T>(value: T): T
declare function atob(base64: string): string
declare function btoa(bytes: string): string

declare class AbortSignal {
  static abort(reason?: unknown): AbortSignal
  static timeout(millis: number): AbortSignal
  static any(signals: AbortSignal[]): AbortSignal
  readonly aborted: boolean
  readonly reason: unknown
  throwIfAborted(): void
  addEventListener(type: 'abort', listener: () => void, options?: object): void
  removeEventListener(type: 'abort', listener: () => void): void
}

declare class AbortController {
  readonly signal: AbortSignal
  abort(reason?: unknown): void
}

declare class TextEncoder { encode(text?: string): Uint8Array }
declare class TextDecoder {
  constructor(encoding?: string, options?: { fatal?: boolean, ignoreBOM?: boolean })
  decode(bytes?: Uint8Array | ArrayBuffer, options?: { stream?: boolean }): string
}

declare class URLSearchParams {
  constructor(from?: string | Record<string, string> | Iterable<[string, string]>)
  readonly size: number
  get(name: string): string | null
  getAll(name: string): string[]
  has(name: string, value?: string): boolean
  set(name: string, value: string): void
  append(name: string, value: string): void
  delete(name: string, value?: string): void
  sort(): void
  keys(): IterableIterator<string>
  values(): IterableIterator<string>
  entries(): IterableIterator<[string, string]>
  forEach(visit: (value: string, name: string) => void): void
  [Symbol.iterator](): IterableIterator<[string, string]>
}

declare class URL {
  static canParse(url: string, base?: string | URL): boolean
  static parse(url: string, base?: string | URL): URL | null
  constructor(url: string | URL, base?: string | URL)
  href: string
  protocol: string
  username: string
  password: string
  host: string
  hostname: string
  port: string
  pathname: string
  search: string
  hash: string
  readonly origin: string
  readonly searchParams: URLSearchParams
}

declare class Headers {
  constructor(from?: Record<string, string> | Iterable<[string, string]>)
  get(name: string): string | null
  has(name: string): boolean
  set(name: string, value: string): void
  append(name: string, value: string): void
  delete(name: string): void
  [Symbol.iterator](): IterableIterator<[string, string]>
}

declare class Response {
  constructor(body?: string | Uint8Array | null, init?: { status?: number, headers?: Record<string, string> })
  readonly ok: boolean
  readonly status: number
  readonly statusText: string
  readonly url: string
  readonly headers: Headers
  readonly body: AsyncIterable<Uint8Array> & { getReader(): { read(): Promise<{ done: boolean, value?: Uint8Array }> } }
  text(): Promise<string>
  json(): Promise<any>
  bytes(): Promise<Uint8Array>
  arrayBuffer(): Promise<ArrayBuffer>
}

/** The host needs a grant, at each hop of a redirect. */
declare function fetch(url: string | URL, init?: {
  method?: string
  headers?: Record<string, string> | Headers
  body?: string | Uint8Array | URLSearchParams
  redirect?: 'follow' | 'manual' | 'error'
  signal?: AbortSignal
}): Promise<Response>

type BufferEncoding = 'utf8' | 'utf-8' | 'utf16le' | 'latin1' | 'ascii' | 'base64' | 'base64url' | 'hex'

interface Buffer extends Uint8Array<ArrayBuffer> {
  toString(encoding?: BufferEncoding, start?: number, end?: number): string
  subarray(start?: number, end?: number): Buffer
  equals(other: Uint8Array): boolean
  copy(target: Uint8Array, targetStart?: number, start?: number, end?: number): number
  write(text: string, offset?: number, encoding?: BufferEncoding): number
  indexOf(value: string | number | Uint8Array, from?: number): number
  [method: `read${string}`]: (offset?: number, size?: number) => any
  [method: `write${Capitalize<string>}${'8' | 'LE' | 'BE'}`]: (value: number | bigint, offset?: number, size?: number) => number
}

declare const Buffer: {
  from(text: string, encoding?: BufferEncoding): Buffer
  from(bytes: ArrayLike<number> | ArrayBuffer): Buffer
  alloc(size: number, fill?: string | number): Buffer
  concat(parts: Uint8Array[], length?: number): Buffer
  byteLength(data: string | Uint8Array, encoding?: BufferEncoding): number
  compare(first: Uint8Array, second: Uint8Array): number
  isBuffer(value: unknown): value is Buffer
}

declare module 'node:buffer' {
  const TheBuffer: typeof Buffer
  export { TheBuffer as Buffer }
}

declare module 'node:process' {
  export default process
}

declare module 'node:path' {
  interface Parts { root: string, dir: string, base: string, ext: string, name: string }
  const path: {
    sep: '/'
    delimiter: ':'
    join(...paths: string[]): string
    resolve(...paths: string[]): string
    relative(from: string, to: string): string
    normalize(path: string): string
    isAbsolute(path: string): boolean
    dirname(path: string): string
    basename(path: string, suffix?: string): string
    extname(path: string): string
    parse(path: string): Parts
    format(parts: Partial<Parts>): string
  }
  export = path
}

declare module 'node:url' {
  export function fileURLToPath(url: string | URL): string
  export function pathToFileURL(path: string): URL
}

declare module 'node:os' {
  const os: Record<'homedir' | 'tmpdir' | 'platform' | 'arch' | 'type' | 'release' | 'hostname', () => string> & { EOL: string }
  export = os
}

declare module 'node:module' {
  export function createRequire(file: string | URL): (name: string) => any
}

/** A path needs a grant, unless it lies in the plugin's package or under `process.env.DSH_HOME`. */
declare module 'node:fs' {
  import type { Readable, Writable } from 'node:stream'

  type Path = string | URL
  type Encoded = BufferEncoding | { encoding: BufferEncoding }
  type Writing = BufferEncoding | { encoding?: BufferEncoding, flag?: string, mode?: number }
  interface Kind { isFile(): boolean, isDirectory(): boolean, isSymbolicLink(): boolean }
  export interface Dirent extends Kind { name: string, parentPath: string }
  export interface Stats extends Kind { size: number, mode: number, ino: number, mtime: Date, mtimeMs: number }

  export const constants: Record<'F_OK' | 'R_OK' | 'W_OK' | 'X_OK' | 'COPYFILE_EXCL', number>
  export const promises: typeof import('node:fs/promises')
  export function existsSync(path: Path): boolean
  export function accessSync(path: Path, mode?: number): void
  export function statSync(path: Path): Stats
  export function lstatSync(path: Path): Stats
  export function realpathSync(path: Path): string
  export function readlinkSync(path: Path): string
  export function readFileSync(path: Path): Buffer
  export function readFileSync(path: Path, encoding: Encoded): string
  export function writeFileSync(path: Path, data: string | Uint8Array, options?: Writing): void
  export function appendFileSync(path: Path, data: string | Uint8Array, options?: Writing): void
  export function readdirSync(path: Path, options: { withFileTypes: true, recursive?: boolean }): Dirent[]
  export function readdirSync(path: Path, options?: { recursive?: boolean }): string[]
  export function mkdirSync(path: Path, options?: { recursive?: boolean, mode?: number }): string | undefined
  export function mkdtempSync(prefix: string): string
  export function renameSync(from: Path, to: Path): void
  export function copyFileSync(from: Path, to: Path, mode?: number): void
  export function cpSync(from: Path, to: Path, options?: { recursive?: boolean, force?: boolean }): void
  export function symlinkSync(target: Path, path: Path): void
  export function chmodSync(path: Path, mode: number): void
  export function unlinkSync(path: Path): void
  export function rmSync(path: Path, options?: { recursive?: boolean, force?: boolean }): void
  export function createReadStream(path: Path, options?: Encoded | { start?: number, end?: number }): Readable
  export function createWriteStream(path: Path, options?: { flags?: string, mode?: number }): Writable
  export function watch(path: Path, listener: (event: 'rename' | 'change', name: string) => void): { close(): void }
}

declare module 'node:fs/promises' {
  import type * as fs from 'node:fs'

  type Promised<F extends (...args: any[]) => unknown> = (...args: Parameters<F>) => Promise<ReturnType<F>>

  export function readFile(path: fs.Path): Promise<Buffer>
  export function readFile(path: fs.Path, encoding: fs.Encoded): Promise<string>
  export function readdir(path: fs.Path, options: { withFileTypes: true, recursive?: boolean }): Promise<fs.Dirent[]>
  export function readdir(path: fs.Path, options?: { recursive?: boolean }): Promise<string[]>
  export const access: Promised<typeof fs.accessSync>
  export const stat: Promised<typeof fs.statSync>
  export const lstat: Promised<typeof fs.lstatSync>
  export const realpath: Promised<typeof fs.realpathSync>
  export const readlink: Promised<typeof fs.readlinkSync>
  export const writeFile: Promised<typeof fs.writeFileSync>
  export const appendFile: Promised<typeof fs.appendFileSync>
  export const mkdir: Promised<typeof fs.mkdirSync>
  export const mkdtemp: Promised<typeof fs.mkdtempSync>
  export const rename: Promised<typeof fs.renameSync>
  export const copyFile: Promised<typeof fs.copyFileSync>
  export const cp: Promised<typeof fs.cpSync>
  export const symlink: Promised<typeof fs.symlinkSync>
  export const chmod: Promised<typeof fs.chmodSync>
  export const unlink: Promised<typeof fs.unlinkSync>
  export const rm: Promised<typeof fs.rmSync>
}

/** A program needs a grant, and runs in the agent's sandbox. */
declare module 'node:child_process' {
  import type { EventEmitter } from 'node:events'
  import type { Readable, Writable } from 'node:stream'

  interface Options {
    cwd?: string
    env?: Record<string, string | undefined>
    timeout?: number
    maxBuffer?: number
    shell?: boolean
    signal?: AbortSignal
    stdio?: 'pipe' | 'ignore' | ('pipe' | 'ignore')[]
  }
  type SyncOptions = Options & { input?: string | Uint8Array, encoding?: BufferEncoding }
  type Output<O> = O extends { encoding: BufferEncoding } ? string : Buffer
  type Done = (error: (Error & { code?: number | string }) | null, stdout: string, stderr: string) => void

  export interface ChildProcess extends EventEmitter {
    stdin: Writable
    stdout: Readable
    stderr: Readable
    exitCode: number | null
    kill(): boolean
  }

  export function spawn(program: string, args?: string[], options?: Options): ChildProcess
  export function exec(line: string, options: Options, done: Done): ChildProcess
  export function execFile(program: string, args: string[], options: Options, done: Done): ChildProcess
  export function execSync<O extends SyncOptions>(line: string, options?: O): Output<O>
  export function execFileSync<O extends SyncOptions>(program: string, args?: string[], options?: O): Output<O>
  export function spawnSync<O extends SyncOptions>(program: string, args?: string[], options?: O):
    { status: number | null, signal: string | null, stdout: Output<O>, stderr: Output<O>, error?: Error }
}

declare module 'node:sqlite' {
  type Value = null | number | bigint | string | Uint8Array
  type Arguments = Value[] | [Record<string, Value>, ...Value[]]

  export interface StatementSync {
    run(...values: Arguments): { changes: number | bigint, lastInsertRowid: number | bigint }
    get(...values: Arguments): Record<string, Value> | undefined
    all(...values: Arguments): Record<string, Value>[]
    iterate(...values: Arguments): IterableIterator<Record<string, Value>>
    setReadBigInts(isOn: boolean): void
  }

  export class DatabaseSync {
    constructor(path: string | URL, options?: { readOnly?: boolean, timeout?: number, enableForeignKeyConstraints?: boolean })
    readonly isOpen: boolean
    readonly isTransaction: boolean
    exec(sql: string): void
    prepare(sql: string): StatementSync
    close(): void
  }
}

declare module 'node:crypto' {
  export interface Hash {
    update(data: string | Uint8Array, encoding?: BufferEncoding): this
    digest(): Buffer
    digest(encoding: BufferEncoding): string
  }

  export function createHash(algorithm: 'md5' | 'sha1' | 'sha256' | 'sha384' | 'sha512'): Hash
  export function createHmac(algorithm: 'sha1' | 'sha256' | 'sha384' | 'sha512', key: string | Uint8Array): Hash
  export function randomBytes(size: number): Buffer
  export function randomInt(least: number, above?: number): number
  export function randomUUID(): string
  export function timingSafeEqual(first: Uint8Array, second: Uint8Array): boolean
}

declare module 'node:events' {
  export class EventEmitter {
    on(name: string | symbol, listener: (...args: any[]) => void): this
    once(name: string | symbol, listener: (...args: any[]) => void): this
    off(name: string | symbol, listener: (...args: any[]) => void): this
    emit(name: string | symbol, ...args: unknown[]): boolean
    removeAllListeners(name?: string | symbol): this
  }

  export function once(emitter: EventEmitter, name: string | symbol, options?: { signal?: AbortSignal }): Promise<any[]>
  export default EventEmitter
}

declare module 'node:stream' {
  import { EventEmitter } from 'node:events'

  export class Readable extends EventEmitter {
    static from(source: Iterable<unknown> | AsyncIterable<unknown>): Readable
    setEncoding(encoding: BufferEncoding): this
    pipe<T extends Writable>(target: T): T
    destroy(error?: Error): this
    [Symbol.asyncIterator](): AsyncIterator<any>
  }

  export class Writable extends EventEmitter {
    write(chunk: unknown): boolean
    end(chunk?: unknown): this
    destroy(error?: Error): this
  }
}

declare module 'node:stream/promises' {
  export function pipeline(...stages: unknown[]): Promise<void>
}

declare module 'node:timers/promises' {
  export function setTimeout<T = void>(millis: number, value?: T, options?: { signal?: AbortSignal }): Promise<T>
}

declare module 'node:util' {
  export function promisify(original: Function): (...args: any[]) => Promise<any>
  export function format(...parts: unknown[]): string
  export function inspect(value: unknown, options?: { depth?: number | null }): string
  export function isDeepStrictEqual(first: unknown, second: unknown): boolean
}

declare module 'node:zlib' {
  type Way = 'gzip' | 'gunzip' | 'deflate' | 'inflate' | 'deflateRaw' | 'inflateRaw' | 'zstdCompress' | 'zstdDecompress'
  const zlib: Record<`${Way}Sync`, (data: string | Uint8Array) => Buffer>
  export = zlib
}
