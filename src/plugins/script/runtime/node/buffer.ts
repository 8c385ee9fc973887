// `Buffer` and `node:buffer`.

import { globals, natives } from '../host.ts'
import { bytesOf, joined, unfinishedUtf8 } from '../web/text.ts'
import { encodingOf, findEncoding } from './encodings.ts'
import { checkRange, coded, wrongType } from './errors.ts'

const MAX_LENGTH = Number.MAX_SAFE_INTEGER
const MAX_STRING_LENGTH = 2 ** 29 - 24

class Bytes extends Uint8Array {
  override toString(encoding?: string, start = 0, end = this.length): string {
    return encodingOf(encoding).decode(this.subarray(Math.max(start, 0), Math.max(end, 0)))
  }

  toJSON(): object { return { type: 'Buffer', data: [...this] } }
  equals(other: Uint8Array): boolean { return compare(this, other) === 0 }
  /** Unlike that of other arrays, it shares their memory. */
  override slice(start?: number, end?: number): any { return this.subarray(start, end) }
  override indexOf(value: any, from?: any, encoding?: string): number { return search(this, value, from, encoding, 1) }
  override lastIndexOf(value: any, from?: any, encoding?: string): number { return search(this, value, from, encoding, -1) }
  override includes(value: any, from?: any, encoding?: string): boolean { return this.indexOf(value, from, encoding) >= 0 }
  swap16(): this { return this.#swap(2) }
  swap32(): this { return this.#swap(4) }
  swap64(): this { return this.#swap(8) }

  #swap(size: number): this {
    if (this.length % size) {
      throw coded('ERR_INVALID_BUFFER_SIZE', `Buffer size must be a multiple of ${size * 8}-bits`, RangeError)
    }
    for (let at = 0; at < this.length; at += size) Uint8Array.prototype.reverse.call(this.subarray(at, at + size))
    return this
  }

  compare(target: Uint8Array, targetStart?: number, targetEnd?: number, start?: number, end?: number): number {
    return compare(this.subarray(start, end), checked('target', target).subarray(targetStart, targetEnd))
  }

  copy(target: Uint8Array, targetStart = 0, start = 0, end = this.length): number {
    checkRange('targetStart', targetStart, 0, MAX_LENGTH)
    checkRange('sourceStart', start, 0, this.length)
    checkRange('sourceEnd', end, 0, MAX_LENGTH)
    const part = this.subarray(start, end).subarray(0, Math.max(target.length - targetStart, 0))
    if (part.length > 0) target.set(part, targetStart)
    return part.length
  }

  /** The encoding may come in place of either number. */
  write(text: string, ...rest: any[]): number {
    if (typeof text !== 'string') throw wrongType('string', 'a string', text)
    const encoding = encodingOf(rest.find(it => typeof it === 'string'))
    const [offset = 0, length = this.length] = rest.filter(it => typeof it !== 'string')
    checkRange('offset', offset, 0, this.length)
    checkRange('length', length, 0, this.length)
    const fitting = encoding.encode(text).subarray(0, Math.min(length, this.length - offset))
    const cut = encoding.name === 'utf8' ? unfinishedUtf8(fitting) : encoding.name === 'utf16le' ? fitting.length % 2 : 0
    this.set(fitting.subarray(0, fitting.length - cut), offset)
    return fitting.length - cut
  }

  override fill(value: any, ...rest: any[]): this {
    const [start = 0, end = this.length] = rest.filter(it => typeof it !== 'string')
    checkRange('offset', start, 0, MAX_LENGTH)
    checkRange('end', end, 0, this.length)
    if (value === '' || (typeof value !== 'string' && !ArrayBuffer.isView(value))) return super.fill(Number(value), start, end)
    const pattern = toBytes(value, rest.find(it => typeof it === 'string'))
    if (pattern.length === 0) throw coded('ERR_INVALID_ARG_VALUE', `The argument 'value' is invalid. Received '${value}'`)
    for (let at = start; at < end; at += pattern.length) this.set(pattern.subarray(0, end - at), at)
    return this
  }
}

function checked(name: string, bytes: unknown): Uint8Array {
  if (bytes instanceof Uint8Array) return bytes
  throw wrongType(name, 'an instance of Buffer or Uint8Array', bytes)
}

function compare(left: Uint8Array, right: Uint8Array): number {
  const shared = Math.min(checked('buf1', left).length, checked('buf2', right).length)
  for (let at = 0; at < shared; at++) {
    if (left[at] !== right[at]) return Math.sign(left[at] - right[at])
  }
  return Math.sign(left.length - right.length)
}

function search(bytes: Uint8Array, value: any, from: any, encoding: string | undefined, step: 1 | -1): number {
  if (typeof from === 'string') return search(bytes, value, undefined, from, step)
  const wanted = typeof value === 'number' ? Uint8Array.of(value) : toBytes(value, encoding)
  let at = Math.trunc(from)
  if (Number.isNaN(at)) at = step > 0 ? 0 : bytes.length
  if (at < 0) at += bytes.length
  if (wanted.length === 0) return Math.min(Math.max(at, 0), bytes.length)
  const findFirstByte = step > 0 ? Uint8Array.prototype.indexOf : Uint8Array.prototype.lastIndexOf
  for (at = step > 0 ? Math.max(at, 0) : at; at >= 0; at += step) {
    at = findFirstByte.call(bytes, wanted[0], at)
    if (at < 0 || wanted.every((byte, index) => bytes[at + index] === byte)) return at
  }
  return -1
}

/** The `size` bytes at `offset`, in the same memory. */
function field(bytes: Uint8Array, offset: number, size: number): DataView {
  if (bytes.length < size) {
    throw coded('ERR_BUFFER_OUT_OF_BOUNDS', 'Attempt to access memory outside buffer bounds', RangeError)
  }
  checkRange('offset', offset, 0, bytes.length - size)
  if (!Number.isInteger(offset)) throw coded('ERR_OUT_OF_RANGE', 'The value of "offset" must be an integer', RangeError)
  return new DataView(bytes.buffer, bytes.byteOffset + offset, size)
}

function readInteger(view: DataView, isSigned: boolean, isLittle: boolean): bigint {
  const bytes = [...bytesOf(view)]
  const whole = (isLittle ? bytes.toReversed() : bytes).reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n)
  return isSigned ? BigInt.asIntN(bytes.length * 8, whole) : whole
}

function writeInteger(view: DataView, value: number | bigint, isSigned: boolean, isLittle: boolean): void {
  const size = view.byteLength
  const kind = size === 8 ? BigInt : Number
  const span = 1n << BigInt(size * 8 - Number(isSigned))
  const number = size === 8 ? value : Number(value) || 0
  checkRange('value', number, kind(isSigned ? -span : 0n), kind(span - 1n))
  const whole = typeof number === 'bigint' ? number : BigInt(Math.trunc(number))
  for (let at = 0; at < size; at++) view.setUint8(isLittle ? at : size - 1 - at, Number((whole >> BigInt(at * 8)) & 0xffn))
}

/** `readUInt16LE`, `writeDoubleBE` and all their kin. */
function numberMethods(): Record<string, Function> {
  const methods: Record<string, Function> = {}
  for (const order of ['LE', 'BE']) {
    const isLittle = order === 'LE'
    for (const [name, size] of [['Float', 4], ['Double', 8]] as const) {
      const kind = size === 4 ? 'Float32' : 'Float64'
      methods[`read${name}${order}`] = function (this: Bytes, offset = 0) {
        return field(this, offset, size)[`get${kind}`](0, isLittle)
      }
      methods[`write${name}${order}`] = function (this: Bytes, value: number, offset = 0) {
        field(this, offset, size)[`set${kind}`](0, value, isLittle)
        return offset + size
      }
    }
    for (const sign of ['Int', 'UInt', 'Uint']) {
      // The last has its size as an argument.
      const sizes = { [`${sign}8`]: 1, [`${sign}16${order}`]: 2, [`${sign}32${order}`]: 4, [`Big${sign}64${order}`]: 8, [sign + order]: 0 }
      for (const [name, fixed] of Object.entries(sizes)) {
        const sizeOf = (given: number) => fixed || (checkRange('byteLength', given, 1, 6), given)
        methods[`read${name}`] = function (this: Bytes, offset = 0, size: number) {
          const whole = readInteger(field(this, offset, sizeOf(size)), sign === 'Int', isLittle)
          return fixed === 8 ? whole : Number(whole)
        }
        methods[`write${name}`] = function (this: Bytes, value: number, offset = 0, size: number) {
          writeInteger(field(this, offset, sizeOf(size)), value, sign === 'Int', isLittle)
          return offset + sizeOf(size)
        }
      }
    }
  }
  return methods
}

/** A `Buffer` in the same memory. */
export function asBuffer(bytes: Uint8Array): any {
  return new Bytes(bytes.buffer as ArrayBuffer, bytes.byteOffset, bytes.length)
}

export function toBytes(data: any, encoding?: unknown): Uint8Array {
  return typeof data === 'string' ? encodingOf(encoding).encode(data) : bytesOf(data)
}

/** Text if an encoding is named, and otherwise a `Buffer`. */
export function inEncoding(bytes: Uint8Array, encoding?: unknown): any {
  return encoding && encoding !== 'buffer' ? encodingOf(encoding).decode(bytes) : asBuffer(bytes)
}

function from(value: any, encodingOrOffset?: any, length?: number): Bytes {
  if (typeof value === 'string') return asBuffer(toBytes(value, typeof encodingOrOffset === 'string' ? encodingOrOffset : ''))
  if (value instanceof ArrayBuffer || value instanceof SharedArrayBuffer) {
    const end = (encodingOrOffset ?? 0) + (length ?? 0)
    if (end > value.byteLength) throw coded('ERR_BUFFER_OUT_OF_BOUNDS', '"offset" or "length" is outside of buffer bounds', RangeError)
    return new Bytes(value as ArrayBuffer, encodingOrOffset, length)
  }
  if (typeof value === 'object' && value !== null) {
    if (value.valueOf && value.valueOf() !== value) return from(value.valueOf(), encodingOrOffset, length)
    if (value.length !== undefined) return new Bytes(value)
    if (value.type === 'Buffer' && Array.isArray(value.data)) return new Bytes(value.data)
  }
  throw wrongType('value', 'of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object', value)
}

function alloc(size: number, fill?: unknown, encoding?: string): Bytes {
  checkRange('size', size, 0, MAX_LENGTH)
  const bytes = new Bytes(size)
  return fill === undefined || size === 0 ? bytes : bytes.fill(fill, encoding)
}

function concat(parts: Uint8Array[], length?: number): Bytes {
  if (!Array.isArray(parts)) throw wrongType('list', 'an instance of Array', parts)
  const all = joined(parts.map((part, at) => checked(`list[${at}]`, part)))
  return asBuffer(length === undefined || parts.length === 0 ? all : new Uint8Array(all.buffer.transfer(length)))
}

function byteLength(data: any, encoding?: string): number {
  return toBytes(data, findEncoding(encoding)?.name).length
}

Object.assign(Bytes.prototype, numberMethods(), { toLocaleString: Bytes.prototype.toString })
Object.defineProperty(Bytes, 'name', { value: 'Buffer' })

export const Buffer = Object.assign(Bytes, {
  alloc,
  allocUnsafe: (size: number) => alloc(size),
  allocUnsafeSlow: (size: number) => alloc(size),
  byteLength,
  compare,
  concat,
  from,
  isBuffer: (value: unknown) => value instanceof Bytes,
  isEncoding: (name: unknown) => typeof name === 'string' && findEncoding(name) !== undefined,
  poolSize: 8192,
})

export default {
  Buffer,
  atob: globals.atob,
  btoa: globals.btoa,
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  isAscii: (data: any) => bytesOf(data).every(byte => byte < 0x80),
  isUtf8: (data: any) => natives.fromUtf8(bytesOf(data), true) !== undefined,
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
}
