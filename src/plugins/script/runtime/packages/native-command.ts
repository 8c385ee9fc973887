// `@deepseek-ai/dsh-native-command`.

import { node } from '../services/shared.ts'

export function runNativeCommand(program: string, args: string[], signal: unknown): Promise<object> {
  return node('util').promisify(node('child_process').execFile)(program, args, { signal })
}
