// `process`. It tells of dsh's own, and nothing here can change or end that.

import { printer } from '../globals.ts'
import { globals, load, now, wait } from '../host.ts'
import { coded, unavailable } from './errors.ts'
import { EventEmitter } from './events.ts'
import { cwd, machine } from './machine.ts'

/** The release of Node whose behaviour the modules follow. */
const VERSION = '24.0.0'

/** What the plugin has set or deleted. Only it, and the commands that it runs, see that. */
const changed = new Map<string, string | undefined>()

function variable(name: string | symbol): string | undefined {
  if (typeof name === 'symbol' || name === 'toJSON' || name === 'then') return undefined
  return changed.has(name) ? changed.get(name) : wait('env', name) ?? undefined
}

const env = new Proxy({}, {
  get: (empty, name) => (name in empty ? Reflect.get(empty, name) : variable(name)),
  has: (_, name) => variable(name) !== undefined,
  set: (_, name, value) => Boolean(changed.set(String(name), String(value))),
  deleteProperty: (_, name) => Boolean(changed.set(String(name), undefined)),
  ownKeys: () => [...new Set<string>([...now('variables'), ...changed.keys()])].filter(name => variable(name) !== undefined),
  getOwnPropertyDescriptor(_, name) {
    const value = variable(name)
    return value === undefined ? undefined : { value, writable: true, enumerable: true, configurable: true }
  },
})

/** The terminal is dsh's, so what is written here goes to the debug log. */
function output(fd: number) {
  const write = (chunk: unknown, ...rest: unknown[]) => {
    printer.log(String(chunk).trimEnd())
    const done = rest.at(-1)
    if (typeof done === 'function') queueMicrotask(done as () => void)
    return true
  }
  return Object.assign(new EventEmitter(), { fd, isTTY: false, write, end() {} })
}

const { queueMicrotask, performance } = globals
const nanoseconds = () => BigInt(Math.round(performance.now() * 1e6))

function hrtime([seconds, nanos] = [0, 0]): number[] {
  const since = nanoseconds() - BigInt(seconds) * 1_000_000_000n - BigInt(nanos)
  return [Number(since / 1_000_000_000n), Number(since % 1_000_000_000n)]
}

/** By `pid`, the commands of the plugin's that are running. */
export const children = new Map<number, { kill(signal?: string | number): boolean }>()

function kill(pid: number, signal: string | number = 'SIGTERM'): true {
  const child = children.get(Math.abs(pid))
  if (child) child.kill(signal)
  else if (!now('node', { isAlive: pid })) throw Object.assign(coded('ESRCH', 'kill ESRCH', Error), { errno: -3, syscall: 'kill' })
  else if (signal !== 0) throw Object.assign(coded('EPERM', 'kill EPERM', Error), { errno: -1, syscall: 'kill' })
  return true
}

export const process = Object.assign(new EventEmitter(), {
  [Symbol.toStringTag]: 'process',
  arch: machine.arch,
  argv: ['node', 'dsh'],
  argv0: 'node',
  cwd,
  domain: null,
  emitWarning: (warning: unknown) => printer.warn(warning),
  env: env as Record<string, string | undefined>,
  execArgv: [],
  // A plugin runs this to start a script of its own, which takes a real Node.
  execPath: 'node',
  exit(code = 0): never {
    throw unavailable(`process.exit(${code})`)
  },
  exitCode: undefined,
  features: {},
  getBuiltinModule: (name: string) =>
    (load('node/module.ts').default.isBuiltin(name) ? load('node/require.ts').nodeModule(name.replace('node:', '')) : undefined),
  getegid: () => machine.gid,
  geteuid: () => machine.uid,
  getgid: () => machine.gid,
  getuid: () => machine.uid,
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
  kill,
  nextTick: (run: (...args: unknown[]) => void, ...args: unknown[]) => queueMicrotask(() => run(...args)),
  pid: machine.pid,
  platform: machine.platform,
  release: { name: 'node' },
  stderr: output(2),
  stdout: output(1),
  title: 'dsh',
  uptime: () => performance.now() / 1000,
  version: `v${VERSION}`,
  versions: { node: VERSION },
})

export default process
