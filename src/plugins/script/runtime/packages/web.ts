// `@deepseek-ai/dsh-web`.

import { HarnessError } from './llm.ts'

export class WebError extends HarnessError {}
