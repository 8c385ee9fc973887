// Agents and sessions as a plugin sees them: handles that ask Rust for everything.

import { register, type Scene } from './callbacks.ts'
import { Context, Fiber, root } from './cordis.ts'
import { later, now } from './host.ts'

type Payload = Record<string, any>

/** What a plugin appended is stored inside an event of ours, and no reader needs to know its type. */
export function unwrapped(event: any): unknown {
  return event.type === 'plugin/event' ? { ...event, ...event.data, ignorable: true } : event
}

export class Session {
  #header?: Payload
  #events: unknown[] = []
  #isDetached = false

  constructor(readonly id: string) {}

  /** One that belongs to no agent and is stored nowhere. */
  static create(id: string): Session {
    const session = new Session(id)
    session.#header = { id, createdAt: Date.now() }
    session.#isDetached = true
    return session
  }

  /** From now on it has only what was read of it. */
  static detach(session: Session): void {
    session.#header ??= session.header
    session.#isDetached = true
  }

  get header(): Payload { return this.#header ??= now('agent', [this.id, 'header']) }
  get seq(): number { return this.events.length }

  /** Always the same array. Only the events that it lacks are fetched. */
  get events(): any[] {
    if (!this.#isDetached) {
      for (const event of now('agent', [this.id, { events: this.#events.length }])) this.#events.push(unwrapped(event))
    }
    return this.#events
  }

  messages(): unknown[] { return now('agent', [this.id, 'messages']) }
  deriveMessages(): unknown[] { return this.messages() }
  requestHeader(): unknown { return now('agent', [this.id, 'request']).header ?? undefined }
  requestContext(): unknown { return now('agent', [this.id, 'request']).context ?? undefined }

  append(type: string, data: unknown): Payload {
    const event = { type, data, time: Date.now(), ignorable: true }
    if (this.#isDetached) {
      this.#events.push({ ...event, seq: this.#events.length })
      return this.#events.at(-1) as Payload
    }
    if (type !== 'user/message') return { ...event, seq: now('agent', [this.id, { append: [type, data ?? null] }]) }
    addToNextStep(agentOf(this), data)
    return event
  }
}

/** A message in the inbox would cause a step of its own, and one logged at once could split a call from its result. */
function addToNextStep({ ctx }: Agent, message: unknown): void {
  let isAdded = false
  const dispose = ctx.on('agent/pre-step', async (_, next) => {
    if (isAdded) return void dispose()
    const decision = await next()
    isAdded = decision.kind === 'enter'
    if (!isAdded) return decision
    // Without its id it counts as new, and so cannot pass for the user's.
    return { ...decision, messages: [{ ...message as object, id: undefined }, ...decision.messages] }
  })
}

/** While a listener on `agent/turn-stopping` runs, what it steers is its answer. */
export const answering = new Map<Agent, unknown[]>()

export class Agent {
  readonly session: Session
  #ctx?: Context

  constructor(readonly id: string) {
    this.session = new Session(id)
  }

  static dispose(agent: Agent): unknown {
    return agent.#ctx?.dispose()
  }

  /** What is registered through it holds for this agent alone, and goes with it. */
  get ctx(): Context { return this.#ctx ??= new Context(new Fiber(root), 'all', this) }
  get status(): string { return now('agent', [this.id, 'status']) }
  get options(): unknown { return now('agent', [this.id, 'request']).options ?? {} }
  followup(message: unknown): void { now('agent', [this.id, { followup: message }]) }
  inject(message: unknown): void { now('agent', [this.id, { inject: message }]) }
  cancel(): void { now('agent', [this.id, 'cancel']) }
  whenIdle(): Promise<void> { return later('agent', [this.id, 'idle']) }
  close(): Promise<void> { return later('agent', [this.id, 'close']) }

  steer(message: unknown): void {
    const answers = answering.get(this)
    if (answers) answers.push(message)
    else now('agent', [this.id, { steer: message }])
  }
}

// One object to an agent, since plugins keep their state in a WeakMap by it.
const agents = new Map<string, Agent>()
/** The plugin's own listeners on `agent/disposed`. They are called before the handle is let go. */
export const farewells = new Set<(agent: Agent) => unknown>()
let isWatching = false

export function watchClosings(): void {
  if (isWatching) return
  isWatching = true
  register({ listener: 'agent/disposed' }, {
    async hear(_, closed) {
      if (farewells.size === 0 && !agents.has(closed.agent.id)) return
      const agent = agentOf(closed.agent)
      const heard = [...farewells].map(async farewell => farewell(agent))
      // The session may be opened again, and its new agent must get a new handle.
      agents.delete(agent.id)
      await Promise.allSettled([...heard, Agent.dispose(agent)])
      Session.detach(agent.session)
      await Promise.all(heard)
    },
  })
}

export function agentOf({ id }: { id: string }): Agent {
  watchClosings()
  const agent = agents.get(id) ?? new Agent(id)
  agents.set(id, agent)
  return agent
}

/** Far more than are ever under way at once. */
const MOST_CALLS = 128
// One object to a call, for the same reason. The newest is last.
const calls = new Map<string, Payload>()

function callOf(live: Payload): Payload {
  const key = `${live.agent.id} ${live.callId}`
  const call = calls.get(key) ?? {
    rootCallId: live.callId,
    deferContext: (message: unknown) => call.agent.inject(message),
    concludeTurn: () => void now('agent', [call.agent.id, 'conclude']),
  } as Payload
  calls.delete(key)
  calls.set(key, call)
  if (calls.size > MOST_CALLS) calls.delete(calls.keys().next().value!)
  return Object.assign(call, live)
}

/** An event's payload, with a handle in place of the agent's id, and the scene's signal. */
export function revive(scene: Scene, payload: any): any {
  const live = { ...payload, signal: scene.signal }
  if (payload.agent) live.agent = agentOf(payload.agent)
  return payload.agent && 'access' in payload ? callOf(live) : live
}
