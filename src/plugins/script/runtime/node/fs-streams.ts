// Files as streams, and watching files, which is done by looking at them from time to time.

import { globals } from '../host.ts'
import { unavailable } from './errors.ts'
import { EventEmitter } from './events.ts'
import { type Steps, optionsOf, pathOf, runLater, runNow, unless } from './fs-calls.ts'
import { close, open, read, write } from './fs-content.ts'
import { Stats } from './fs-entries.ts'
import { lstat, readdir, stat } from './fs-names.ts'
import { basename, join } from './path.ts'
import { type Done, Readable, type Stream } from './readable.ts'
import { Writable } from './stream.ts'

/** Opens the stream's file, and closes it with the stream. */
function opened(stream: Stream, path: unknown, options: any, flags: string): Promise<number> {
  const given = options.fd?.fd ?? options.fd
  const opening = given === undefined ? runLater(open(pathOf(path), options.flags ?? flags, options.mode)) : Promise.resolve(given)
  opening.then(descriptor => {
    stream.emit('open', descriptor)
    stream.emit('ready')
    if (options.autoClose !== false) stream.once('close', () => runNow(unless(['EBADF'], close(descriptor))))
  }, error => stream.destroy(error))
  return opening
}

export class ReadStream extends Readable {
  bytesRead = 0
  #descriptor: Promise<number>
  #start?: number
  #length: number

  constructor(readonly path: unknown, given?: unknown) {
    const options = optionsOf(given)
    super(options)
    this.#descriptor = opened(this, path, options, 'r')
    this.#start = options.start
    this.#length = (options.end ?? Infinity) + 1 - (options.start ?? 0)
  }

  override _read(size: number): void {
    const chunk = new Uint8Array(Math.min(size, this.#length - this.bytesRead))
    const position = this.#start === undefined ? null : this.#start + this.bytesRead
    this.#descriptor.then(descriptor => runLater(read(descriptor, chunk, { position }))).then(count => {
      this.bytesRead += count
      this.push(count > 0 ? chunk.subarray(0, count) : null)
    }, error => this.destroy(error))
  }

  close(done?: Done): void {
    if (done) this.once('close', done)
    this.destroy()
  }
}

export class WriteStream extends Writable {
  bytesWritten = 0
  #descriptor: Promise<number>
  #start?: number

  constructor(readonly path: unknown, given?: unknown) {
    const options = optionsOf(given)
    super(options)
    this.#descriptor = opened(this, path, options, 'w')
    this.#start = options.start
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    const position = this.#start === undefined ? null : this.#start + this.bytesWritten
    this.#descriptor.then(descriptor => runLater(write(descriptor, chunk, { position }))).then(count => {
      this.bytesWritten += count
      done()
    }, done)
  }

  override _final(done: Done): void {
    this.#descriptor.then(() => done(), done)
  }

  close(done?: Done): void {
    this.end(...done ? [done] : [])
  }
}

/** Calls `compare` with each new look and the one before, until it is closed. */
class Watcher<T> extends EventEmitter {
  #timer: unknown
  #isClosed = false

  constructor(look: () => Steps<T>, millis: number, compare: (now: T, before: T) => void) {
    super()
    let before = runNow(look())
    const again = async () => {
      const now = await runLater(look()).catch(() => before)
      if (this.#isClosed) return
      this.#timer = globals.setTimeout(again, millis)
      const earlier = before
      before = now
      compare(now, earlier)
    }
    this.#timer = globals.setTimeout(again, millis)
  }

  close(): void {
    this.#isClosed = true
    globals.clearTimeout(this.#timer)
    this.emit('close')
  }

  ref(): this { return this }
  unref(): this { return this }
}

const versionOf = (entry: Stats) => `${entry.ino} ${entry.size} ${entry.mtimeMs} ${entry.ctimeMs}`

/** Of a file, or of each thing in a folder, by name. */
function* versionsAt(path: string): Steps<Map<string, string>> {
  const entry = yield* unless(['ENOENT'], stat(path))
  if (!entry?.isDirectory()) return new Map(entry && [[basename(path), versionOf(entry)]])
  const versions = new Map()
  for (const name of yield* readdir(path)) {
    const inside = yield* unless(['ENOENT', 'EACCES'], lstat(join(path, name)))
    if (inside) versions.set(name, inside.isDirectory() ? String(inside.ino) : versionOf(inside))
  }
  return versions
}

export function watch(given: unknown, ...rest: any[]): Watcher<any> {
  const EVERY_MILLIS = 1000
  const listener = typeof rest.at(-1) === 'function' ? rest.pop() : undefined
  const { recursive, signal } = optionsOf(rest[0])
  if (recursive) throw unavailable('fs.watch with recursive')
  const path = pathOf(given)
  runNow(stat(path))
  const watcher: Watcher<Map<string, string>> = new Watcher(() => versionsAt(path), EVERY_MILLIS, (now, before) => {
    for (const name of new Set([...before.keys(), ...now.keys()])) {
      if (now.get(name) === before.get(name)) continue
      watcher.emit('change', now.has(name) && before.has(name) ? 'change' : 'rename', name)
    }
  })
  signal?.addEventListener('abort', () => watcher.close())
  return listener ? watcher.on('change', listener) : watcher
}

const watchedFiles = new Map<string, Watcher<Stats>>()
const NO_FILE = { mode: 0, ino: 0, size: 0, atimeMs: 0, mtimeMs: 0, ctimeMs: 0 }

export function watchFile(given: unknown, ...rest: any[]): Watcher<Stats> {
  const listener = rest.pop()
  const path = pathOf(given)
  function* look(): Steps<Stats> {
    return (yield* stat(path, { throwIfNoEntry: false })) ?? new Stats(NO_FILE)
  }
  const watcher: Watcher<Stats> = watchedFiles.get(path) ?? new Watcher(look, rest[0]?.interval ?? 5007, (now, before) => {
    if (versionOf(now) !== versionOf(before)) watcher.emit('change', now, before)
  })
  watchedFiles.set(path, watcher)
  return watcher.on('change', listener)
}

export function unwatchFile(given: unknown, listener?: () => void): void {
  const watcher = watchedFiles.get(pathOf(given))
  if (!watcher || (listener && watcher.off('change', listener).listenerCount('change') > 0)) return
  watcher.close()
  watchedFiles.delete(pathOf(given))
}
