// `node:sqlite`. The host keeps the databases, and a statement is only its text.

import { later, wait } from '../host.ts'
import { bytesOf } from '../web/text.ts'
import { asSystemError, checkString, coded, lacking, unavailable } from './errors.ts'
import { pathOf } from './fs-calls.ts'
import { resolve } from './path.ts'
import { fileURLToPath } from './url.ts'

type Send = (call: unknown) => any

const badState = (message: string) => coded('ERR_INVALID_STATE', message, Error)

function cellOf(value: unknown, position: number): unknown {
  if (value === null || Number.isNaN(value)) return 'null'
  if (typeof value === 'number') return { real: value }
  if (typeof value === 'bigint') return { integer: String(value) }
  if (typeof value === 'string') return { text: value }
  if (ArrayBuffer.isView(value)) return { blob: bytesOf(value).toBase64() }
  throw coded('ERR_INVALID_ARG_TYPE', `Provided value cannot be bound to SQLite parameter ${position}.`)
}

class StatementSync {
  #send: Send
  /** `null` for each `?`. */
  #parameters: (string | null)[]
  #readsBigInts: boolean
  #returnsArrays: boolean
  #allowsBareNames: boolean
  #allowsUnknownNames: boolean

  constructor(send: Send, readonly sourceSQL: string, options: any) {
    this.#send = send
    this.#parameters = send({ prepare: sourceSQL }).parameters
    this.#readsBigInts = options.readBigInts ?? false
    this.#returnsArrays = options.returnArrays ?? false
    this.#allowsBareNames = options.allowBareNamedParameters ?? true
    this.#allowsUnknownNames = options.allowUnknownNamedParameters ?? false
  }

  setReadBigInts(isOn: boolean): void { this.#readsBigInts = isOn }
  setReturnArrays(isOn: boolean): void { this.#returnsArrays = isOn }
  setAllowBareNamedParameters(isOn: boolean): void { this.#allowsBareNames = isOn }
  setAllowUnknownNamedParameters(isOn: boolean): void { this.#allowsUnknownNames = isOn }
  all(...args: unknown[]): unknown[] { return this.#rows(args, null) }
  get(...args: unknown[]): unknown { return this.#rows(args, 1)[0] }
  iterate(...args: unknown[]): Iterator<unknown> { return this.all(...args).values() }

  run(...args: unknown[]): object {
    const { changes, lastInsertRowid } = this.#query(args, null)
    const kind = this.#readsBigInts ? BigInt : Number
    return { changes: kind(changes), lastInsertRowid: kind(lastInsertRowid) }
  }

  #query(args: any[], rows: number | null): any {
    const values: unknown[] = this.#parameters.map(() => 'null')
    const hasNames = typeof args[0] === 'object' && args[0] !== null && !ArrayBuffer.isView(args[0])
    for (const [name, value] of Object.entries(hasNames ? args[0] : {})) {
      const at = this.#parameters.findIndex(it => it === name || (this.#allowsBareNames && it?.slice(1) === name))
      if (at >= 0) values[at] = cellOf(value, at + 1)
      else if (!this.#allowsUnknownNames) throw badState(`Unknown named parameter '${name}'`)
    }
    let at = 0
    for (const value of args.slice(Number(hasNames))) {
      while (this.#parameters[at] && !this.#parameters[at]!.startsWith('?')) at++
      values[at] = cellOf(value, ++at)
    }
    return this.#send({ query: { sql: this.sourceSQL, values, rows } })
  }

  #rows(args: unknown[], most: number | null): unknown[] {
    const { columns, rows } = this.#query(args, most)
    return rows.map((cells: unknown[]) => {
      const values = cells.map(cell => this.#valueOf(cell))
      if (this.#returnsArrays) return values
      const row = Object.create(null)
      for (const [at, name] of columns.entries()) row[name] = values[at]
      return row
    })
  }

  #valueOf(cell: any): unknown {
    if (cell === 'null') return null
    if ('blob' in cell) return Uint8Array.fromBase64(cell.blob)
    if (!('integer' in cell)) return cell.text ?? cell.real
    if (this.#readsBigInts) return BigInt(cell.integer)
    if (Number.isSafeInteger(Number(cell.integer))) return Number(cell.integer)
    throw coded('ERR_OUT_OF_RANGE', `Value is too large to be represented as a JavaScript number: ${cell.integer}`, RangeError)
  }
}
lacking(StatementSync, ['columns'])

let lastId = 0
/** Closes a database that the plugin has dropped while it was open. */
const dropped = new FinalizationRegistry((id: number) => {
  later('node', { sql: { id, readOnly: false, call: 'close' } }).catch(() => {})
})

class DatabaseSync {
  #id?: number
  #path: string | null
  #options: any

  constructor(given: unknown, options: any = {}) {
    const written = pathOf(given)
    const path = written.startsWith('file:') ? fileURLToPath(written) : written
    if (options.allowExtension) throw unavailable('SQLite extensions')
    this.#path = path === ':memory:' || path === '' ? null : resolve(path)
    this.#options = options
    if (options.open ?? true) this.open()
  }

  #request(id: number, call: unknown): any {
    try {
      return wait('node', { sql: { id, path: this.#path, readOnly: Boolean(this.#options.readOnly), call } })
    } catch (error) {
      throw asSystemError(error)
    }
  }

  #send = (call: unknown): any => {
    if (this.#id === undefined) throw badState('database is not open')
    return this.#request(this.#id, call)
  }

  get isOpen(): boolean { return this.#id !== undefined }
  get isTransaction(): boolean { return this.#send('isTransaction') }
  location(): string | null { return this.#path }

  open(): void {
    if (this.isOpen) throw badState('database is already open')
    const { enableForeignKeyConstraints = true, enableDoubleQuotedStringLiterals = false, timeout = 0 } = this.#options
    const open = { foreignKeys: enableForeignKeyConstraints, doubleQuotedStrings: enableDoubleQuotedStringLiterals, timeout }
    this.#request(++lastId, { open })
    this.#id = lastId
    dropped.register(this, lastId, this)
  }

  close(): void {
    this.#send('close')
    this.#id = undefined
    dropped.unregister(this)
  }

  exec(sql: string): void {
    checkString('sql', sql)
    this.#send({ exec: sql })
  }

  prepare(sql: string, options?: object): StatementSync {
    checkString('sql', sql)
    return new StatementSync(this.#send, sql, { ...this.#options, ...options })
  }

  [Symbol.dispose](): void {
    if (this.isOpen) this.close()
  }
}
lacking(DatabaseSync, ['aggregate', 'applyChangeset', 'createSession', 'createTagStore', 'enableLoadExtension', 'function', 'loadExtension', 'setAuthorizer'])

export default { DatabaseSync, StatementSync }
