// `@deepseek-ai/cordis`: the context that a plugin is given, and the plugins that it nests.

import type { Agent } from './agents.ts'
import { listen, type Listener } from './events.ts'
import { printer } from './globals.ts'
import { globals, later, now } from './host.ts'
import { isOfTheBrowser, lookup, provide, standIn, whyAbsent } from './services/index.ts'

export type Disposer = () => unknown

export interface Plugin {
  name?: string
  inject?: string[] | Record<string, any>
  permissions?: unknown
  Config?: any
  apply?: (ctx: Context, config: unknown) => unknown
}

/** Every context has these. */
const ALWAYS = ['logger', 'timer']

const services = new Map<string, unknown>()
const listeners = new Map<string, Listener[]>()
/** Nested plugins that wait for a service. Each gives a promise once it has started. */
let pending: (() => Promise<void> | undefined)[] = []

export function injected({ inject = [] }: Plugin): string[] {
  const names = Array.isArray(inject) ? inject : inject.required ?? Object.keys(inject)
  if (typeof inject === 'string') throw new TypeError(`\`inject\` must be a list: ['${inject}']`)
  return names.filter((name: string) => !ALWAYS.includes(name) && name !== 'optional')
}

/** `Config` is schemastery's, or any Standard Schema. */
export async function configured({ Config }: Plugin, config: unknown): Promise<unknown> {
  if (typeof Config === 'function') return Config(config)
  if (!Config?.['~standard']) return config
  const { value, issues } = await Config['~standard'].validate(config)
  if (issues) throw new TypeError(`${['config', ...issues[0].path ?? []].join('.')}: ${issues[0].message}`)
  return value
}

export class Fiber {
  #disposers = new Set<Disposer>()
  #nested: Promise<unknown>[] = []
  #leaveParent?: Disposer

  constructor(parent?: Fiber) {
    this.#leaveParent = parent?.own(() => this.dispose())
  }

