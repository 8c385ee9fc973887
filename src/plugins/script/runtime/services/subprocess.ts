// `ctx.shell` and `ctx.subprocess`. Both are held to the plugin's grants and to the sandbox.

import { globals, later } from '../host.ts'
import { node, onAbort, type Options } from './shared.ts'

export function shell(): object {
  return {
    resolve: (request: Options) => request,
    run: (request: unknown) =>
      later('shell', typeof request === 'string' || Array.isArray(request) ? { command: request } : request),
  }
}

/** Keeps the last `maxBytes` of a stream. Offsets count from the start of all that it gave. */
function collect(stream: Options, { maxBytes }: Options): object {
  const chunks: Uint8Array[] = []
  let held = 0
  let total = 0
  stream.on('data', (chunk: Uint8Array) => {
    chunks.push(chunk)
    held += chunk.length
    total += chunk.length
    while (chunks.length > 1 && held - chunks[0].length >= maxBytes) held -= chunks.shift()!.length
  })
  return {
    readFrom(offset: number) {
      const first = Math.max(offset, total - maxBytes)
      const text = globals.Buffer.concat(chunks).subarray(first - (total - held)).toString()
      return { text, nextOffset: total, lossy: first > offset }
    },
  }
}

function spawn({ argv: [program, ...args], cwd, env, stdio, signal }: Options): object {
  const modeOf = (mode: unknown) => (mode === 'ignore' || mode === 'inherit' ? 'ignore' : 'pipe')
  const options = { cwd, env, stdio: [stdio.stdin, stdio.stdout, stdio.stderr].map(modeOf) }
  const child = node('child_process').spawn(program, args, options)
  if (typeof stdio.stdin === 'object') child.stdin.end(stdio.stdin.data)
  const terminate = () => void child.kill()
  const unwatch = onAbort(signal, terminate)
  const done = new Promise((resolve, reject) => {
    child.once('error', reject)
    child.once('close', (exitCode: number | null, killer: string | null) => resolve({ exitCode, signal: killer }))
  }).finally(unwatch)
  const piped = (name: string) => (stdio[name] === 'pipe' ? child[name] : undefined)
  const collected = (name: string) => (typeof stdio[name] === 'object' ? collect(child[name], stdio[name]) : undefined)
  return {
    pid: child.pid,
    stdin: piped('stdin'),
    stdout: piped('stdout'),
    stderr: piped('stderr'),
    collected: { stdout: collected('stdout'), stderr: collected('stderr') },
    done,
    terminate,
    waitForExit: (patience?: Options) => new Promise(resolve => {
      onAbort(patience, () => resolve(false))
      done.then(() => resolve(true), () => resolve(true))
    }),
  }
}

export function subprocess(): object {
  // The name is looked up on the PATH of the machine that runs it, when it is run.
  return { spawn, resolveExecutable: async (command: string) => command }
}
