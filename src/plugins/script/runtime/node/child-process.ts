// `node:child_process`. The host checks the grant and runs each command in the agent's sandbox.

import { printer } from '../globals.ts'
import { later, wait } from '../host.ts'
import { fromUtf8, joined } from '../web/text.ts'
import { inEncoding, toBytes } from './buffer.ts'
import { aborted, asSystemError, checkString, coded, lacking, unavailable } from './errors.ts'
import { EventEmitter, once } from './events.ts'
import { pathOf } from './fs-calls.ts'
import { children, process } from './process.ts'
import { type Done, Readable, soon } from './readable.ts'
import { Writable } from './stream.ts'

const MOST_OUTPUT = 1 << 20
/** Above any real process id. A command's own means nothing outside its sandbox. */
const FIRST_PID = 1 << 23
const OUTPUTS = ['stdout', 'stderr'] as const

interface Command {
  file: string
  args: string[]
  options: any
}

let lastId = 0
const tell = (id: number, call: unknown) => wait('node', { child: [id, call] })

/** The arguments, the options and a callback may each be left out. */
function commandOf(file: unknown, rest: any[]): Command & { done?: Function } {
  checkString('file', file)
  const options = rest.find(it => typeof it === 'object' && it !== null && !Array.isArray(it)) ?? {}
  const args = (rest.find(Array.isArray) ?? []).map(String)
  if (file === '' || [file, ...args].some(word => word.includes('\0'))) {
    throw coded('ERR_INVALID_ARG_VALUE', 'A command cannot be empty, or hold null bytes')
  }
  return { file, args, options, done: rest.find(it => typeof it === 'function') }
}

function inShell<T extends Command>(command: T): T {
  return { ...command, options: { ...command.options, shell: command.options.shell || true } }
}

/** For each of the three streams: `pipe`, `ignore` or `inherit`. */
function stdioOf({ stdio }: any): string[] {
  return [0, 1, 2].map(at => {
    const way = (Array.isArray(stdio) ? stdio[at] : stdio) ?? 'pipe'
    if (way === at || way === [undefined, process.stdout, process.stderr][at]) return 'inherit'
    if (!['pipe', 'ignore', 'inherit'].includes(way)) throw unavailable('stdio other than pipe, ignore and inherit')
    return way
  })
}

function start({ file, args, options }: Command, hasInput: boolean): number {
  const line = [file, ...args].join(' ')
  const isScript = options.shell === true || options.shell === '/bin/sh'
  const words = isScript ? [line] : options.shell ? [options.shell, '-c', line] : [file, ...args]
  const variables = Object.entries(options.env ?? process.env).filter(([, value]) => value !== undefined)
  const env = variables.map(([name, value]) => [name, String(value)])
  const cwd = options.cwd ? pathOf(options.cwd, 'options.cwd') : null
  tell(++lastId, { start: { words, isScript, cwd, env, hasInput, timeoutMs: Math.ceil(options.timeout) || null } })
  return lastId
}

/** What the grants refused keeps its reason, which says how to allow it. */
function spawnError(error: any, syscall: string, { file, args }: Command): Error {
  const reason = error.code === 'PERMISSION_DENIED' || error.code === 'EIO' ? `: ${error.message}` : ''
  if (asSystemError(error).errno === undefined) return error
  const message = `${syscall} ${file} ${error.code}${reason}`
  return Object.assign(error, { message, syscall: `${syscall} ${file}`, path: file, spawnargs: args })
}

class ChildProcess extends EventEmitter {
  pid?: number
  exitCode: number | null = null
  signalCode: string | null = null
  killed = false
  spawnfile: string
  spawnargs: string[]
  stdin: Writable | null = null
  stdout: Readable | null = null
  stderr: Readable | null = null
  #id: number
  #stdio: string[]

