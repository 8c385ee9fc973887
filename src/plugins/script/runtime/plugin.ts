// The entry of a plugin: imports its main module, and later applies and disposes of it.

import './globals.ts'
import './node/globals.ts'
import { Context, Fiber, configured, injected, type Plugin } from './cordis.ts'
import { handlers } from './host.ts'

export { receive, settle } from './host.ts'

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
