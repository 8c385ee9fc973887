// `@deepseek-ai/schemastery`: the schema of a plugin's config, which checks it and fills in defaults.

type Options = Record<string, any>
type Check = (value: any, path: string, schema: Schema) => unknown

interface Schema extends Options {
  (value?: unknown): any
  type: string
  meta: Options
}

class ValidationError extends TypeError {}

function expect(holds: boolean, path: string, what: string): void {
  if (!holds) throw new ValidationError(`${path} must be ${what}`)
}

function within(size: number, path: string, { min = -Infinity, max = Infinity }: Options): void {
  expect(size >= min, path, `at least ${min}`)
  expect(size <= max, path, `at most ${max}`)
}

const isMap = (value: unknown) => typeof value === 'object' && !Array.isArray(value)

/** A default is copied, so that a plugin which changes its config does not change the schema. */
function copy(value: any): unknown {
  if (Array.isArray(value)) return value.map(copy)
  if (value?.constructor !== Object) return value
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, copy(part)]))
}

function resolve(given: unknown, schema: Schema, path: string): any {
  const { meta, type } = schema
  if (given == null && meta.required) throw new ValidationError(`${path} is required`)
  const value = given ?? copy(meta.default ?? (type === 'intersect' ? schema.list[0]?.meta.default : undefined))
  if (value == null && type !== 'lazy') return given
  try {
    return checks[type](value, path, schema)
  } catch (error) {
    if (!meta.loose) throw error
    return meta.default
  }
}

function members(value: any, path: string, schemas: [string, Schema][]): Options {
  const checked = schemas.map(([key, schema]) => [key, resolve(value[key], schema, `${path}.${key}`)])
  return { ...value, ...Object.fromEntries(checked.filter(([, part]) => part !== undefined)) }
}

/** A check that changes nothing. */
const only = (holds: (value: any, schema: Schema) => boolean, what: (schema: Schema) => string): Check =>
  (value, path, schema) => {
    if (!holds(value, schema)) expect(false, path, what(schema))
    return value
  }

function isInstance(value: any, { kind }: Schema): boolean {
  if (typeof kind === 'function') return value instanceof kind
  for (let link = Object.getPrototypeOf(value); link; link = Object.getPrototypeOf(link)) {
    if (link.constructor?.name === kind) return true
  }
  return false
}

const checks: Record<string, Check> = {
  any: value => value,
  never: only(() => false, () => 'left out'),
  const: only((value, it) => JSON.stringify(value) === JSON.stringify(it.value), it => JSON.stringify(it.value)),
  boolean: only(value => typeof value === 'boolean', () => 'true or false'),
  function: only(value => typeof value === 'function', () => 'a function'),
  is: only(isInstance, ({ kind }) => `a ${kind.name ?? kind}`),
  string(value, path, { meta }) {
    expect(typeof value === 'string', path, 'text')
    const pattern = meta.pattern && new RegExp(meta.pattern.source, meta.pattern.flags)
    expect(pattern?.test(value) ?? true, path, `text that matches ${pattern}`)
    within(value.length, `the length of ${path}`, meta)
    return value
  },
  number(value, path, { meta }) {
    expect(typeof value === 'number', path, 'a number')
    const steps = meta.step ? (value - (meta.min ?? 0)) / meta.step : 0
    expect(Math.abs(steps - Math.round(steps)) < 1e-9, path, `in steps of ${meta.step}`)
    within(value, path, meta)
    return value
  },
  bitset(value, path, { bits }) {
    if (typeof value === 'number') return value
    expect(Array.isArray(value), path, 'a number or a list of names')
    return value.reduce((all: number, name: string) => all | (bits[name] ?? 0), 0)
  },
  array(value, path, { meta, inner }) {
    expect(Array.isArray(value), path, 'a list')
    within(value.length, `the length of ${path}`, meta)
    return value.map((part: unknown, at: number) => resolve(part, inner, `${path}[${at}]`))
  },
  tuple(value, path, { list }) {
    expect(Array.isArray(value), path, 'a list')
    const checked = list.map((item: Schema, at: number) => resolve(value[at], item, `${path}[${at}]`))
    return [...checked, ...value.slice(list.length)]
  },
  dict(value, path, { inner, sKey }) {
    expect(isMap(value), path, 'a map')
    for (const key of Object.keys(value)) resolve(key, sKey, `the key ${path}.${key}`)
    return members(value, path, Object.keys(value).map(key => [key, inner]))
  },
  object(value, path, { dict }) {
    expect(isMap(value), path, 'a map')
    return members(value, path, Object.entries(dict))
  },
  union(value, path, { list }) {
    const objections = []
    for (const form of list) {
      try {
        return resolve(value, form, path)
      } catch (error) {
        objections.push((error as Error).message.replace(`${path} must be `, ''))
      }
    }
    throw new ValidationError(`${path} must be ${objections.join(' or ')}`)
  },
  intersect: (value, path, { list }) => list.reduce((all: unknown, part: Schema) => resolve(all, part, path), value),
  transform: (value, path, { inner, callback }) => callback(resolve(value, inner, path), {}),
  lazy: (value, path, { builder }) => resolve(value, builder(), path),
}

