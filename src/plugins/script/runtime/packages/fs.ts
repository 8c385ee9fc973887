// `@deepseek-ai/dsh-fs`.

import { HarnessError } from './llm.ts'

export { CallId as FsTargetKey, CallId as FsVersion } from './llm.ts'

export class FsError extends HarnessError {}
