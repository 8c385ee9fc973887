// The entry of a plugin: imports its main module, and later applies and disposes of it.

import './globals.ts'
import './node/globals.ts'
import { agentOf } from './agents.ts'
import { Context, configured, injected, introduce, root, type Plugin } from './cordis.ts'
import { handlers, now } from './host.ts'
import { OFFERED, needsNoRow } from './services/index.ts'

export { receive, settle } from './host.ts'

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
    inject: injected(plugin).filter(name => !needsNoRow(name)),
    permissions: plugin.permissions ?? module.permissions,
  }
}

handlers.configure = async (given: unknown) => {
  config = await configured(plugin, given ?? {})
}

handlers.apply = async () => {
  const open = now('agents')
  await root.start(new Context(root, injected(plugin)), plugin, config)
  for (const agent of open) introduce(agentOf(agent))
}

handlers.dispose = () => root.dispose()

/** For `dsh plugin check`: the services that scripts can have, and what each of these modules exports. */
handlers.offered = async (modules: string[]) => ({
  services: OFFERED,
  exports: await Promise.all(modules.map(async module => Object.keys(await import(module)))),
})
