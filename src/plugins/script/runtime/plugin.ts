// The entry of a plugin: imports its main module, and later applies and disposes of it.

import './globals.ts'
import './fetch.ts'
import { Context, Fiber, configured, injected, type Plugin } from './cordis.ts'
import { globals, handlers, now } from './host.ts'

export { receive, settle } from './host.ts'

const variable = (name: string | symbol): string | undefined =>
  // Libraries look at NODE_ENV unasked, and do without it.
  (typeof name === 'symbol' || name === 'NODE_ENV' || name === 'toJSON' ? null : now('env', name)) ?? undefined

globals.process = {
  cwd: () => now('facts').cwd,
  env: new Proxy({}, {
    get: (_, name) => variable(name),
    has: (_, name) => variable(name) !== undefined,
    ownKeys: () => [...new Set<string>(now('variables'))].filter(name => variable(name) !== undefined),
    getOwnPropertyDescriptor: (_, name) => ({ value: variable(name), enumerable: true, configurable: true }),
  }),
}
globals.crypto = { randomUUID: () => now('uuid') }

const fiber = new Fiber()
let plugin: Plugin
let config: unknown

handlers.import = async (main: string) => {
  const module = await import(main)
  plugin = module.default ?? module
  if (typeof plugin !== 'function' && typeof plugin.apply !== 'function') {
    throw new Error('it is not a plugin: export a function `apply(ctx, config)`')
  }
  return {
    name: plugin.name === 'default' ? undefined : plugin.name,
    inject: injected(plugin),
    permissions: plugin.permissions ?? module.permissions,
  }
}

handlers.configure = async (given: unknown) => {
  config = await configured(plugin, given ?? {})
}

handlers.apply = () => fiber.start(new Context(fiber, injected(plugin)), plugin, config)

handlers.dispose = () => fiber.dispose()
