// A tool with a config. dsh.d.ts declares all that a plugin can do.

import type { Context } from '@deepseek-ai/cordis'
import { defineTool } from '@deepseek-ai/dsh-tools'
import Schema from '@deepseek-ai/schemastery'

export const name = 'starter'
export const inject = ['tools']

export interface Config {
  greeting: string
}

/** Set in settings.yaml, under the plugin's name. */
export const Config: Schema<Config> = Schema.object({
  greeting: Schema.string().default('Hello'),
})

export function apply(ctx: Context, config: Config) {
  ctx.tools.register(defineTool({
    name: 'starter_greet',
    description: 'Greet someone by name.',
    parameters: { who: { type: 'string', required: true } },
    execute: ({ who }) => `${config.greeting}, ${who}!`,
  }))
}
