// `ctx.settings` and `ctx.credentials`. A plugin sees only its own settings, and the keys that it was granted.

import type { Context } from '../cordis.ts'
import { later } from '../host.ts'
import { writeFileAtomic } from '../packages/atomic-write.ts'
import { dshHomePath } from '../packages/home-paths.ts'
import { node, queue, type Options } from './shared.ts'

const scopes = new Map<string, Options>()

const isMap = (value: unknown) => typeof value === 'object' && value !== null && !Array.isArray(value)

function merged(below: any, above: any): any {
  if (!isMap(below) || !isMap(above)) return above === undefined ? below : above
  const keys = new Set([...Object.keys(below), ...Object.keys(above)])
  return Object.fromEntries(keys.values().map(key => [key, merged(below[key], above[key])]))
}

function readSection(file: string): Options {
  try {
    return JSON.parse(node('fs').readFileSync(file, 'utf8').replace(/^\uFEFF/, ''))
  } catch (error: any) {
    if (error.code === 'ENOENT') return {}
    throw new Error(`${file} cannot be read (${error.message}); mend it or delete it`, { cause: error })
  }
}

/** `base` is the row's config, which has the user's settings in it. What the plugin saves lies over that. */
function scopeOf(name: string, schema: (value: unknown) => unknown, { base = {}, validate }: Options): Options {
  const file = dshHomePath('saved-settings', `${encodeURIComponent(name)}.json`)
  const watchers = new Set<(next: unknown, previous: unknown) => unknown>()
  const valueOf = (over: Options) => {
    const resolved = schema(merged(base, over))
    validate?.(resolved)
    return resolved
  }
  let section = readSection(file)
  let value = valueOf(section)
  const save = async (next: Options) => {
    const previous = value
    const resolved = valueOf(next)
    await writeFileAtomic(file, `${JSON.stringify(next, null, 2)}\n`, { mode: 0o600 })
    section = next
    value = resolved
    for (const watcher of watchers) void watcher(value, previous)
  }
  const inTurn = queue()
  return {
    get: () => value,
    update: (patch: Options) => inTurn(() => save(merged(section, patch))),
    replace: (whole: Options) => inTurn(() => save(whole)),
    watch(watcher: () => unknown) {
      watchers.add(watcher)
      return () => watchers.delete(watcher)
    },
  }
}

function registered(name: string): Options {
  const scope = scopes.get(name)
  if (!scope) throw new Error(`this plugin has not registered the settings \`${name}\`, and can change no others`)
  return scope
}

export function settings(ctx: Context): object {
  return {
    writable: true,
    register(name: string, schema: (value: unknown) => unknown, options: Options = {}) {
      if (scopes.has(name)) throw new Error(`the settings \`${name}\` are already registered`)
      scopes.set(name, scopeOf(name, schema, options))
      ctx.fiber.own(() => scopes.delete(name))
      return scopes.get(name)
    },
    get: (name: string) => scopes.get(name)?.get(),
    update: async (name: string, patch: Options) => registered(name).update(patch),
    replace: async (name: string, whole: Options) => registered(name).replace(whole),
  }
}

async function resolve(name: string): Promise<Options | undefined> {
  const value = await later('credential', name)
  return value === null ? undefined : { value, source: 'dsh' }
}

async function refuse(name: string): Promise<never> {
  throw new Error(`a plugin cannot change a stored key; set ${name} in the environment or in $DSH_HOME/.env`)
}

export function credentials(): object {
  const describe = async (name: string) => ({ configured: Boolean(await resolve(name)), writable: false })
  return { resolve, describe, set: refuse, unset: refuse }
}
