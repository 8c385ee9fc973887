// `@deepseek-ai/dsh-subprocess`.

import { globals } from '../host.ts'

export const DSH_ENV_PREFIX = 'DSH_'
export const SENSITIVE_ENV_PATTERN = /KEY|PASSWORD|SECRET|TOKEN/i

export function scrubbedParentEnv(): object {
  const isPassedOn = (name: string) => !SENSITIVE_ENV_PATTERN.test(name) && !name.startsWith(DSH_ENV_PREFIX)
  return Object.fromEntries(Object.entries(globals.process.env).filter(([name]) => isPassedOn(name)))
}
