// `@deepseek-ai/dsh-llm`.

import { globals, now } from '../host.ts'

type Options = Record<string, any>

export const CONTEXT_WINDOW_EXCEEDED_CODE = 'CONTEXT_WINDOW_EXCEEDED'
export const QUOTA_EXCEEDED_CODE = 'QUOTA'
export const EMPTY_RESPONSE_CODE = 'EMPTY_RESPONSE'
export const INVALID_CREDENTIAL_CODE = 'INVALID_CREDENTIAL'
export const CONTEXT_SUMMARY_MAX_CHARS = 120

/** Upstream's ids differ from strings only in their types. */
export const CallId = (id: string): string => id
export { CallId as MessageId, CallId as ProviderRequestId, CallId as ReasoningEffortId }

export class LlmAdapter {
  providerInfo(id: string): Options { return { id, name: id } }
  providerRetryPolicy(): unknown { return undefined }
  listModels(): unknown { return [] }
  async resolveModel(provider: string, id: string): Promise<Options> { return { provider, id, name: id } }
}

export class HarnessError extends Error {
  constructor(message: string, readonly code: string, options?: ErrorOptions) {
    super(message, options)
    this.name = new.target.name
  }
}

export class LlmError extends HarnessError {
  readonly failure: Options

  constructor(message: string, code: string, { cause, ...details }: Options = {}) {
    super(message, code, cause === undefined ? undefined : { cause })
    this.failure = { message, code, ...details }
  }
}

export const isHarnessError = (error: unknown): boolean => error instanceof HarnessError

/** The messages of an error and of its causes. */
export function errorChain(error: unknown): string {
  const chain = new Set<any>()
  for (let link: any = error; link != null && !chain.has(link); link = link.cause) chain.add(link)
  return [...new Set(chain.values().map(link => link.message || String(link)))].join(': ')
}

export function assertNever(value: unknown, subject = 'value'): never {
  throw new Error(`unexpected ${subject}: ${JSON.stringify(value)}`)
}

export function normalizeApiKey(raw: string): Options {
  const value = raw.trim()
  if (/^[!-~]+$/.test(value)) return { ok: true, value }
  return { ok: false, reason: value ? 'illegalCharacters' : 'empty' }
}

export function assertUsableApiKey(raw: string, plugin: string, name: string): string {
  const { ok, value } = normalizeApiKey(raw)
  if (ok) return value
  const message = `${plugin}: ${name} is blank, or cannot go in a header; set it to the key alone`
  throw new LlmError(message, INVALID_CREDENTIAL_CODE)
}

export const userAgent = (): string => 'dsh'
export const attributionHeaders = (): Record<string, string> => ({ 'user-agent': userAgent() })

/** dsh retries by its own settings, so a policy is only handed back. */
export const resolveRetryPolicy = (policy?: Options): Options => ({ mode: 'normal', ...policy })

export function deepFreeze<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value
  for (const part of Object.values(Object.freeze(value))) deepFreeze(part)
  return value
}

export const freezeMessage = (message: Options): Options => deepFreeze(globals.structuredClone(message))
export const createMessage = (parts: Options): Options => ({ ...parts, id: globals.crypto.randomUUID() })

export function createUserMessage(parts: Options): Options {
  return createMessage({ source: { kind: 'plugin', plugin: now('facts').id }, ...parts, role: 'user' })
}

export function createAssistantMessage({ content, source }: Options): Options {
  return createMessage({ role: 'assistant', content, source: { ...source, kind: 'model' } })
}

export function createToolResultMessage({ callId, content, isError }: Options): Options {
  const result = { type: 'tool-result', toolCallId: callId, content, isError }
  return createUserMessage({ content: [result], source: { kind: 'tool', callId } })
}

export function boundContextSummary(text: string): string {
  return text.length > CONTEXT_SUMMARY_MAX_CHARS ? `${text.slice(0, CONTEXT_SUMMARY_MAX_CHARS - 1)}…` : text
}

export function contentHasImage(content: Options[]): boolean {
  return content.some(block => block.type === 'image' || contentHasImage(block.content ?? []))
}

/** Puts the chunks of a reply together. */
export class BlockAssembler {
  usage?: Options
  finish: Options = { kind: 'stop' }
  replayState?: unknown
  #blocks = new Map<number, Options>()

  push(chunk: Options): void {
    const { type, index } = chunk
    const sofar = this.#blocks.get(index)
    if (type === 'text-delta' || type === 'reasoning-delta') {
      this.#blocks.set(index, { type: type.replace('-delta', ''), text: (sofar?.text ?? '') + chunk.text })
    } else if (type === 'tool-call-delta') {
      const text = (sofar?.arguments ?? '') + chunk.argumentsDelta
      this.#blocks.set(index, { type: 'tool-call', id: chunk.id, name: chunk.name ?? sofar?.name, arguments: text })
    } else if (type === 'block-end') {
      this.#blocks.set(index, chunk.block)
    } else if (type === 'usage') {
      this.usage = chunk.usage
    } else if (type === 'finish') {
      this.finish = chunk.reason
      this.replayState = chunk.replayState
    }
  }

  blocks(): Options[] {
    return [...this.#blocks.values()]
  }

  message(source: Options = { kind: 'plugin', plugin: now('facts').id }): Options {
    return createMessage({ role: 'assistant', content: this.blocks(), source })
  }
}
