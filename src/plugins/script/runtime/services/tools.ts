// `ctx.tools`.

import { revive } from '../agents.ts'
import type { Context, Disposer } from '../cordis.ts'
import { listen, type Listener } from '../events.ts'
import { now } from '../host.ts'
import { add, textOf, type Options } from './shared.ts'

function tool(ctx: Context, definition: Options): Disposer {
  const { name, description = '', parameters, output } = definition
  if (typeof definition.execute !== 'function') throw new TypeError(`tool \`${name}\` has no \`execute\``)
  const spec = {
    name,
    description,
    parameters: parameters ?? { type: 'object', properties: {} },
    returns: output?.schema,
    timeoutMs: definition.timeoutMs,
    concurrent: alwaysSafe(definition.isConcurrencySafe),
    listed: definition.listed === true,
  }
  return add(ctx, { tool: spec }, {
    async execute(scene, given) {
      const call = revive(scene, given)
      const value = (await definition.execute(call.arguments, call)) ?? null
      const plain = () => [{ type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) }]
      const content = output?.render?.(call.arguments, value) ?? plain()
      return { value, text: textOf(definition.finalizeContent?.(call, { isError: false, value, content }) ?? content) }
    },
  })
}

/** We decide for a tool, and not for each call. */
function alwaysSafe(isSafe?: (args: object) => boolean): boolean {
  try {
    return isSafe?.({}) === true
  } catch {
    return false
  }
}

export function tools(ctx: Context): object {
  return {
    register: (definition: Options) => tool(ctx, definition),
    guard: (guard: Listener) => ctx.fiber.own(listen('tools/guard', guard, ctx.agent)),
    restrict: (restriction: Options) => add(ctx, { restriction }),
    schemas: () => now('tools'),
    get: (name: string) => now('tools').find((schema: Options) => schema.name === name),
  }
}
