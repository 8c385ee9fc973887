// A mode's own plugin: it is loaded only while that mode is chosen.

import type { Context } from '@deepseek-ai/cordis'

export const inject = ['tools']

export function apply(ctx: Context, { allowed }: { allowed: string[] }) {
  ctx.tools.guard(call => {
    if (!allowed.includes(call.name)) return 'a review changes nothing; describe the change instead'
  })
}
