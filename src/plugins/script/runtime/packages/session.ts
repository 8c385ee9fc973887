// `@deepseek-ai/dsh-session`.

export { Session } from '../agents.ts'
export { CallId as SessionId } from './llm.ts'

export const SESSION_FORMAT_VERSION = 3
