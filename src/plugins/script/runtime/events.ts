// Gives each of our events the arguments that a listener expects.

import { agentOf, answering, farewells, revive, unwrapped, watchClosings, type Agent } from './agents.ts'
import { around, register, type Methods, type Scene } from './callbacks.ts'
import { streaming, upstreamChunk } from './chunks.ts'
import { later } from './host.ts'

export type Listener = (...args: any[]) => unknown
type Payload = Record<string, any>

/** Only the first argument is a payload. */
const live = (scene: Scene, [first, ...rest]: any[]) => [revive(scene, first), ...rest]

const told = (listener: Listener): Methods => ({
  hear: async (scene, ...args) => void await listener(...live(scene, args)),
})

const wrapping = (listener: Listener) => around((scene, args, next) => listener(...live(scene, args), next))

async function* chunksBelow(): AsyncIterable<unknown> {
  for (let chunk; (chunk = await later('chunk'));) yield upstreamChunk(chunk)
}

/** Our prompt is one text by now, so the listener finds it as one section. */
async function assemble(listener: Listener, given: Payload, step: Payload, rest: () => Promise<Payload>) {
  const ours = { name: 'dsh', text: given.system }
  const assembly: Payload = { sections: [ours], contexts: [], variables: {}, tools: [...given.tools] }
  const next = async () => {
    const below = await rest()
    if (ours.text === given.system) ours.text = below.system
    if (JSON.stringify(assembly.tools) === JSON.stringify(given.tools)) assembly.tools = below.tools
    return assembly
  }
  const made = await listener(assembly, { ...step, scope: step.agent }, next) as Payload | undefined
  if (!made) return undefined
  const texts = [...made.sections, ...made.contexts ?? []].map(part => part.text)
  return { system: texts.filter(Boolean).join('\n\n'), tools: made.tools }
}

/** We cannot render another tool's value, and the old text must not get through in its place. */
function withContent(review: any): unknown {
  if (review?.kind !== 'accept' || review.value === undefined || review.content) return review
  return { ...review, content: typeof review.value === 'string' ? review.value : JSON.stringify(review.value) }
}

const shapes: Record<string, (listener: Listener) => Methods> = {
  // The agent opens once the listener has returned. A promise that it gives is not waited for.
  'agent/created': listener => ({ hear: (scene, ...args) => void listener(...live(scene, args)) }),
  'agent/chunk': told,
  'tools/progress': told,
  'tools/result': told,
  'agent/pre-step': wrapping,
  'agent/request': wrapping,
  'agent/request-error': wrapping,
  'approval/request': wrapping,
  'tools/pre-execute': wrapping,
  'tools/execute': wrapping,
  'tools/post-execute': listener => wrapping(async (...args) => withContent(await listener(...args))),
  'fs/observed': listener => told((actor, path, version) => {
    const observation = version ? { kind: 'present', version } : { kind: 'absent' }
    return listener({ targetKey: path, displayPath: path }, observation, actor)
  }),
  'system-prompt/assemble': listener =>
    around((scene, [assembly, step], next) => assemble(listener, assembly, revive(scene, step), next)),
  'llm/stream': listener => streaming(options => listener(options, chunksBelow)),
  'session/event': listener => ({
    hear: async (_, id, event) => void await listener(agentOf({ id }).session, unwrapped(event)),
  }),
  'tools/guard': listener => ({
    async hear(scene, call) {
      const reason = await listener(revive(scene, call))
      return reason === false ? null : reason
    },
  }),
  // A message that is steered here keeps this turn going, and does not start another.
  'agent/turn-stopping': listener => ({
    async hear(scene, step) {
      const payload = revive(scene, step)
      const answers: unknown[] = []
      answering.set(payload.agent, answers)
      try {
        const returned: any = await listener(payload)
        if (typeof returned === 'string' ? returned : returned?.content) answers.unshift(returned)
      } finally {
        answering.delete(payload.agent)
      }
      for (const more of answers.slice(1)) payload.agent.inject(more)
      return answers[0]
    },
  }),
}

type Stop = () => void
type Derivation = (listener: Listener, only?: Agent) => Stop

/** Calls the listener with what `payloadOf` makes of a logged event of that type, if anything. */
function logged(type: string, payloadOf: (data: any, agent: Agent) => unknown): Derivation {
  return (listener, only) => listen('session/event', (session, event) => {
    const payload = event.type === type && payloadOf(event.data, agentOf(session))
    return payload && listener(payload)
  }, only)
}

const STOP_REASONS: Payload = { done: 'completed', stopped: 'aborted', failed: 'error' }
const runOf = ({ childSessionId: id, provider }: Payload) => ({ runId: id, id, provider, local: true })

/** Upstream's events that we do not have, made from those that we do. */
const derived: Record<string, Derivation> = {
  'agent/session-start': (listener, only) => listen('agent/created', listener, only),
  'session/created': (listener, only) => listen('agent/created', ({ agent }) => listener(agent.session), only),
  'session/disposed': (listener, only) => listen('agent/disposed', ({ agent }) => listener(agent.session), only),
  'agent/disposed'(listener, only) {
    const farewell = (agent: Agent) => (only ?? agent) === agent && listener({ agent })
    watchClosings()
    farewells.add(farewell)
    return () => farewells.delete(farewell)
  },
  'agent/status': (listener, only) => listen('session/event', (session, { type }) => {
    const status = ({ 'turn/start': 'running', 'turn/end': 'idle' } as Record<string, string>)[type]
    return status && listener({ agent: agentOf(session), status })
  }, only),
  'agent/error': logged('turn/end', ({ turn, reason }, agent) => reason.error && { agent, turn, error: reason.error }),
  'subagent/start': logged('subagent/started', runOf),
  'subagent/end': logged('subagent/finished', data => ({ ...runOf(data), stopReason: STOP_REASONS[data.outcome] })),
}

/** These are sent within the plugin's own runtime. */
const LOCAL = ['internal/service', 'domain/changed']

/** With `only`, it hears that agent alone. */
export function listen(event: string, listener: Listener, only?: Agent): Stop {
  if (LOCAL.includes(event)) return () => {}
  if (Object.hasOwn(derived, event)) return derived[event](listener, only)
  if (Object.hasOwn(shapes, event)) return register({ listener: event }, shapes[event](listener), only?.id).dispose
  return register({ listener: event }, { hear: (_, ...args) => listener(...args) }).dispose
}
