// `util.inspect` and `util.format`: values as text, for people.

const CUSTOM = Symbol.for('nodejs.util.inspect.custom')
const MOST_ITEMS = 100
const ESCAPES: Record<string, string> = { '\n': '\\n', '\t': '\\t', '\r': '\\r', '\b': '\\b', '\f': '\\f', '\\': '\\\\' }

function quoted(text: string): string {
  const quote = ['\'', '"', '`'].find(it => !text.includes(it)) ?? '\''
  const escaped = text.replace(/[\\\p{Cc}]/gu, it => ESCAPES[it] ?? `\\x${it.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`)
  return quote + escaped.replaceAll(quote, `\\${quote}`) + quote
}

function primitive(value: unknown): string {
  if (typeof value === 'string') return quoted(value)
  if (typeof value === 'bigint') return `${value}n`
  return Object.is(value, -0) ? '-0' : String(value)
}

/** The whole text of an object that has no items, or nothing. */
function summaryOf(value: any): string | undefined {
  if (typeof value === 'function') {
    const isClass = /^class\b/.test(Function.prototype.toString.call(value))
    return isClass ? `[class ${value.name || '(anonymous)'}]` : `[${value.constructor?.name ?? 'Function'}${value.name ? `: ${value.name}` : ' (anonymous)'}]`
  }
  if (value instanceof Error) return `${Error.prototype.toString.call(value)}\n${value.stack ?? ''}`.trimEnd()
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'Invalid Date' : value.toISOString()
  if (value instanceof RegExp || value[Symbol.toStringTag] === 'URL') return String(value)
  if (!(value instanceof Uint8Array) || value.constructor.name !== 'Buffer') return undefined
  const more = value.length > 50 ? ` ... ${value.length - 50} more bytes` : ''
  return `<Buffer ${value.subarray(0, 50).toHex().replace(/..(?!$)/g, '$& ')}${more}>`
}

class Inspector {
  #above: unknown[] = []
  #circular = new Map<unknown, number>()

  constructor(private readonly depth: number, private readonly breakLength: number) {}

  show(value: any): string {
    if (value === null || (typeof value !== 'object' && typeof value !== 'function')) return primitive(value)
    const level = this.#above.length
    if (typeof value[CUSTOM] === 'function') {
      const custom = value[CUSTOM](this.depth - level, { depth: this.depth - level, stylize: String }, inspect)
      if (custom !== value) return typeof custom === 'string' ? custom : this.show(custom)
    }
    if (this.#above.includes(value)) {
      if (!this.#circular.has(value)) this.#circular.set(value, this.#circular.size + 1)
      return `[Circular *${this.#circular.get(value)}]`
    }
    const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView))
    const keys = Reflect.ownKeys(isList ? {} : value).filter(key => Object.prototype.propertyIsEnumerable.call(value, key))
    const summary = summaryOf(value)
    if (summary && keys.length === 0) return summary
    const name = Object.getPrototypeOf(value) === null ? '[Object: null prototype]' : value.constructor?.name ?? 'Object'
    const size = isList ? (value as any).length : value instanceof Map || value instanceof Set ? value.size : undefined
    if (level > this.depth && (size || keys.length > 0)) return name.startsWith('[') ? name : `[${name}]`
    this.#above.push(value)
    const items = [...size === undefined ? [] : this.#items(value, size), ...keys.map(key => this.#property(value, key))]
    this.#above.pop()
    const reference = this.#circular.has(value) ? `<ref *${this.#circular.get(value)}> ` : ''
    const label = summary ?? (name === 'Object' || name === 'Array' ? '' : size === undefined ? name : `${name}(${size})`)
    return this.#laidOut(`${reference}${label && `${label} `}${isList ? '[' : '{'}`, items, isList ? ']' : '}')
  }

  #items(collection: any, size: number): string[] {
    const shown = (item: any) => (collection instanceof Map ? `${this.show(item[0])} => ${this.show(item[1])}` : this.show(item))
    const items = Iterator.from(collection).take(MOST_ITEMS).map(shown).toArray()
    const more = size - items.length
    return more > 0 ? [...items, `... ${more} more item${more > 1 ? 's' : ''}`] : items
  }

  #property(holder: object, key: string | symbol): string {
    const { value, get, set } = Object.getOwnPropertyDescriptor(holder, key)!
    const name = typeof key === 'symbol' || /^[A-Za-z_]\w*$/.test(key) ? String(key) : quoted(key)
    return `${name}: ${get || set ? `[${[get && 'Getter', set && 'Setter'].filter(Boolean).join('/')}]` : this.show(value)}`
  }

  #laidOut(start: string, items: string[], end: string): string {
    if (items.length === 0) return start + end
    const width = items.join(', ').length + start.length + this.#above.length * 2 + 12
    if (width <= this.breakLength && !items.some(item => item.includes('\n'))) return `${start} ${items.join(', ')} ${end}`
    return `${start}\n  ${items.join(',\n').replaceAll('\n', '\n  ')}\n${end}`
  }
}

export function inspect(value: unknown, options?: any, olderDepth?: number | null): string {
  const { depth = 2, breakLength = 80 } = typeof options === 'object' && options ? options : { depth: olderDepth }
  return new Inspector(depth ?? Infinity, breakLength).show(value)
}
Object.assign(inspect, { custom: CUSTOM, defaultOptions: {} })

function converted(letter: string, value: any): string {
  const hasOwnText = typeof value?.toString === 'function' && !String(value.toString).includes('[native code]')
  if (letter === 'c') return ''
  if (letter === 'j') return String(JSON.stringify(value))
  if (letter === 'o' || letter === 'O') return inspect(value, { depth: letter === 'o' ? 4 : 2 })
  if (letter === 's') return typeof value === 'string' || hasOwnText ? String(value) : inspect(value, { depth: 0 })
  if (typeof value === 'bigint' && letter !== 'f') return primitive(value)
  if (typeof value === 'symbol') return 'NaN'
  return primitive(letter === 'd' ? Number(value) : letter === 'i' ? Number.parseInt(value) : Number.parseFloat(value))
}

export function format(...args: unknown[]): string {
  if (typeof args[0] === 'string' && args.length > 1) {
    const fill = (mark: string, letter: string) => (letter === '%' ? '%' : args.length > 1 ? converted(letter, args.splice(1, 1)[0]) : mark)
    args[0] = args[0].replace(/%([sdifjoOc%])/g, fill)
  }
  return args.map(arg => (typeof arg === 'string' ? arg : inspect(arg))).join(' ')
}
