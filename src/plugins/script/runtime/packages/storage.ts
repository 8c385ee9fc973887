// `@deepseek-ai/dsh-storage`, `dsh-storage-json` and `dsh-storage-domain`. The files are in upstream's format.

import type { Context } from '../cordis.ts'
import { node, queue, type Options } from '../services/shared.ts'
import { writeFileAtomic } from './atomic-write.ts'

export const UNIT_NAME_RE = /^[a-z][a-z0-9_]*$/
export const storageBackendServiceKey = (name: string): string => `storage.backend.${name}`

export class StorageError extends Error {
  constructor(readonly code: string, message: string, options?: ErrorOptions) {
    super(message, options)
    this.name = new.target.name
  }
}

export class DomainError extends StorageError {}

export class BackendRegistry {
  #backends = new Map<string, Options>()

  register(name: string, backend: Options): () => void {
    if (this.#backends.has(name)) throw new StorageError('duplicate-backend', `there is already a backend \`${name}\``)
    this.#backends.set(name, backend)
    return () => this.#backends.delete(name)
  }

  get(name: string): Options {
    const backend = this.#backends.get(name)
    if (!backend) throw new StorageError('backend-not-found', `there is no backend \`${name}\``)
    return backend
  }

  names(): string[] {
    return [...this.#backends.keys()]
  }
}

function checkName(name: string): void {
  if (!UNIT_NAME_RE.test(name)) throw new TypeError(`\`${name}\` cannot name a store or a table; use a-z, 0-9 and _`)
}

async function readUnit(file: string, { name, version }: Options): Promise<Options> {
  let stored
  try {
    stored = JSON.parse((await node('fs/promises').readFile(file, 'utf8')).replace(/^\uFEFF/, ''))
  } catch (error: any) {
    if (error.code === 'ENOENT') return { unit: { name, version }, global: null, tables: {} }
    throw error instanceof SyntaxError ? new StorageError('malformed-medium', `${file}: ${error.message}`) : error
  }
  if (stored?.unit?.name !== name || !stored.tables) {
    throw new StorageError('malformed-medium', `${file} is not the store \`${name}\``)
  }
  if (stored.unit.version !== version) {
    throw new StorageError('version-mismatch', `${file} has version ${stored.unit.version}, and not ${version}`)
  }
  return { global: null, ...stored }
}

/** One file to a unit. Each change starts from the file as it is, since another `dsh` may have written it. */
export class JsonStorageBackend {
  readonly kv = { open: async (descriptor: Options) => this.#open(descriptor) }
  #inTurn = queue()

  constructor(readonly root: string) {}

  close(): Promise<void> {
    return this.#inTurn(async () => {})
  }

  #open(descriptor: Options): Options {
    checkName(descriptor.name)
    const file = `${this.root}/${descriptor.name}.json`
    const change = (edit: (stored: Options) => unknown) => this.#inTurn(async () => {
      const stored = await readUnit(file, descriptor)
      edit(stored)
      await writeFileAtomic(file, `${JSON.stringify(stored, null, 2)}\n`, { mode: 0o600, dirMode: 0o700 })
    })
    return {
      loadAll: () => this.#inTurn(() => readUnit(file, descriptor)),
      putRecord: (table: string, key: string, value: unknown) =>
        change(({ tables }) => (tables[table] = { ...tables[table], [key]: value })),
      deleteRecord: (table: string, key: string) => change(({ tables }) => delete tables[table]?.[key]),
      setGlobal: (value: unknown) => change(stored => (stored.global = value)),
      close: () => this.close(),
    }
  }
}

export const domainTable = (valueSchema: unknown): Options => ({ valueSchema })

export function defineDomain(spec: Options): Options {
  for (const name of [spec.name, ...Object.keys(spec.tables)]) checkName(name)
  return spec
}

export function descriptorOf({ name, version, tables, global }: Options): Options {
  return { name, version, tables: Object.keys(tables), hasGlobal: global !== undefined }
}

/** Reads come from memory. A write is seen once it is stored. */
class Domain {
  readonly name: string
  readonly global?: Options
  #tables = new Map<string, Options>()
  #inTurn = queue()

  constructor(
    private ctx: Context,
    spec: Options,
    private unit: Options,
    stored: Options,
    private onClose: () => void,
  ) {
    this.name = spec.name
    for (const [table, { valueSchema }] of Object.entries<Options>(spec.tables)) {
      const records = Object.entries(stored.tables[table] ?? {})
      this.#addTable(table, new Map(records.map(([key, value]) => [key, this.#parse(valueSchema, value, key)])))
    }
    if (!spec.global) return
    const { initial, schema } = spec.global
    let current = stored.global === null ? initial : this.#parse(schema, stored.global, 'global')
    const set = (value: unknown) => this.#inTurn(async () => {
      await unit.setGlobal(value)
      current = value
      this.#announce({ table: '', key: '', operation: 'put', value })
    })
    this.global = { get: () => current, set }
  }

  table(name: string): Options {
    const table = this.#tables.get(name)
    if (!table) throw new TypeError(`the store \`${this.name}\` has no table \`${name}\``)
    return table
  }

  async close(): Promise<void> {
    await this.#inTurn(() => this.unit.close())
    this.onClose()
  }

  #parse(schema: Options, value: unknown, key: string): unknown {
    try {
      return schema.parse(value)
    } catch (cause) {
      const message = `\`${key}\` in the store \`${this.name}\` does not fit its schema`
      throw new DomainError('invalid-record', message, { cause })
    }
  }

  #announce(change: Options): void {
    this.ctx.emit('domain/changed', { domain: this.name, ...change })
  }

  #addTable(table: string, records: Map<string, unknown>): void {
    const put = async (key: string, value: unknown) => {
      await this.unit.putRecord(table, key, value)
      records.set(key, value)
      this.#announce({ table, key, operation: 'put', value })
    }
    this.#tables.set(table, {
      get: (key: string) => records.get(key),
      entries: () => new Map(records).entries(),
      keys: () => new Map(records).keys(),
      get size() { return records.size },
      put: (key: string, value: unknown) => this.#inTurn(() => put(key, value)),
      update: (key: string, change: (value: unknown) => unknown) => this.#inTurn(async () => {
        if (!records.has(key)) throw new DomainError('missing-key', `the table \`${table}\` has no \`${key}\``)
        await put(key, change(records.get(key)))
        return records.get(key)
      }),
      delete: (key: string) => this.#inTurn(async () => {
        if (!records.has(key)) return false
        await this.unit.deleteRecord(table, key)
        records.delete(key)
        this.#announce({ table, key, operation: 'deleted' })
        return true
      }),
    })
  }
}

export class DomainFacility {
  /** One that is still being opened has no value. */
  #domains = new Map<string, Domain | undefined>()

  constructor(private ctx: Context, private config: Options) {}

  async open(spec: Options): Promise<Domain> {
    const { name } = spec
    if (this.#domains.has(name)) throw new DomainError('already-open', `the store \`${name}\` is already open`)
    this.#domains.set(name, undefined)
    try {
      const backend = this.ctx.get('storage').backend.get(this.config.routes?.[name] ?? this.config.backend)
      const unit = await backend.kv.open(descriptorOf(spec))
      const domain = new Domain(this.ctx, spec, unit, await unit.loadAll(), () => this.#domains.delete(name))
      this.#domains.set(name, domain)
      return domain
    } catch (error) {
      this.#domains.delete(name)
      throw error
    }
  }

  get(name: string): Domain | undefined {
    return this.#domains.get(name)
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.#domains.values()].map(domain => domain?.close()))
  }
}
