// Agents and sessions as a plugin sees them: handles that ask Rust for everything.

import type { Scene } from './callbacks.ts'
import { later, now } from './host.ts'

/** What a plugin appended is stored inside an event of ours. */
export function unwrapped(event: any): unknown {
  return event.type === 'plugin/event' ? { ...event, ...event.data } : event
}

export class Session {
  constructor(readonly id: string) {}

  get header(): { cwd: string } { return now('agent', [this.id, 'header']) }
  messages(): unknown[] { return now('agent', [this.id, 'messages']) }
  append(type: string, data: unknown): void { now('agent', [this.id, { append: [type, data ?? null] }]) }
  async events(): Promise<unknown[]> { return (await later('agent', [this.id, 'events'])).map(unwrapped) }
}

export class Agent {
  readonly session: Session

  constructor(readonly id: string) {
    this.session = new Session(id)
  }

  get status(): string { return now('agent', [this.id, 'status']) }
  followup(message: unknown): void { now('agent', [this.id, { followup: message }]) }
  steer(message: unknown): void { now('agent', [this.id, { steer: message }]) }
  inject(message: unknown): void { now('agent', [this.id, { inject: message }]) }
  cancel(): void { now('agent', [this.id, 'cancel']) }
  whenIdle(): Promise<void> { return later('agent', [this.id, 'idle']) }
  close(): Promise<void> { return later('agent', [this.id, 'close']) }
}

// One object to an agent, since plugins keep their state in a WeakMap by it.
const agents = new Map<string, Agent>()

export function agentOf({ id }: { id: string }): Agent {
  const agent = agents.get(id) ?? new Agent(id)
  agents.set(id, agent)
  return agent
}

/** An event's payload, with a handle in place of the agent's id, and the scene's signal. */
export function revive(scene: Scene, payload: any): any {
  const live = { ...payload, signal: scene.signal }
  if (payload.agent) live.agent = agentOf(payload.agent)
  if (payload.agent && 'access' in payload) live.deferContext = (message: unknown) => live.agent.inject(message)
  return live
}
