// `@deepseek-ai/dsh-launch-environment`. It shows what `process.env` does.

import { globals } from '../host.ts'

export const DSH_LAUNCH_ENVIRONMENT_KEY = 'launchEnvironment'

function get(name: string): object | undefined {
  const value = globals.process.env[name]
  return value === undefined ? undefined : { value, source: 'process' }
}

export function launchEnvironmentOf(): object {
  return { get, getFrom: (name: string, sources: string[]) => (sources.includes('process') ? get(name) : undefined) }
}
