// `URL` and `URLSearchParams`. Rust does the parsing and the encoding.

import { now } from '../host.ts'

type Pair = [string, string]
type Parts = Record<string, string>

const text = (value: unknown) => `${value}`.toWellFormed()
const parseQuery = (query: string): Pair[] => now('url', { parseQuery: query.replace(/^\?/, '') })
const parse = (input: unknown, base: unknown): Parts | null =>
  now('url', { parse: [text(input), base === undefined ? null : text(base)] })

/** Ties parameters to the URL that they belong to. */
let bind: (params: URLSearchParams, search: string, onChange: (query: string) => void) => void

export class URLSearchParams {
  #pairs: Pair[]
  #onChange?: (query: string) => void

  static {
    bind = (params, search, onChange) => {
      params.#pairs = parseQuery(search)
      params.#onChange = onChange
    }
  }

  constructor(from: any = '') {
    if (typeof from !== 'object' || from === null) {
      this.#pairs = parseQuery(text(from))
      return
    }
    const pairs: unknown[][] = Symbol.iterator in from ? Array.from(from, (pair: any) => [...pair]) : Object.entries(from)
    if (pairs.some(pair => pair.length !== 2)) {
      const error = new TypeError('Each query pair must be an iterable [name, value] tuple')
      throw Object.assign(error, { code: 'ERR_INVALID_TUPLE' })
    }
    this.#pairs = pairs.map(([name, value]) => [text(name), text(value)])
  }

  #replace(pairs: Pair[]): void {
    this.#pairs = pairs
    this.#onChange?.(this.toString())
  }

  #isMatch([name, value]: Pair, wanted: unknown, wantedValue?: unknown): boolean {
    return name === text(wanted) && (wantedValue === undefined || value === text(wantedValue))
  }

  get size(): number { return this.#pairs.length }
  get(name: unknown): string | null { return this.getAll(name)[0] ?? null }
  getAll(name: unknown): string[] { return this.#pairs.filter(pair => this.#isMatch(pair, name)).map(pair => pair[1]) }
  has(name: unknown, value?: unknown): boolean { return this.#pairs.some(pair => this.#isMatch(pair, name, value)) }
  append(name: unknown, value: unknown): void { this.#replace([...this.#pairs, [text(name), text(value)]]) }
  delete(name: unknown, value?: unknown): void { this.#replace(this.#pairs.filter(pair => !this.#isMatch(pair, name, value))) }
  sort(): void { this.#replace(this.#pairs.toSorted(([a], [b]) => (a < b ? -1 : Number(a > b)))) }

  set(name: unknown, value: unknown): void {
    const first = this.#pairs.findIndex(pair => this.#isMatch(pair, name))
    const others = this.#pairs.filter(pair => !this.#isMatch(pair, name))
    this.#replace(others.toSpliced(first < 0 ? others.length : first, 0, [text(name), text(value)]))
  }

  forEach(visit: (value: string, name: string, all: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this)
  }

  *entries(): Generator<Pair> {
    for (let at = 0; at < this.#pairs.length; at++) yield [...this.#pairs[at]]
  }

  keys(): Iterator<string> { return this.entries().map(pair => pair[0]) }
  values(): Iterator<string> { return this.entries().map(pair => pair[1]) }
  [Symbol.iterator](): Generator<Pair> { return this.entries() }
  get [Symbol.toStringTag](): string { return 'URLSearchParams' }
  toString(): string { return now('url', { writeQuery: this.#pairs }) }
}

export class URL {
  declare protocol: string
  declare host: string
  declare hostname: string
  declare pathname: string
  declare search: string
  #parts: Parts
  #params?: URLSearchParams

  static {
    for (const name of ['protocol', 'username', 'password', 'host', 'hostname', 'port', 'pathname', 'search', 'hash']) {
      Object.defineProperty(this.prototype, name, {
        get(this: URL) { return this.#parts[name] },
        set(this: URL, value: unknown) {
          this.#change(name, text(value))
          if (name === 'search') this.#bindParams()
        },
        enumerable: true,
        configurable: true,
      })
    }
  }

  static canParse(input: unknown, base?: unknown): boolean { return parse(input, base) !== null }
  static parse(input: unknown, base?: unknown): URL | null { return URL.canParse(input, base) ? new URL(input, base) : null }

  constructor(input: unknown, base?: unknown) {
    const parts = parse(input, base)
    if (!parts) throw Object.assign(new TypeError('Invalid URL'), { code: 'ERR_INVALID_URL', input: text(input) })
    this.#parts = parts
  }

  /** A value that does not fit changes nothing. */
  #change(name: string, value: string): void {
    this.#parts = now('url', { set: [this.href, name, value] }) ?? this.#parts
  }

  #bindParams(): void {
    if (this.#params) bind(this.#params, this.search, query => this.#change('search', query))
  }

  get href(): string { return this.#parts.href }

  set href(input: unknown) {
    this.#parts = new URL(input).#parts
    this.#bindParams()
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams()
      this.#bindParams()
    }
    return this.#params
  }

  get origin(): string { return this.#parts.origin }
  get [Symbol.toStringTag](): string { return 'URL' }
  toString(): string { return this.href }
  toJSON(): string { return this.href }
}
