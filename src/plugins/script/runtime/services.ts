// The services of dsh as a plugin injects them, and those that it provides.

import { agentOf, revive } from './agents.ts'
import { register, type Methods, type Registration } from './callbacks.ts'
import { listen, type Listener } from './events.ts'
import { later, namespace, now } from './host.ts'
import { streaming } from './llm.ts'

type Options = Record<string, any>
/** Ties a disposer to the context that asked, and returns it. */
export type Own = (dispose: () => unknown) => () => unknown

function tool({ name, description = '', parameters, output, ...definition }: Options): Registration {
  if (typeof definition.execute !== 'function') throw new TypeError(`tool \`${name}\` has no \`execute\``)
  const spec = {
    name,
    description,
    parameters: parameters ?? { type: 'object', properties: {} },
    returns: output?.schema,
    timeoutMs: definition.timeoutMs,
    concurrent: alwaysSafe(definition.isConcurrencySafe),
    listed: definition.listed === true,
  }
  return register({ tool: spec }, {
    async execute(scene, call) {
      const value = (await definition.execute(call.arguments, revive(scene, call))) ?? null
      const blocks = output?.render?.(call.arguments, value)
      const plain = () => (typeof value === 'string' ? value : JSON.stringify(value))
      return { value, text: blocks?.map((block: Options) => block.text ?? '').join('\n') ?? plain() }
    },
  })
}

/** We decide for a tool, and not for each call. */
function alwaysSafe(isSafe?: (args: object) => boolean): boolean {
  try {
    return isSafe?.({}) === true
  } catch {
    return false
  }
}

function command({ name, description = '', input, keys = [], handler }: Options): Registration {
  return register({ command: { name, description, hint: input?.hint ?? '', keys: [keys].flat() } }, {
    async handle(scene, invocation) {
      const choose = async (title: string, options: string[], text?: string) =>
        options[await later('choose', { title, options, text })]
      const ending = await handler({ ...revive(scene, invocation), choose })
      return ending?.kind ? ending : { kind: 'success', text: ending }
    },
  })
}

const text = (make: Listener): Methods => ({ text: async (scene, step) => (await make(revive(scene, step))) ?? '' })

function view(own: Own, { id, dispose }: Registration, content: unknown) {
  const span = (part: unknown) => (typeof part === 'object' ? part : { text: String(part) })
  const rows = (row: unknown) => (typeof row === 'string' ? row.split('\n') : [row])
  const set = (shown: unknown) => {
    now('show', { rows: [id, [shown ?? []].flat().flatMap(rows).map(row => [row].flat().map(span))] })
  }
  set(content)
  return { set, dispose: own(dispose) }
}

/** The model list is read once. One that has to be waited for replaces the empty one when it comes. */
function adapter(provider: string, source: Options): () => void {
  const offer = (models: unknown) =>
    register({ adapter: { provider, models } }, streaming(options => source.stream(options)))
  const models = source.listModels?.(provider) ?? []
  let offered: Registration | undefined = offer(Array.isArray(models) ? models : [])
  models.then?.((late: unknown) => {
    offered?.dispose()
    offered &&= offer(late)
  })
  return () => {
    offered?.dispose()
    offered = undefined
  }
}

function ask({ prompt, messages = [prompt], ...rest }: Options): Promise<Options> {
  return later('ask', { ...rest, messages })
}

const agents = () => now('agents').map(agentOf)

export const builtIn: Record<string, (own: Own) => object> = {
  tools: own => ({
    register: (definition: Options) => own(tool(definition).dispose),
    guard: (guard: Listener) => own(listen('tools/guard', guard).dispose),
    schemas: () => now('tools'),
  }),
  commands: own => ({ register: (definition: Options) => own(command(definition).dispose) }),
  systemPrompt: own => ({
    section: (section: Options) => own(register({ section }, text(section.text)).dispose),
    variable: (name: string, value: Listener) => own(register({ variable: name }, text(value)).dispose),
  }),
  display: own => ({
    status(name: string, content?: unknown) {
      const item = view(own, register({ status: name }), undefined)
      const set = (row: unknown) => item.set(row ? [row] : [])
      set(content)
      return { ...item, set }
    },
    pane({ name, title = name, content, onKey }: Options) {
      const pane = register({ pane: { name, title, keys: Boolean(onKey) } }, {
        hear: async (scene, key, context) => void await onKey(key, revive(scene, context)),
      })
      return { ...view(own, pane, content), open: () => void now('show', { open: name }) }
    },
    say: (say: string) => void now('show', { say }),
  }),
  shell: () => ({
    resolve: (request: Options) => request,
    run: (request: unknown) =>
      later('shell', typeof request === 'string' || Array.isArray(request) ? { command: request } : request),
  }),
  fs: () => ({
    resolve: async (path: string) => path,
    readText: (path: string) => later('fs', { read: path }),
    writeText: (path: string, content: string) => later('fs', { write: [path, content] }),
    listDir: (path: string) => later('fs', { list: path }),
    glob: (pattern: string, options?: Options) => later('fs', { glob: { ...options, pattern } }),
    grep: (pattern: string, options?: Options) => later('fs', { grep: { ...options, pattern } }),
  }),
  llm: own => ({
    ask,
    async *stream(options: Options) {
      const answer = await ask(options)
      yield { type: 'text-delta', index: 0, text: answer.text }
      if (answer.usage) yield { type: 'usage', usage: answer.usage }
      yield { type: 'finish', reason: answer.reason }
    },
    registerAdapter(providers: string[], source: Options) {
      const disposers = [providers].flat().map(provider => own(adapter(provider, source)))
      return () => disposers.forEach(dispose => dispose())
    },
  }),
  agents: () => ({
    list: agents,
    get: (id: string) => agents().find((agent: Options) => agent.id === id),
    create: async () => agentOf(await later('open')),
  }),
  sessions: () => ({
    list: () => agents().map((agent: Options) => agent.session),
    get: (id: string) => agents().find((agent: Options) => agent.id === id)?.session,
  }),
}

let callsOut = 0

/** Reads a member of another plugin's service, or calls it. It gives a promise only if that does. */
function callOut(service: string, member: string, args?: unknown[]): unknown {
  const begun = now('service', [++callsOut, service, member, args])
  if (begun === 'method') return (...given: unknown[]) => callOut(service, member, given)
  return begun === 'promised' ? later('settle', callsOut) : begun.returned.value
}

/** One of ours, another plugin's, or `undefined`. */
export function lookup(name: string, own: Own): unknown {
  const provider = now('lookup', name)
  if (provider === null) return undefined
  if (provider === 'dsh') {
    if (Object.hasOwn(builtIn, name)) return namespace(`ctx.${name}`, builtIn[name](own))
    throw new Error(`service \`${name}\` is closed to scripts; they have: ${Object.keys(builtIn).join(', ')}`)
  }
  return new Proxy({}, {
    get: (_, member) => (typeof member === 'symbol' || member === 'then' ? undefined : callOut(name, member)),
  })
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