  /** The returned disposer runs at most once. */
  own = (dispose: Disposer): Disposer => {
    const once = () => (this.#disposers.delete(once) ? dispose() : undefined)
    this.#disposers.add(once)
    return once
  }

  nest(starting: Promise<unknown>): void {
    this.#nested.push(starting)
  }

  async start(ctx: Context, plugin: any, config: unknown): Promise<void> {
    const isClass = typeof plugin === 'function' && /^class\b/.test(Function.prototype.toString.call(plugin))
    const result = await (isClass
      ? new plugin(ctx, config)[Service.init]?.()
      : typeof plugin === 'function' ? plugin(ctx, config) : plugin.apply(ctx, config))
    if (typeof result === 'function') this.own(result)
    await Promise.all(this.#nested)
  }

  /** Newest first. One that fails stops no other. */
  async dispose(): Promise<void> {
    const errors = []
    for (const dispose of [...this.#disposers].toReversed()) {
      try {
        await dispose()
      } catch (error) {
        errors.push(error)
      }
    }
    await this.#leaveParent?.()
    if (errors.length > 0) throw errors[0]
  }
}

/** The plugin's own. */
export const root = new Fiber()

/** A plugin that loads late, or again, must still get to equip and to guard the agents that are open. */
export function introduce(agent: Agent): void {
  for (const event of ['agent/created', 'agent/session-start']) {
    for (const listener of listeners.get(event) ?? []) void Promise.resolve({ agent }).then(listener)
  }
}

const isAnswer = (value: unknown) => value !== undefined && value !== null && value !== false

export class Context {
  logger = Object.assign(() => printer, printer)
  /** Each service is one object for this context, since plugins wrap its methods. */
  private readonly found = new Map<string, unknown>()

  /** `names` are the services that it has injected. */
  constructor(readonly fiber: Fiber, private readonly names: string[] | 'all', readonly agent?: Agent) {
    return new Proxy(this, {
      get(self, name, proxy) {
        if (name in self || typeof name === 'symbol' || name === 'then' || name === 'toJSON') {
          return Reflect.get(self, name, proxy)
        }
        if (names !== 'all' && !names.includes(name) && !services.has(name)) {
          throw new Error(`\`ctx.${name}\` is not injected; add '${name}' to the plugin's \`inject\``)
        }
        const service = proxy.get(name)
        if (service === undefined) throw new Error(whyAbsent(name))
        return service
      },
    })
  }

  get root(): Context {
    return new Context(root, 'all')
  }

  get timer(): this {
    return this
  }

  dispose(): Promise<void> {
    return this.fiber.dispose()
  }

  /** `undefined` for one that is missing, or that scripts cannot have. */
  get(name: string): any {
    if (services.has(name)) return services.get(name)
    if (isOfTheBrowser(name)) return this.names !== 'all' && this.names.includes(name) ? standIn() : undefined
    return lookup(name, this, this.found)
  }

  provide(name: string, service: object): Disposer {
    const { dispose } = provide(name, service)
    services.set(name, service)
    pending = pending.filter(start => !start())
    for (const listener of listeners.get('internal/service') ?? []) listener(name, service)
    return this.fiber.own(() => {
      services.delete(name)
      dispose()
    })
  }

  /** `run` gives a disposer, a promise of one, or several. */
  effect(run: () => any): Disposer {
    const result = run()
    const made = result?.[Symbol.iterator] ? [...result] : [result]
    return this.fiber.own(async () => {
      for (const dispose of made.toReversed()) await (dispose instanceof Promise ? await dispose : dispose)?.()
    })
  }

  plugin(plugin: Plugin, config: unknown = {}): { dispose: Disposer } & PromiseLike<void> {
    const fiber = new Fiber()
    const needed = injected(plugin)
    const start = (): Promise<void> | undefined => {
      if (!needed.every(name => this.get(name) !== undefined)) return undefined
      const ctx = new Context(fiber, this.names === 'all' ? 'all' : [...this.names, ...needed], this.agent)
      const starting = configured(plugin, config).then(checked => fiber.start(ctx, plugin, checked))
      this.fiber.nest(starting)
      return starting
    }
    // One that waits for a service holds up nobody who awaits it.
    const started = start() ?? Promise.resolve(void pending.push(start))
    const dispose = this.fiber.own(() => {
      pending = pending.filter(other => other !== start)
      return fiber.dispose()
    })
    // oxlint-disable-next-line no-thenable -- upstream's can be awaited
    return { dispose, then: (...reactions) => started.then(...reactions) }
  }

  inject(inject: string[], apply: (ctx: Context) => unknown): { dispose: Disposer } {
    return this.plugin({ inject, apply })
  }

  on(event: string, listener: Listener, options?: boolean | { prepend?: boolean }): Disposer {
    if (event === 'dispose') return this.fiber.own(listener)
    const dispose = listen(event, listener, this.agent)
    const others = listeners.get(event) ?? []
    const first = typeof options === 'object' ? options.prepend : options
    listeners.set(event, first ? [listener, ...others] : [...others, listener])
    return this.fiber.own(() => {
      const all = listeners.get(event)!
      listeners.set(event, all.toSpliced(all.indexOf(listener), 1))
      dispose()
    })
  }

  once(event: string, listener: Listener): Disposer {
    const dispose = this.on(event, (...args) => {
      dispose()
      return listener(...args)
    })
    return dispose
  }

  emit(name: string, ...args: unknown[]): void {
    for (const listener of listeners.get(name) ?? []) listener(...args)
    if (name === 'fs/observed') now('observed', (args[0] as { targetKey: string }).targetKey)
    if (crosses(args)) now('emit', { name, arguments: args })
  }

  async parallel(name: string, ...args: unknown[]): Promise<void> {
    const own = (listeners.get(name) ?? []).map(listener => listener(...args))
    await Promise.all([...own, crosses(args) && later('dispatch', ['parallel', { name, arguments: args }])])
  }

  async serial(name: string, ...args: unknown[]): Promise<unknown> {
    for (const listener of listeners.get(name) ?? []) {
      const answer = await listener(...args)
      if (isAnswer(answer)) return answer
    }
    if (crosses(args)) return (await later('dispatch', ['serial', { name, arguments: args }])) ?? undefined
  }

  bail(name: string, ...args: unknown[]): unknown {
    return (listeners.get(name) ?? []).values().map(listener => listener(...args)).find(isAnswer)
  }

  waterfall(name: string, ...args: any[]): unknown {
    const chain = [...listeners.get(name) ?? [], args.pop()]
    const next = (): unknown => chain.shift()(...args, next)
    return next()
  }

  setTimeout(run: () => void, millis: number): Disposer {
    const timer = globals.setTimeout(() => {
      dispose()
      run()
    }, millis)
    const dispose = this.fiber.own(() => globals.clearTimeout(timer))
    return dispose
  }

  setInterval(run: () => void, millis: number): Disposer {
    const timer = globals.setInterval(run, millis)
    return this.fiber.own(() => globals.clearInterval(timer))
  }

  /** With only a delay, it gives a promise. */
  timeout(run: (() => void) | number, millis = 0): Disposer | Promise<void> {
    if (typeof run === 'function') return this.setTimeout(run, millis)
    return new Promise(resolve => void this.setTimeout(resolve, run))
  }

  interval(run: () => void, millis: number): Disposer {
    return this.setInterval(run, millis)
  }

  debounce(run: Listener, millis: number): Listener & { dispose: Disposer } {
    let cancel: Disposer | undefined
    const debounced = (...args: unknown[]) => {
      cancel?.()
      cancel = this.setTimeout(() => run(...args), millis)
    }
    return Object.assign(debounced, { dispose: () => cancel?.() })
  }
}

/** Whether other plugins can be given these. */
function crosses(args: unknown[]): boolean {
  try {
    return Boolean(JSON.stringify(args))
  } catch {
    return false
  }
}

export class Service {
  static readonly init = Symbol('init')

  constructor(protected readonly ctx: Context, readonly name: string) {
    ctx.provide(name, this)
  }
}
