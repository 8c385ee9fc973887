// `@deepseek-ai/dsh-agent`.

import type { Context, Disposer } from '../cordis.ts'

/** Each request of the context's agent goes to `selection.current`, while that is set. */
export function installModelSelection(ctx: Context, selection: { current?: object, assembled?: object }): Disposer {
  return ctx.on('agent/request', async (_, next) => {
    const usual = await next()
    selection.assembled = selection.current
    return selection.current ?? usual
  })
}
