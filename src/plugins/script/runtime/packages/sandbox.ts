// `@deepseek-ai/dsh-sandbox`. dsh itself asks about a call's `sandbox_permissions`, before the tool runs.

type Options = Record<string, any>

export const ESCALATION_TARGETS = ['workspace-write', 'danger-full-access']
export const WIDER_MODES: Record<string, string[]> = {
  'read-only': ESCALATION_TARGETS,
  'workspace-write': ESCALATION_TARGETS.slice(1),
}

export const sandboxDenialMarker = (mode: string): string => `[sandbox: file access denied under ${mode} mode]`

export function escalationHintMarker(subject: string): string {
  return `[sandbox: to ask for more, repeat this ${subject} with sandbox_permissions and a justification]`
}

export function validateEscalationArgs(mode?: string, justification?: string): void {
  if (Boolean(mode) !== Boolean(justification?.trim())) {
    throw new Error('give both sandbox_permissions and a justification, or neither')
  }
}

export async function approveEscalation(request: Options, { approver, ...call }: Options): Promise<string> {
  const { requestedMode: mode, effectiveMode, justification } = request
  if (!WIDER_MODES[effectiveMode]?.includes(mode)) throw new Error(`${mode} is no wider than ${effectiveMode}`)
  const outcome = await approver?.request({ ...call, reason: `it wants ${mode}: ${justification}` })
  if (outcome !== 'allowed-once') throw new Error(`${mode} was not approved (${outcome ?? 'unavailable'})`)
  return mode
}
