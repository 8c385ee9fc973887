// `@deepseek-ai/dsh-subagent`.

import { HarnessError } from './llm.ts'

export { CallId as SubagentRunId } from './llm.ts'

/** The type of the event that says what a continuable subagent was started as. */
export const DESCRIPTOR = 'subagent/descriptor'

export class SubagentError extends HarnessError {}

export function foldSubagentDescriptor(events: { type: string, data: unknown }[]): unknown {
  return events.find(event => event.type === DESCRIPTOR)?.data
}
