// The services of dsh as a plugin injects them, and those that it provides.

import { agentOf, revive, type Agent } from '../agents.ts'
import { register, type Registration } from '../callbacks.ts'
import type { Context } from '../cordis.ts'
import { later, load, now } from '../host.ts'
import type { Options } from './shared.ts'

const agents = (): Agent[] => now('agents').map(agentOf)
const agent = (id: string) => agents().find(it => it.id === id)
const sandboxOf = (session?: Options) => now('query', { sandbox: session?.id ?? null }) ?? undefined

type Services = Record<string, (ctx: Context) => object>

/** A file is loaded when a plugin first uses one of its services. */
function inFile(file: string, ...names: string[]): Services {
  return Object.fromEntries(names.map(name => [name, (ctx: Context) => load(`services/${file}.ts`)[name](ctx)]))
}

/** A row of dsh provides each, under the same name. */
const ofRows: Services = {
  ...inFile('tools', 'tools'),
  ...inFile('display', 'commands', 'display'),
  ...inFile('prompt', 'systemPrompt'),
  ...inFile('fs', 'fs'),
  ...inFile('subprocess', 'shell', 'subprocess'),
  ...inFile('llm', 'llm'),
  ...inFile('skills', 'skills'),
  ...inFile('subagents', 'subagents'),
  ...inFile('web', 'web'),
  ...inFile('settings', 'settings', 'credentials'),
  agents: () => ({ list: agents, get: agent, create: async () => agentOf(await later('open')) }),
  sessions: () => ({ list: () => agents().map(it => it.session), get: (id: string) => agent(id)?.session }),
  approval: () => ({
    request: (request: Options) => {
      const approval = { tool: request.toolName, reason: request.reason ?? 'may this go ahead?' }
      return later('question', [request.agent?.id, { approval }])
    },
  }),
  sandboxPolicy: () => ({
    get defaultMode() { return sandboxOf()?.mode },
    resolve: (request?: Options) => sandboxOf(request?.session),
  }),
  agentDefaultModel: () => ({ currentSelection: () => now('query', 'defaultModel') }),
}

function questionOf({ question, detail, multiSelect = false, ...rest }: Options): Options {
  return { ...rest, question: detail ? `${question}\n\n${detail}` : question, multi_select: multiSelect }
}

/** These need no row. */
const ofTheRuntime: Services = {
  ...inFile('storage', 'storage', 'storageDomain'),
  launchEnvironment: () => load('packages/launch-environment.ts').launchEnvironmentOf(),
  userQuestions: () => ({
    ask: (request: Options) => later('question', [request.agent?.id, { questions: request.questions.map(questionOf) }]),
  }),
}

/** Upstream has these for its web page, or for checking itself. */
const OF_THE_BROWSER = [
  'webServer', 'httpServer', 'webRuntime', 'typert', 'clientModules', 'sessionProjections', 'invariants',
]

export const OFFERED = [...Object.keys(ofRows), ...Object.keys(ofTheRuntime), ...OF_THE_BROWSER, 'logger', 'timer']

export const isOfTheBrowser = (name: string): boolean => OF_THE_BROWSER.includes(name)
export const needsNoRow = (name: string): boolean => isOfTheBrowser(name) || Object.hasOwn(ofTheRuntime, name)

/** For a plugin that insists on such a service. What it registers is never called. */
export function standIn(): object {
  return { register: () => () => {}, trustedHosts: [] }
}

export function whyAbsent(name: string): string {
  return `scripts have no service \`${name}\`; they have: ${Object.keys({ ...ofRows, ...ofTheRuntime }).join(', ')}`
}

let callsOut = 0

/** Reads a member of another plugin's service, or calls it. It gives a promise only if that does. */
function callOut(service: string, member: string, args?: unknown[]): unknown {
  const begun = now('service', [++callsOut, service, member, args])
  if (begun === 'method') return (...given: unknown[]) => callOut(service, member, given)
  return begun === 'promised' ? later('settle', callsOut) : begun.returned.value
}

/** One of ours, another plugin's, or `undefined`. `made` has those of ours that the context has used. */
export function lookup(name: string, ctx: Context, made: Map<string, unknown>): unknown {
  if (made.has(name)) return made.get(name)
  const provider = now('lookup', name)
  if (provider === 'script') {
    return new Proxy({}, {
      get: (_, member) => (typeof member === 'symbol' || member === 'then' ? undefined : callOut(name, member)),
    })
  }
  const services = provider === 'dsh' ? ofRows : ofTheRuntime
  if (Object.hasOwn(services, name)) made.set(name, services[name](ctx))
  return made.get(name)
}

function loop(source: Options): Registration {
  return register({ loop: null }, {
    run: async (scene, turn) => void await source.run({
      ...revive(scene, turn),
      step: (options: Options = {}) => later('turn', { step: options }),
      owed: () => later('turn', 'owed'),
    }),
  })
}

export function provide(name: string, service: Options): Registration {
  if (name === 'agentLoop') return loop(service)
  return register({ service: name }, {
    call(scene, member: string, args: unknown[] | null) {
      const value = args ? service[member](...args) : service[member]
      if (!args && typeof value === 'function') return 'method'
      if (!(value instanceof Promise)) return { returned: { value } }
      // Its rejection is the caller's to handle.
      value.catch(() => {})
      scene.kept = value
      return 'promised'
    },
    settle(scene) {
      const promise = scene.kept
      // So that one which can never settle is garbage.
      scene.kept = undefined
      return promise
    },
  })
}
