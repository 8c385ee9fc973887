// `fetch`, with bodies that are read whole or as they come.

import type { AbortSignal } from './globals.ts'
import { globals, later, now } from './host.ts'

type Pairs = Record<string, string> | Iterable<[string, string]>

class Headers {
  #values = new Map<string, string>()

  constructor(from: Pairs = {}) {
    for (const [name, value] of Symbol.iterator in from ? from : Object.entries(from)) this.append(name, value)
  }

  get(name: string): string | null { return this.#values.get(name.toLowerCase()) ?? null }
  has(name: string): boolean { return this.get(name) !== null }
  set(name: string, value: string): void { this.#values.set(name.toLowerCase(), String(value)) }
  append(name: string, value: string): void { this.set(name, this.has(name) ? `${this.get(name)}, ${value}` : value) }
  [Symbol.iterator](): Iterator<[string, string]> { return this.#values.entries() }
}

const hangUp = (id: number): void => now('hangUp', id)
const unread = new FinalizationRegistry(hangUp)
let fetches = 0

class Body {
  constructor(private readonly id: number) {
    unread.register(this, id)
  }

  async read(): Promise<{ done: boolean, value?: Uint8Array }> {
    const chunk = await later('body', [this.id, 'chunk'])
    if (chunk === null) await this.cancel()
    return chunk === null ? { done: true } : { done: false, value: Uint8Array.fromBase64(chunk) }
  }

  text(): Promise<string> { return later('body', [this.id, 'text']).finally(() => this.cancel()) }
  async cancel(): Promise<void> { hangUp(this.id) }
  getReader(): this { return this }
  releaseLock(): void {}

  async *[Symbol.asyncIterator](): AsyncIterator<Uint8Array> {
    try {
      for (let part; !(part = await this.read()).done;) yield part.value!
    } finally {
      await this.cancel()
    }
  }
}

interface Init {
  method?: string
  headers?: Pairs
  body?: unknown
  signal?: AbortSignal
}

async function fetch(url: unknown, { method = 'GET', headers, body, signal }: Init = {}) {
  signal?.throwIfAborted()
  const id = ++fetches
  signal?.addEventListener('abort', () => hangUp(id))
  const bytes = body == null || body instanceof Uint8Array ? body : new globals.TextEncoder().encode(String(body))
  const request = { id, url: String(url), method: method.toUpperCase(), headers: [...new Headers(headers)] }
  const head = await later('fetch', { ...request, body: bytes?.toBase64() }).catch(error => {
    hangUp(id)
    throw signal?.aborted ? signal.reason : error
  })
  const content = new Body(id)
  return {
    ...head,
    ok: head.status >= 200 && head.status < 300,
    headers: new Headers(head.headers),
    body: content,
    text: () => content.text(),
    json: async () => JSON.parse((await content.text()).replace(/^\uFEFF/, '')),
  }
}

Object.assign(globals, { fetch, Headers })
