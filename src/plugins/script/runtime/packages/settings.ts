// `@deepseek-ai/dsh-settings`.

import type { Context } from '../cordis.ts'

export { CallId as settingsNamespace } from './llm.ts'

export function installSettingsSection(ctx: Context, name: string, schema: unknown, base: unknown, hooks: any): void {
  const scope = ctx.get('settings')?.register(name, schema, { base, validate: hooks.validate })
  if (!scope) return
  hooks.setSource(scope.get)
  hooks.onChange()
  scope.watch(() => hooks.onChange())
}
