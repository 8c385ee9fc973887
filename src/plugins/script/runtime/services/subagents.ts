// `ctx.subagents`.

import { agentOf } from '../agents.ts'
import type { Context } from '../cordis.ts'
import { later, now } from '../host.ts'
import { DESCRIPTOR, SubagentError } from '../packages/subagent.ts'
import { onAbort, textOf, type Options } from './shared.ts'

const CAPABILITIES = { outputSchema: true, depthLimit: true, toolFilter: true, persona: true }
const setups = new Set<(ctx: Context) => unknown>()

async function order(parent: string, what: unknown): Promise<any> {
  try {
    return await later('subagent', [parent, what])
  } catch (error: any) {
    if (error.name === 'SubagentError') Object.setPrototypeOf(error, SubagentError.prototype)
    throw error
  }
}

function open(provider: string, request: Options, inBackground: boolean): Promise<string> {
  request.signal?.throwIfAborted()
  const { provider: route, model } = request.agentOptions ?? {}
  const prompt = textOf(request.prompt)
  return order(request.parent.id, {
    start: {
      ...request.toolFilter,
      provider,
      prompt,
      inBackground,
      title: request.label ?? prompt.split('\n')[0],
      model: model && route ? `${route}/${model}` : model,
      persona: request.persona,
      schema: request.outputSchema,
      maxDepth: request.maxDepth,
    },
  })
}

async function resultOf(id: string, { parent, outputSchema }: Options): Promise<Options> {
  try {
    const report = await order(parent.id, { report: id })
    const output = [{ type: 'text', text: outputSchema ? JSON.stringify(report) : report }]
    return { stopReason: 'completed', output, ...outputSchema && { structured: report } }
  } catch (error: any) {
    return { stopReason: error.code === 'ABORTED' ? 'aborted' : 'error', output: [], diagnostic: error.message }
  }
}

async function start(provider: string, request: Options): Promise<Options> {
  const id = await open(provider, request, false)
  let isOver = false
  const stop = async () => void (isOver || await order(request.parent.id, { interrupt: id }))
  const unwatch = onAbort(request.signal, stop)
  const result = resultOf(id, request).finally(() => {
    isOver = true
    unwatch()
  })
  const dispose = async () => {
    await stop()
    await result
  }
  return { id, localAgent: agentOf({ id }), result, dispose }
}

async function startContinuable({ provider, label, request, signal }: Options): Promise<Options> {
  const childId = await open(provider, { ...request, label, signal }, true)
  if (setups.size > 0) {
    const { session, ctx } = agentOf({ id: childId })
    const { provider: agentProvider, model: agentModel } = request.agentOptions ?? {}
    session.append(DESCRIPTOR, { version: 2, mode: 'continuable', provider, label, agentProvider, agentModel })
    for (const setup of setups) ctx.effect(() => setup(ctx))
  }
  return { childId }
}

const list = (): string[] => now('query', 'subagentProviders')

function getProvider(name: string): Options | undefined {
  if (!list().includes(name)) return undefined
  const inheritsParentContext = name === 'fork'
  return { name, capabilities: CAPABILITIES, inheritsParentContext, prepareContinuable: async () => ({}) }
}

async function listDescendants(parent: string): Promise<Options[]> {
  return (await order(parent, 'list')).map((child: Options) => ({ kind: 'child', ...child }))
}

export function subagents(ctx: Context): object {
  return {
    list,
    getProvider,
    start,
    startContinuable,
    followup: (parent: Options, child: string, content: Options[]) =>
      order(parent.id, { followup: [child, textOf(content)] }),
    interrupt(child: string, { agent, parentSessionId }: Options) {
      void order(agent?.id ?? parentSessionId, { interrupt: child })
    },
    listDescendants,
    listChildren: async (parent: string) => (await listDescendants(parent)).filter(child => child.depth === 1),
    registerContinuableSetup(setup: (ctx: Context) => unknown) {
      setups.add(setup)
      return ctx.fiber.own(() => setups.delete(setup))
    },
  }
}
