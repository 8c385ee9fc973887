// Gives each of our events the arguments that a listener expects.

import { agentOf, revive, unwrapped } from './agents.ts'
import { around, register, type Methods, type Registration, type Scene } from './callbacks.ts'
import { later } from './host.ts'
import { streaming, upstreamChunk } from './llm.ts'

export type Listener = (...args: any[]) => unknown

/** Only the first argument is a payload. */
const live = (scene: Scene, [first, ...rest]: any[]) => [revive(scene, first), ...rest]

const told = (listener: Listener): Methods => ({
  hear: async (scene, ...args) => void await listener(...live(scene, args)),
})

const wrapping = (listener: Listener) => around((scene, args, next) => listener(...live(scene, args), next))

async function* chunksBelow(): AsyncIterable<unknown> {
  for (let chunk; (chunk = await later('chunk'));) yield upstreamChunk(chunk)
}

const shapes: Record<string, (listener: Listener) => Methods> = {
  'agent/created': told,
  'agent/chunk': told,
  'fs/observed': told,
  'tools/progress': told,
  'tools/result': told,
  'agent/pre-step': wrapping,
  'agent/request': wrapping,
  'agent/request-error': wrapping,
  'approval/request': wrapping,
  'tools/pre-execute': wrapping,
  'tools/execute': wrapping,
  'tools/post-execute': wrapping,
  'system-prompt/assemble': listener =>
    around((scene, [assembly, step], next) => listener(assembly, revive(scene, step), next)),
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
      let steered: unknown
      payload.agent = Object.create(payload.agent, { steer: { value: (said: unknown) => { steered = said } } })
      return (await listener(payload)) || steered
    },
  }),
}

/** Upstream's events that we do not have, made from those that we do. */
const derived: Record<string, (listener: Listener) => Registration> = {
  'agent/session-start': listener => listen('agent/created', listener),
  'agent/status': listener => listen('session/event', (session, { type }) => {
    const status = ({ 'turn/start': 'running', 'turn/end': 'idle' } as Record<string, string>)[type]
    return status && listener({ agent: agentOf(session), status })
  }),
}

export function listen(event: string, listener: Listener): Registration {
  if (Object.hasOwn(derived, event)) return derived[event](listener)
  const plain: Methods = { hear: (_, ...args) => listener(...args) }
  return register({ listener: event }, Object.hasOwn(shapes, event) ? shapes[event](listener) : plain)
}
