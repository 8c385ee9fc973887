// `@deepseek-ai/dsh-tools`: declaring a tool's parameters without writing JSON Schema.

import { HarnessError } from './llm.ts'

type Spec = Record<string, any>

export const RUN_CODE_NAME = 'run_code'
export const TOOL_ABORTED = 'ABORTED'
export const TOOL_ABORTED_BEFORE_DISPATCH = 'ABORTED_BEFORE_DISPATCH'

export class ToolArgsError extends HarnessError {
  constructor(readonly violations: string[]) {
    super(`invalid arguments: ${violations.join('; ')}`, 'INVALID_ARGS')
  }
}

export { objectSchema as parameterSchemaSpecToJsonSchema, jsonSchema as valueSchemaSpecToJsonSchema }

function objectSchema(members: Record<string, Spec>): Spec {
  const entries = Object.entries(members)
  const required = entries.filter(([, spec]) => spec.required === true).map(([name]) => name)
  const properties = Object.fromEntries(entries.map(([name, spec]) => [name, jsonSchema(spec)]))
  return { type: 'object', properties, ...required.length > 0 && { required } }
}

function jsonSchema({ type, properties, items, oneOf, ...rest }: Spec): Spec {
  delete rest.required
  return {
    ...type && type !== 'json' && { type },
    ...rest,
    ...properties && objectSchema(properties),
    ...items && { items: jsonSchema(items) },
    ...oneOf && { oneOf: oneOf.map(jsonSchema) },
  }
}

export function defineTool({ parameters = {}, output, ...rest }: Spec): Spec {
  return {
    ...rest,
    parameters: objectSchema(parameters),
    output: output && { ...output, schema: output.schema && jsonSchema(output.schema) },
  }
}
