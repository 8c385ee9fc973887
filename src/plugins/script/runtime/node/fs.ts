// `node:fs` and `node:fs/promises`: each operation at once, with a callback, and as a promise.

import { globals, load } from '../host.ts'
import { joined } from '../web/text.ts'
import { Buffer, toBytes } from './buffer.ts'
import { lacking, wrongType } from './errors.ts'
import { type Steps, call, optionsOf, pathOf, runLater, runNow } from './fs-calls.ts'
import { appendFile, close, copyFile, open, pathOfOpen, read, readFile, write, writeFile } from './fs-content.ts'
import { Dirent, Stats, constants } from './fs-entries.ts'
import * as names from './fs-names.ts'

type Operation = (...args: any[]) => Steps

/** A folder's entries are all read when it is opened. */
class Dir {
  #entries: Dirent[]

  constructor(readonly path: string, entries: Dirent[]) {
    this.#entries = entries
  }

  readSync(): Dirent | null { return this.#entries.shift() ?? null }
  async read(): Promise<Dirent | null> { return this.readSync() }
  closeSync(): void { this.#entries = [] }
  async close(): Promise<void> { this.closeSync() }
  async *[Symbol.asyncIterator](): AsyncGenerator<Dirent> { yield* this.#entries.splice(0) }
}

function* opendir(path: unknown, options?: object): Steps<Dir> {
  return new Dir(pathOf(path), yield* names.readdir(path, { ...options, withFileTypes: true }))
}

function* sync(path: string): Steps<void> {
  yield* call('fsync', path, 'sync')
}

/** The same operation, on the file that a descriptor stands for. */
function byDescriptor(syscall: string, operation: Operation): Operation {
  return function* (descriptor, ...args) {
    return yield* operation(pathOfOpen(descriptor, syscall), ...args)
  }
}

const onPaths: Record<string, Operation> = { ...names, appendFile, copyFile, opendir, readFile, writeFile }
const onDescriptors: Record<string, Operation> = {
  close,
  open,
  read,
  write,
  fchmod: byDescriptor('fchmod', names.chmod),
  fdatasync: byDescriptor('fdatasync', sync),
  fstat: byDescriptor('fstat', names.stat),
  fsync: byDescriptor('fsync', sync),
  ftruncate: byDescriptor('ftruncate', names.truncate),
  futimes: byDescriptor('futime', names.utimes),
}

const promised = (operation: Operation) => async (...args: any[]) =>
  runLater(operation(...args.map(arg => (arg instanceof FileHandle ? arg.fd : arg))))

function withCallback(name: string, operation: Operation) {
  return (...args: any[]): void => {
    const done = typeof args.at(-1) === 'function' ? args.pop() : name === 'close' ? () => {} : undefined
    if (!done) throw wrongType('cb', 'of type function', args.at(-1))
    // What the callback throws must not be taken for a failure of the operation.
    const answer = (...results: unknown[]) => globals.queueMicrotask(() => done(...results))
    const withData = name === 'read' || name === 'write' ? [args[1]] : []
    promised(operation)(...args).then(result => answer(null, result, ...withData), answer)
  }
}

const streams = () => load('node/fs-streams.ts')

class FileHandle {
  constructor(public fd: number) {}

  #run(operation: Operation, args: unknown[]): Promise<any> { return promised(operation)(this.fd, ...args) }
  readFile(...args: unknown[]): Promise<unknown> { return this.#run(readFile, args) }
  writeFile(...args: unknown[]): Promise<void> { return this.#run(writeFile, args) }
  appendFile(...args: unknown[]): Promise<void> { return this.#run(writeFile, args) }
  stat(...args: unknown[]): Promise<Stats> { return this.#run(onDescriptors.fstat, args) }
  chmod(...args: unknown[]): Promise<void> { return this.#run(onDescriptors.fchmod, args) }
  truncate(...args: unknown[]): Promise<void> { return this.#run(onDescriptors.ftruncate, args) }
  utimes(...args: unknown[]): Promise<void> { return this.#run(onDescriptors.futimes, args) }
  sync(): Promise<void> { return this.#run(onDescriptors.fsync, []) }
  datasync(): Promise<void> { return this.sync() }
  createReadStream(options?: object): unknown { return new (streams().ReadStream)(undefined, { ...options, fd: this.fd }) }
  createWriteStream(options?: object): unknown { return new (streams().WriteStream)(undefined, { ...options, fd: this.fd }) }
  readLines(options?: object): unknown { return load('node/readline.ts').default.createInterface(this.createReadStream(options)) }

  async read(first?: any, ...rest: unknown[]): Promise<object> {
    const buffer = ArrayBuffer.isView(first) ? first : first?.buffer ?? Buffer.alloc(16 << 10)
    return { bytesRead: await this.#run(read, [buffer, ...buffer === first ? rest : [first]]), buffer }
  }

  async write(buffer: unknown, ...rest: unknown[]): Promise<object> {
    return { bytesWritten: await this.#run(write, [buffer, ...rest]), buffer }
  }

  /** A stream of it may have closed it already. */
  async close(): Promise<void> {
    await this.#run(close, []).catch(() => {})
    this.fd = -1
  }

  [Symbol.asyncDispose](): Promise<void> { return this.close() }
}
lacking(FileHandle, ['chown', 'readableWebStream', 'readv', 'writev'])

const promises: Record<string, unknown> = { constants }
const fs: Record<string, any> = { Dir, Dirent, Stats, constants, promises }
for (const [name, operation] of Object.entries({ ...onPaths, ...onDescriptors })) {
  fs[name] = withCallback(name, operation)
  fs[`${name}Sync`] = (...args: unknown[]) => runNow(operation(...args))
  if (name in onPaths) promises[name] = promised(operation)
}
fs.realpath.native = fs.realpath
fs.realpathSync.native = fs.realpathSync

promises.open = async (...args: unknown[]) => new FileHandle(await promised(open)(...args))
promises.writeFile = async (target: unknown, data: any, options?: unknown) => {
  const isInPieces = typeof data === 'object' && !ArrayBuffer.isView(data) && (data?.[Symbol.asyncIterator] ?? data?.[Symbol.iterator])
  const whole = isInPieces ? joined(await Array.fromAsync(data, piece => toBytes(piece, optionsOf(options).encoding))) : data
  return promised(writeFile)(target, whole, options)
}

function existsSync(path: unknown): boolean {
  try {
    return Boolean(runNow(names.stat(path)))
  } catch {
    return false
  }
}

export default Object.assign(fs, {
  existsSync,
  exists: (path: unknown, done: (exists: boolean) => void) => fs.stat(path, (error: unknown) => done(!error)),
  createReadStream: (...args: unknown[]) => new (streams().ReadStream)(...args),
  createWriteStream: (...args: unknown[]) => new (streams().WriteStream)(...args),
  watch: (...args: unknown[]) => streams().watch(...args),
  watchFile: (...args: unknown[]) => streams().watchFile(...args),
  unwatchFile: (...args: unknown[]) => streams().unwatchFile(...args),
})