/** Each refinement gives a new schema. */
const methods: Options = Object.create(Function.prototype)

function z(parts: Options): Schema {
  const schema = (value?: unknown) => resolve(value, schema as Schema, 'config')
  return Object.assign(Object.setPrototypeOf(schema, methods), parts, { meta: { ...parts.meta } })
}

Object.assign(methods, {
  extra(this: Schema, key: string, value: unknown) { return z({ ...this, meta: { ...this.meta, [key]: value } }) },
  pattern(this: Schema, { source, flags }: RegExp) { return this.extra('pattern', { source, flags }) },
  role(this: Schema, role: string, extra?: unknown) { return this.extra('role', role).extra('extra', extra) },
  i18n(this: Schema) { return this },
  toJSON(this: Schema) { return { ...this } },
  set(this: Schema, key: string, member: Schema) {
    return Object.assign(this, { dict: { ...this.dict, [key]: member } })
  },
  push(this: Schema, item: Schema) { return Object.assign(this, { list: [...this.list, item] }) },
})
for (const key of ['default', 'min', 'max', 'step', 'description', 'comment', 'link']) {
  methods[key] = function (this: Schema, value: unknown) { return this.extra(key, value) }
}
for (const key of ['required', 'hidden', 'loose', 'disabled', 'collapse', 'deprecated', 'experimental']) {
  methods[key] = function (this: Schema, value = true) { return this.extra(key, value) }
}
Object.defineProperty(methods, '~standard', {
  get(this: Schema) {
    return { version: 1, vendor: 'schemastery', validate: (value: unknown) => validate(this, value) }
  },
})

function validate(schema: Schema, value: unknown): Options {
  try {
    return { value: schema(value) }
  } catch (error) {
    if (error instanceof ValidationError) return { issues: [{ message: error.message }] }
    throw error
  }
}

function from(source: any): Schema {
  if (source == null) return plain('any')()
  if (typeof source !== 'function') return makers.const(source).required()
  if (Object.getPrototypeOf(source) === methods) return source
  const isPrimitive = [String, Number, Boolean, Function].includes(source)
  return (isPrimitive ? plain(source.name.toLowerCase())() : makers.is(source)).required()
}

const plain = (type: string) => () => z({ type })
const listed = (type: string, meta?: Options) => (list: unknown[]) => z({ type, list: list.map(from), meta })

function dateOf(text: string): Date {
  if (Number.isNaN(Date.parse(text))) throw new ValidationError(`\`${text}\` is not a date`)
  return new Date(text)
}

/** An instance, or text that stands for one. */
function written(kind: unknown, read: (text: string) => unknown): Schema {
  return makers.union([makers.is(kind), makers.transform(makers.string(), read)])
}

const makers: Options = {
  ValidationError,
  from,
  any: plain('any'),
  never: plain('never'),
  string: plain('string'),
  number: plain('number'),
  boolean: plain('boolean'),
  function: plain('function'),
  natural: () => makers.number().step(1).min(0),
  percent: () => makers.number().step(0.01).min(0).max(1),
  date: () => written(Date, dateOf),
  regExp: (flags?: string) => written(RegExp, text => new RegExp(text, flags)),
  const: (value: unknown) => z({ type: 'const', value }),
  is: (kind: unknown) => z({ type: 'is', kind }),
  bitset: (bits: Options) => z({ type: 'bitset', bits, meta: { default: 0 } }),
  array: (inner: unknown) => z({ type: 'array', inner: from(inner), meta: { default: [] } }),
  dict: (inner: unknown, sKey = makers.string()) =>
    z({ type: 'dict', inner: from(inner), sKey, meta: { default: {} } }),
  object(given: Options) {
    const dict = Object.fromEntries(Object.entries(given).map(([key, member]) => [key, from(member)]))
    return z({ type: 'object', dict, meta: { default: {} } })
  },
  tuple: listed('tuple', { default: [] }),
  union: listed('union'),
  intersect: listed('intersect'),
  transform: (inner: unknown, callback: unknown) => z({ type: 'transform', inner: from(inner), callback }),
  lazy: (builder: () => Schema) => z({ type: 'lazy', builder }),
  resolve: (value: unknown, schema: Schema) => [schema(value)],
  extend(type: string, check: (value: unknown, schema: Schema, options: Options) => unknown[]) {
    checks[type] = (value, _, schema) => check(value, schema, {})[0]
  },
}

z.prototype = methods
export default Object.assign(z, makers)
