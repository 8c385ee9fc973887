// `ctx.commands` and `ctx.display`.

import { revive } from '../agents.ts'
import { register, type Registration } from '../callbacks.ts'
import type { Context, Disposer } from '../cordis.ts'
import { later, now } from '../host.ts'
import { add, type Options } from './shared.ts'

function command(ctx: Context, { name, description = '', input, keys = [], handler }: Options): Disposer {
  return add(ctx, { command: { name, description, hint: input?.hint ?? '', keys: [keys].flat() } }, {
    async handle(scene, invocation) {
      const choose = async (title: string, options: string[], text?: string) =>
        options[await later('choose', { title, options, text })]
      // Upstream's has the space after the name, and plugins put the line together again from it.
      const rawInput = invocation.rawInput && ` ${invocation.rawInput}`
      const ending = await handler({ ...revive(scene, invocation), rawInput, attachments: [], choose })
      return ending?.kind ? ending : { kind: 'success', text: ending }
    },
  })
}

export function commands(ctx: Context): object {
  return { register: (definition: Options) => command(ctx, definition) }
}

function view(ctx: Context, { id, dispose }: Registration, content: unknown) {
  const span = (part: unknown) => (typeof part === 'object' ? part : { text: String(part) })
  const rows = (row: unknown) => (typeof row === 'string' ? row.split('\n') : [row])
  const set = (shown: unknown) => {
    now('show', { rows: [id, [shown ?? []].flat().flatMap(rows).map(row => [row].flat().map(span))] })
  }
  set(content)
  return { set, dispose: ctx.fiber.own(dispose) }
}

export function display(ctx: Context): object {
  return {
    status(name: string, content?: unknown) {
      const item = view(ctx, register({ status: name }), undefined)
      const set = (row: unknown) => item.set(row ? [row] : [])
      set(content)
      return { ...item, set }
    },
    pane({ name, title = name, content, onKey }: Options) {
      const pane = register({ pane: { name, title, keys: Boolean(onKey) } }, {
        hear: async (scene, key, context) => void await onKey(key, revive(scene, context)),
      })
      return { ...view(ctx, pane, content), open: () => void now('show', { open: name }) }
    },
    say: (say: string) => void now('show', { say }),
  }
}
