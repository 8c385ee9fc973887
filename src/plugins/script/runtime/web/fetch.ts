// `fetch`, with bodies that are read whole or as they come.

import type { AbortSignal } from '../globals.ts'
import { later, now } from '../host.ts'
import { ReadableStream } from './readable-stream.ts'
import { TextDecoder, bytesOf, joined, toUtf8 } from './text.ts'
import { URL } from './url.ts'

type Pairs = Record<string, string> | Iterable<[string, string]>

export class Headers {
  #values = new Map<string, string[]>()

  constructor(from: Pairs = {}) {
    for (const [name, value] of Symbol.iterator in from ? from : Object.entries(from)) this.append(name, value)
  }

  get(name: string): string | null { return this.#values.get(name.toLowerCase())?.join(', ') ?? null }
  getSetCookie(): string[] { return [...this.#values.get('set-cookie') ?? []] }
  has(name: string): boolean { return this.#values.has(name.toLowerCase()) }
  set(name: string, value: string): void { this.#values.set(name.toLowerCase(), [String(value).trim()]) }
  delete(name: string): void { this.#values.delete(name.toLowerCase()) }

  append(name: string, value: string): void {
    this.#values.set(name.toLowerCase(), [...this.#values.get(name.toLowerCase()) ?? [], String(value).trim()])
  }

  forEach(visit: (value: string, name: string, all: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this)
  }

  *entries(): Generator<[string, string]> {
    for (const name of [...this.#values.keys()].toSorted()) {
      for (const value of name === 'set-cookie' ? this.getSetCookie() : [this.get(name)!]) yield [name, value]
    }
  }

  keys(): Iterator<string> { return this.entries().map(pair => pair[0]) }
  values(): Iterator<string> { return this.entries().map(pair => pair[1]) }
  [Symbol.iterator](): Generator<[string, string]> { return this.entries() }
}

function streamOf(content: any, headers: Headers): ReadableStream | null {
  if (content === undefined || content === null || content instanceof ReadableStream) return content ?? null
  const isBinary = ArrayBuffer.isView(content) || content instanceof ArrayBuffer
  if (!isBinary && !headers.has('content-type')) {
    const isForm = content[Symbol.toStringTag] === 'URLSearchParams'
    headers.set('content-type', `${isForm ? 'application/x-www-form-urlencoded' : 'text/plain'};charset=UTF-8`)
  }
  const bytes = isBinary ? bytesOf(content).slice() : toUtf8(String(content))
  return new ReadableStream({
    start(controller) {
      controller.enqueue(bytes)
      controller.close()
    },
  })
}

class Message {
  headers: Headers
  body: ReadableStream | null
  bodyUsed = false

  constructor(content: unknown, headers: Pairs | undefined) {
    this.headers = new Headers(headers)
    this.body = streamOf(content, this.headers)
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    if (this.bodyUsed) throw new TypeError('Body is unusable: Body has already been read')
    this.bodyUsed = this.body !== null
    return joined(await Array.fromAsync(this.body ?? []))
  }

  async arrayBuffer(): Promise<ArrayBuffer> { return (await this.bytes()).buffer }
  async text(): Promise<string> { return new TextDecoder().decode(await this.bytes()) }
  async json(): Promise<unknown> { return JSON.parse(await this.text()) }

  /** Leaves this one a body of its own, and gives another with the same bytes. */
  protected forkBody(): ReadableStream | null {
    const body = this.body
    if (!body) return null
    let all: Promise<Uint8Array[]> | undefined
    const branch = () => new ReadableStream({
      async pull(controller) {
        controller.enqueue(joined(await (all ??= Array.fromAsync(body))))
        controller.close()
      },
    })
    this.body = branch()
    return branch()
  }
}

interface Init {
  method?: string
  headers?: Pairs
  body?: unknown
  signal?: AbortSignal | null
  redirect?: string
}

export class Request extends Message {
  url: string
  method: string
  signal?: AbortSignal | null
  redirect: string

  constructor(target: unknown, init: Init = {}) {
    const earlier = target instanceof Request ? target : undefined
    super(init.body ?? earlier?.body, init.headers ?? earlier?.headers)
    this.url = earlier?.url ?? String(target)
    this.method = (init.method ?? earlier?.method ?? 'GET').toUpperCase()
    this.signal = init.signal ?? earlier?.signal
    this.redirect = init.redirect ?? earlier?.redirect ?? 'follow'
  }

  clone(): Request { return new Request(this, { method: this.method, body: this.forkBody() }) }
}

export class Response extends Message {
  status: number
  statusText: string
  url = ''
  redirected = false

  static json(value: unknown, init: { headers?: Pairs } = {}): Response {
    const headers = new Headers(init.headers)
    if (!headers.has('content-type')) headers.set('content-type', 'application/json')
    return new Response(JSON.stringify(value), { ...init, headers })
  }

  constructor(content?: unknown, init: { status?: number, statusText?: string, headers?: Pairs } = {}) {
    super(content, init.headers)
    this.status = init.status ?? 200
    this.statusText = init.statusText ?? ''
  }

  get ok(): boolean { return this.status >= 200 && this.status < 300 }

  clone(): Response {
    return Object.assign(new Response(this.forkBody(), this), { url: this.url, redirected: this.redirected })
  }
}

const hangUp = (id: number): void => now('hangUp', id)
const unread = new FinalizationRegistry(hangUp)
let fetches = 0

export async function fetch(target: unknown, init?: Init): Promise<Response> {
  const request = new Request(target, init)
  const { url, method, signal, redirect } = request
  signal?.throwIfAborted()
  const id = ++fetches
  const abort = () => hangUp(id)
  const end = () => {
    signal?.removeEventListener('abort', abort)
    hangUp(id)
  }
  const fail = (error: unknown): never => {
    end()
    throw signal?.aborted ? signal.reason : error
  }
  const body = request.body ? (await request.bytes()).toBase64() : undefined
  signal?.throwIfAborted()
  signal?.addEventListener('abort', abort)
  const sent = { id, url, method, headers: [...request.headers], body, followsRedirects: redirect === 'follow' }
  const head = await later('fetch', sent).catch(fail)
  const content = new ReadableStream({
    async pull(controller) {
      const chunk = await later('body', id).catch(fail)
      if (chunk !== null) return controller.enqueue(Uint8Array.fromBase64(chunk))
      end()
      controller.close()
    },
    cancel: end,
  })
  unread.register(content, id)
  const response = Object.assign(new Response(content, head), { url: head.url, redirected: head.url !== new URL(url).href })
  const isRedirect = head.status >= 300 && head.status < 400 && response.headers.has('location')
  if (isRedirect && redirect === 'error') fail(new TypeError('fetch failed: unexpected redirect'))
  return response
}
