// A command with a key, a pane and a status item: how often each tool was called, and how often it failed.

import type { Context, Row } from '@deepseek-ai/cordis'

export const name = 'tool-tally'
export const inject = ['commands', 'display']

export function apply(ctx: Context) {
  const tally = new Map<string, { calls: number, failures: number }>()
  const status = ctx.display.status('tally')
  const pane = ctx.display.pane({
    name: 'tally',
    title: 'Tally',
    onKey(key) {
      if (key === 'r') tally.clear()
      draw()
    },
  })

  function draw() {
    const rows = [...tally].map(([tool, { calls, failures }]): Row => [
      { text: String(calls).padStart(3), style: 'accent' },
      ` ${tool}`,
      { text: failures > 0 ? `  ${failures} failed` : '', style: 'error' },
    ])
    pane.set([...rows.length > 0 ? rows : ['No calls yet.'], '', { text: 'r resets the count', style: 'muted' }])
    const total = tally.values().reduce((sum, { calls }) => sum + calls, 0)
    status.set(total > 0 ? `calls: ${total}` : undefined)
  }

  ctx.on('tools/result', (call, result) => {
    const { calls, failures } = tally.get(call.name) ?? { calls: 0, failures: 0 }
    tally.set(call.name, { calls: calls + 1, failures: failures + Number(result.isError) })
    draw()
  })

  ctx.commands.register({
    name: 'tally',
    description: 'Show how often each tool was called',
    keys: ['ctrl+x #'],
    handler: () => pane.open(),
  })
  draw()
}
