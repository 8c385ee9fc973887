// `ctx.llm`.

import { register } from '../callbacks.ts'
import { streaming } from '../chunks.ts'
import type { Context } from '../cordis.ts'
import { later, now } from '../host.ts'
import type { Options } from './shared.ts'

/** Upstream's adapters tell a model's window only when they are asked about that model. */
async function withWindows(provider: string, source: Options, listed: Promise<Options[]>): Promise<Options[]> {
  return Promise.all((await listed).map(async model => {
    if (model.contextWindow) return model
    const resolved = await source.resolveModel?.(provider, model.id)
    return { ...model, contextWindow: resolved?.context?.contextWindow }
  }))
}

/** The model list is read once. What has to be waited for replaces what is known at once. */
function adapter(provider: string, source: Options): () => void {
  const models = source.listModels?.(provider) ?? []
  const known = Array.isArray(models) ? models : []
  const offered = register({ adapter: { provider, models: known } }, streaming(options => source.stream(options)))
  let isWanted = true
  void withWindows(provider, source, models).then(late => isWanted && now('models', { provider, models: late }))
  return () => {
    isWanted = false
    offered.dispose()
  }
}

function ask({ prompt, messages = [prompt], ...rest }: Options): Promise<Options> {
  return later('ask', { ...rest, messages, signal: undefined })
}

async function* stream(options: Options): AsyncIterable<Options> {
  const { text, usage, reason } = await ask(options)
  yield { type: 'block-start', index: 0, blockType: 'text' }
  yield { type: 'text-delta', index: 0, text }
  yield { type: 'block-end', index: 0, block: { type: 'text', text } }
  if (usage) yield { type: 'usage', usage }
  yield { type: 'finish', reason }
}

const routeOf = (route: Options) => now('query', { route })

export function llm(ctx: Context): object {
  return {
    ask,
    stream,
    registerAdapter(providers: string[], source: Options) {
      const disposers = [providers].flat().map(provider => ctx.fiber.own(adapter(provider, source)))
      return () => disposers.forEach(dispose => dispose())
    },
    // It only puts a provider on upstream's page of settings.
    registerConfigurableProviders: () => () => {},
    listProviders: () => now('query', 'providers').map((id: string) => ({ id, name: id })),
    listModels: async (models: string) => now('query', { models }),
    resolveCallConfig: async (config: Options) => ({ ...routeOf(config).config, ...config }),
    resolveModelInfo: async (provider: string, id: string) =>
      ({ provider, id, name: id, context: { contextWindow: routeOf({ provider, model: id }).contextWindow } }),
  }
}