  constructor(command: Command) {
    super()
    this.spawnfile = command.file
    this.spawnargs = [command.file, ...command.args]
    this.#stdio = stdioOf(command.options)
    this.#id = start(command, this.#stdio[0] === 'pipe')
    this.pid = FIRST_PID + this.#id
    children.set(this.pid, this)
    if (this.#stdio[0] === 'pipe') this.stdin = this.#input()
    for (const [at, name] of OUTPUTS.entries()) {
      if (this.#stdio[at + 1] === 'pipe') this[name] = new Readable({ read() {} })
    }
    const { signal } = command.options
    const abort = () => this.kill() && this.emit('error', aborted(signal))
    if (signal?.aborted) soon(abort)
    signal?.addEventListener('abort', abort)
    void this.#attend(command).finally(() => signal?.removeEventListener('abort', abort))
  }

  get stdio(): unknown[] { return [this.stdin, this.stdout, this.stderr] }

  #input(): Writable {
    const send = (call: unknown, done: Done) => {
      tell(this.#id, call)
      done()
    }
    return new Writable({
      write: (chunk: Uint8Array, _: string, done: Done) => send({ write: chunk.toBase64() }, done),
      final: (done: Done) => send('endInput', done),
    })
  }

  async #attend(command: Command): Promise<void> {
    let event: any = {}
    while (!event.ended && !event.failure) {
      event = await later('node', { child: [this.#id, 'next'] }).catch(failure => ({ failure }))
      if (event.started) this.emit('spawn')
      for (const [at, name] of OUTPUTS.entries()) {
        if (event[name]) this[name]?.push(Uint8Array.fromBase64(event[name]))
        if (event[name] && this.#stdio[at + 1] === 'inherit') printer.log(fromUtf8(Uint8Array.fromBase64(event[name])))
      }
    }
    tell(this.#id, 'forget')
    children.delete(this.pid!)
    try {
      if (event.failure) {
        const error: any = spawnError(event.failure, 'spawn', command)
        this.exitCode = error.errno ?? -1
        this.emit('error', error)
      } else {
        this.exitCode = event.ended.status
        this.signalCode = event.ended.signal
        this.killed ||= event.ended.timedOut
        this.emit('exit', this.exitCode, this.signalCode)
      }
    } finally {
      await this.#endOutput()
      this.emit('close', this.exitCode, this.signalCode)
    }
  }

  /** What nobody reads is dropped, so that `close` comes. */
  async #endOutput(): Promise<void> {
    const open = [this.stdout, this.stderr].filter(stream => stream && !stream.destroyed) as Readable[]
    await Promise.allSettled(open.map(stream => {
      stream.push(null)
      if (stream.readableFlowing === null) stream.resume()
      return once(stream, 'close')
    }))
  }

  /** Whatever the signal, the command gets TERM, and KILL if it lingers. */
  kill(signal: string | number = 'SIGTERM'): boolean {
    if (!children.has(this.pid!)) return false
    if (signal !== 0) this.killed = true
    return signal === 0 || tell(this.#id, 'kill')
  }

  ref(): void {}
  unref(): void {}
}
lacking(ChildProcess, ['send', 'disconnect'])

function run(command: Command & { done?: Function }): ChildProcess {
  const { encoding = 'utf8', maxBuffer = MOST_OUTPUT } = command.options
  const child = new ChildProcess({ ...command, options: { ...command.options, stdio: 'pipe' } })
  const cmd = [command.file, ...command.args].join(' ')
  let failure: any
  const outputs = OUTPUTS.map(name => {
    const chunks: Uint8Array[] = []
    let size = 0
    if (encoding && encoding !== 'buffer') child[name]!.setEncoding(encoding)
    child[name]!.on('data', chunk => {
      const bytes = toBytes(chunk, encoding)
      chunks.push(bytes.subarray(0, Math.max(maxBuffer - size, 0)))
      size += bytes.length
      if (size <= maxBuffer) return
      failure ??= coded('ERR_CHILD_PROCESS_STDIO_MAXBUFFER', `${name} maxBuffer length exceeded`, RangeError)
      child.kill()
    })
    return chunks
  })
  child.on('error', error => { failure ??= error })
  child.on('close', (code, signal) => {
    const [stdout, stderr] = outputs.map(chunks => inEncoding(joined(chunks), encoding))
    if (code !== 0) failure ??= Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), { code, killed: child.killed, signal })
    command.done?.(failure ? Object.assign(failure, { cmd }) : null, stdout, stderr)
  })
  return child
}

function runSync(command: Command): any {
  const { input, encoding, maxBuffer = MOST_OUTPUT } = command.options
  const stdio = stdioOf(command.options)
  const id = start(command, input !== undefined)
  const failure = (code: string, errno: number) => spawnError(Object.assign(new Error(), { code, errno }), 'spawnSync', command)
  const chunks: Record<string, Uint8Array[]> = { stdout: [], stderr: [] }
  let event: any = {}
  let error
  let size = 0
  try {
    if (input !== undefined) {
      tell(id, { write: toBytes(input).toBase64() })
      tell(id, 'endInput')
    }
    while (!event.ended) {
      event = tell(id, 'next')
      const name = OUTPUTS.find(it => event[it])
      if (!name || error || stdio[OUTPUTS.indexOf(name) + 1] !== 'pipe') continue
      chunks[name].push(Uint8Array.fromBase64(event[name]))
      size += chunks[name].at(-1)!.length
      if (size <= maxBuffer) continue
      error = failure('ENOBUFS', -105)
      tell(id, 'kill')
    }
  } catch (refused) {
    return { error: spawnError(refused, 'spawnSync', command), status: null, signal: null, output: null, pid: 0 }
  } finally {
    tell(id, 'forget')
  }
  const { status, signal, timedOut } = event.ended
  if (timedOut) error ??= failure('ETIMEDOUT', -110)
  const [stdout, stderr] = OUTPUTS.map((name, at) => (stdio[at + 1] === 'pipe' ? inEncoding(joined(chunks[name]), encoding) : null))
  return { ...error && { error }, status, signal, output: [null, stdout, stderr], pid: FIRST_PID + id, stdout, stderr }
}

function outputOf(command: Command): unknown {
  const { error, ...result } = runSync(command)
  if (!error && result.status === 0) return result.stdout
  const said = result.stderr?.length > 0 ? `\n${result.stderr}` : ''
  throw Object.assign(error ?? new Error(`Command failed: ${[command.file, ...command.args].join(' ')}${said}`), result)
}

/** `util.promisify` then gives both streams, and the child with the promise. */
function promisable(begin: (...args: any[]) => ChildProcess) {
  const asPromise = (...args: unknown[]) => {
    const { promise, resolve, reject } = Promise.withResolvers()
    const child = begin(...args, (error: Error | null, stdout: unknown, stderr: unknown) =>
      (error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr })))
    return Object.assign(promise, { child })
  }
  return Object.assign(begin, { [Symbol.for('nodejs.util.promisify.custom')]: asPromise })
}

export default {
  ChildProcess,
  exec: promisable((line, ...rest) => run(inShell(commandOf(line, rest)))),
  execFile: promisable((file, ...rest) => run(commandOf(file, rest))),
  execFileSync: (file: unknown, ...rest: unknown[]) => outputOf(commandOf(file, rest)),
  execSync: (line: unknown, ...rest: unknown[]) => outputOf(inShell(commandOf(line, rest))),
  spawn: (file: unknown, ...rest: unknown[]) => new ChildProcess(commandOf(file, rest)),
  spawnSync: (file: unknown, ...rest: unknown[]) => runSync(commandOf(file, rest)),
}
