// `node:module`.

import { now } from '../host.ts'
import { createRequire } from './require.ts'

const builtinModules: string[] = now('nodeModules')

function isBuiltin(name: string): boolean {
  return name.startsWith('node:') ? now('nodeModule', name.slice('node:'.length)) !== null : builtinModules.includes(name)
}

export default { builtinModules, createRequire, isBuiltin }
