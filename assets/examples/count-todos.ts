// A tool: counts the TODO comments in each file, so that the model need not read them all.

import type { Context, Permissions } from '@deepseek-ai/cordis'
import { defineTool } from '@deepseek-ai/dsh-tools'

export const name = 'count-todos'
export const inject = ['tools', 'fs']
export const permissions: Permissions = { read: ['.'] }

export function apply(ctx: Context) {
  ctx.tools.register(defineTool({
    name: 'count_todos',
    description: 'Count the TODO and FIXME comments in each file.',
    parameters: {
      path: { type: 'string', description: 'The folder to look in. By default, the workspace.' },
    },
    output: {
      schema: {
        type: 'array',
        items: {
          type: 'object',
          properties: {
            path: { type: 'string', required: true },
            count: { type: 'integer', required: true },
          },
        },
      },
      render: (_args, files) => [{
        type: 'text',
        text: files.map(file => `${file.count} ${file.path}`).join('\n') || 'There are none.',
      }],
    },
    isConcurrencySafe: () => true,
    async execute(args) {
      const matches = await ctx.fs.grep('\\b(TODO|FIXME)\\b', { path: args.path })
      const byFile = [...Map.groupBy(matches, match => match.path)]
      return byFile.map(([path, lines]) => ({ path, count: lines.length })).toSorted((a, b) => b.count - a.count)
    },
  }))
}
