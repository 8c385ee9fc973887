// `require`: Node's modules, the packages that are built in, and a plugin's CommonJS files.

import { globals, load, natives, now } from '../host.ts'
import { absent, checkString, coded } from './errors.ts'

const NODE = 'node:'
const BUILT_IN = 'dsh:'

const nodeModules = new Map<string, any>()
const cache: Record<string, any> = Object.create(null)

/** `fs/promises` is the member `promises` of `fs`. */
export function nodeModule(name: string): any {
  if (nodeModules.has(name)) return nodeModules.get(name)
  const described = now('nodeModule', name)
  if (!described) throw coded('ERR_UNKNOWN_BUILTIN_MODULE', `No such built-in module: ${NODE}${name}`, Error)
  const [parent, member] = name.split('/')
  let module = {}
  if (described.exists) module = member ? nodeModule(parent)[member] : load(`node/${name.replace('_', '-')}.ts`).default
  for (const lacked of described.lacks) {
    const value = absent(`${NODE}${name}.${lacked}`)
    if (!(lacked in module)) Object.assign(module, { [lacked]: value })
  }
  nodeModules.set(name, module)
  return module
}

function requireFrom(base: string, name: string): any {
  checkString('id', name)
  const id = now('resolve', [base, name])
  if (id.startsWith(NODE)) return nodeModule(id.slice(NODE.length))
  if (id.startsWith(BUILT_IN)) return { __esModule: true, ...load(id.slice(BUILT_IN.length)) }
  if (id in cache) return cache[id].exports
  const run = natives.compile(base, name)
  const path = id.slice(0, id.lastIndexOf('/'))
  const module = { id, path, filename: id, exports: {}, loaded: false, children: [], paths: [], require: createRequire(id) }
  cache[id] = module
  try {
    run.call(module.exports, module.exports, module.require, module, id, path)
  } catch (error) {
    delete cache[id]
    throw error
  }
  module.loaded = true
  return module.exports
}

export function createRequire(file: unknown): (name: string) => any {
  const base = String(file).startsWith('file:') ? decodeURIComponent(new globals.URL(file).pathname) : String(file)
  const resolve = (name: string) => {
    const id = now('resolve', [base, name])
    return id.startsWith('/') ? id : name
  }
  return Object.assign((name: string) => requireFrom(base, name), { resolve, cache, main: undefined })
}

/** For the modules that Rust writes, through which an `import` reaches what `require` gives. */
export function exportsOf(id: string): unknown {
  return id.startsWith(NODE) ? nodeModule(id.slice(NODE.length)) : requireFrom(id, id)
}
