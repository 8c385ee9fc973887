// `ctx.web`. It connects only to the hosts that the plugin was granted.

import type { Context } from '../cordis.ts'
import { globals } from '../host.ts'
import { WebError } from '../packages/web.ts'
import { add, type Options } from './shared.ts'

const MOST_SOURCES = 8
const MOST_CHARACTERS = 100_000
const searchers = new Set<Options>()
const fetchers = new Set<Options>()

const available = (providers: Set<Options>) => providers.values().find(provider => provider.available())

/** dsh's own providers would spend the user's key, on a host that the plugin was not granted. */
async function search(request: Options, signal?: unknown): Promise<unknown> {
  const provider = available(searchers)
  if (!provider) throw new WebError('a plugin can search only with a provider of its own', 'WEB_PROVIDER_UNAVAILABLE')
  return provider.search(request, signal)
}

async function fetch(request: Options, signal?: unknown): Promise<unknown> {
  const provider = available(fetchers)
  if (provider) return provider.fetch(request, signal)
  const response = await globals.fetch(request.url, { signal })
  const text = await response.text()
  const kind = response.headers.get('content-type')?.includes('html') ? 'html' : 'text'
  const body = { kind, content: text.slice(0, MOST_CHARACTERS) }
  return { url: response.url, statusCode: response.status, body, truncated: text.length > MOST_CHARACTERS }
}

export function web(ctx: Context): object {
  return {
    search,
    fetch,
    registerSearchProvider(provider: Options) {
      const withdraw = add(ctx, { searcher: provider.id }, {
        search({ signal }, query) {
          if (!provider.available()) throw new Error(`\`${provider.id}\` is not available; is its key set?`)
          return provider.search({ query, maxResults: MOST_SOURCES }, signal)
        },
      })
      searchers.add(provider)
      return ctx.fiber.own(() => searchers.delete(provider) && withdraw())
    },
    registerFetchProvider(provider: Options) {
      ctx.logger.warn(`its fetch provider \`${provider.id}\` serves only itself; \`web_fetch\` does not use it`)
      fetchers.add(provider)
      return ctx.fiber.own(() => fetchers.delete(provider))
    },
  }
}
