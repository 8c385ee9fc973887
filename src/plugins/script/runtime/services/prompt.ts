// `ctx.systemPrompt`.

import { revive } from '../agents.ts'
import type { Methods } from '../callbacks.ts'
import type { Context } from '../cordis.ts'
import type { Listener } from '../events.ts'
import { add, type Options } from './shared.ts'

function text(source: string | Listener): Methods {
  return {
    async text(scene, given) {
      if (typeof source !== 'function') return source
      const step = revive(scene, given)
      return (await source({ ...step, scope: step.agent })) ?? ''
    },
  }
}

export function systemPrompt(ctx: Context): object {
  return {
    section: (section: Options) =>
      add(ctx, { section: { ...section, order: Math.round(section.order ?? 0) } }, text(section.text)),
    context: (context: Options) => add(ctx, { context: context.name }, text(context.text)),
    variable: (name: string, value: Listener) => add(ctx, { variable: name }, text(value)),
  }
}
