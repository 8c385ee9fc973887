// `@deepseek-ai/schemastery`: the schema of a plugin's config, which checks it and fills in defaults.

type Check = (value: any, path: string, meta: Meta) => unknown

interface Meta {
  default?: unknown
  required?: boolean
  min?: number
  max?: number
  step?: number
  pattern?: RegExp
}

interface Schema {
  (value?: unknown, path?: string): any
  meta: Meta
  [refinement: string]: any
}

const REFINEMENTS = ['default', 'min', 'max', 'step', 'pattern']
/** They matter only to forms. */
const NOTES = ['description', 'role', 'comment', 'link', 'hidden', 'disabled', 'collapse', 'deprecated', 'experimental']

function make(check: Check, meta: Meta = {}): Schema {
  const schema = ((value, path = 'config') => {
    if (value == null && meta.required) throw new TypeError(`${path} is required`)
    const given = value ?? meta.default
    return given == null ? value : check(given, path, meta)
  }) as Schema
  schema.meta = meta
  schema.required = (required = true) => make(check, { ...meta, required })
  for (const key of REFINEMENTS) schema[key] = (value: unknown) => make(check, { ...meta, [key]: value })
  for (const key of NOTES) schema[key] = () => schema
  return schema
}

function expect(holds: boolean, path: string, what: string): void {
  if (!holds) throw new TypeError(`${path} must be ${what}`)
}

function within(size: number, path: string, { min = -Infinity, max = Infinity }: Meta): void {
  expect(size >= min, path, `at least ${min}`)
  expect(size <= max, path, `at most ${max}`)
}

function from(source: any): Schema {
  const simple = new Map<unknown, () => Schema>([[String, z.string], [Number, z.number], [Boolean, z.boolean]])
  if (simple.has(source)) return simple.get(source)!().required()
  return source == null ? z.any() : typeof source === 'function' ? source : z.const(source).required()
}

const isMap = (value: unknown) => typeof value === 'object' && !Array.isArray(value)

function mapOf(keysOf: (value: object) => string[], schemaOf: (key: string) => unknown): Schema {
  return make((value, path) => {
    expect(isMap(value), path, 'a map')
    const checked = keysOf(value).map(key => [key, from(schemaOf(key))(value[key], `${path}.${key}`)])
    return { ...value, ...Object.fromEntries(checked.filter(([, part]) => part !== undefined)) }
  }, { default: {} })
}

const z = {
  from,
  any: () => make(value => value),
  const: (only: unknown) => make((value, path) => {
    expect(value === only, path, JSON.stringify(only))
    return value
  }),
  boolean: () => make((value, path) => {
    expect(typeof value === 'boolean', path, 'true or false')
    return value
  }),
  string: () => make((value, path, meta) => {
    expect(typeof value === 'string', path, 'text')
    expect(meta.pattern?.test(value) ?? true, path, `text that matches ${meta.pattern}`)
    within(value.length, `the length of ${path}`, meta)
    return value
  }),
  number: () => make((value, path, meta) => {
    expect(typeof value === 'number', path, 'a number')
    const steps = meta.step ? (value - (meta.min ?? 0)) / meta.step : 0
    expect(Math.abs(steps - Math.round(steps)) < 1e-9, path, `in steps of ${meta.step}`)
    within(value, path, meta)
    return value
  }),
  natural: (): Schema => z.number().step(1).min(0),
  percent: (): Schema => z.number().step(0.01).min(0).max(1),
  array: (item: unknown) => make((value, path, meta) => {
    expect(Array.isArray(value), path, 'a list')
    within(value.length, `the length of ${path}`, meta)
    return value.map((part: unknown, at: number) => from(item)(part, `${path}[${at}]`))
  }, { default: [] }),
  tuple: (items: unknown[]) => make((value, path) => {
    expect(Array.isArray(value), path, 'a list')
    return items.map((item, at) => from(item)(value[at], `${path}[${at}]`))
  }, { default: [] }),
  dict: (member: unknown) => mapOf(Object.keys, () => member),
  object: (members: Record<string, unknown>) => mapOf(() => Object.keys(members), key => members[key]),
  union: (forms: unknown[]) => make((value, path) => {
    const objections = []
    for (const form of forms) {
      try {
        return from(form)(value, path)
      } catch (error) {
        objections.push((error as Error).message.replace(`${path} must be `, ''))
      }
    }
    throw new TypeError(`${path} must be ${objections.join(' or ')}`)
  }),
  intersect: (parts: unknown[]) =>
    make((value, path) => parts.reduce((all, part) => from(part)(all, path), value), { default: {} }),
  transform: (inner: unknown, change: (value: unknown) => unknown) =>
    make((value, path) => change(from(inner)(value, path))),
  lazy: (build: () => Schema) => make((value, path) => build()(value, path)),
}

export default z
