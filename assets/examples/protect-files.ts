// A guard: keeps the file tools from changing files that are generated. `bash` is not covered.

import type { Context } from '@deepseek-ai/cordis'
import Schema from '@deepseek-ai/schemastery'

export const name = 'protect-files'
export const inject = ['tools']

export interface Config {
  endings: string[]
}

export const Config: Schema<Config> = Schema.object({
  endings: Schema.array(Schema.string()).default(['.lock', 'package-lock.json']),
})

export function apply(ctx: Context, config: Config) {
  ctx.tools.guard(call => {
    if (call.name !== 'write' && call.name !== 'edit') return
    const path: string = call.arguments.file_path
    if (config.endings.some(ending => path.endsWith(ending))) {
      return `${path} is generated; run the command that generates it`
    }
  })
}
