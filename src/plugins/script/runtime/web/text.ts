// `TextEncoder` and `TextDecoder`, and the conversions that `Buffer` shares with them.

import { natives } from '../host.ts'

export const toUtf8 = (text: string) => natives.toUtf8(text.toWellFormed())
export const fromUtf8 = (bytes: Uint8Array) => natives.fromUtf8(bytes, false)!

/** The same memory, whatever kind of view it was given as. */
export function bytesOf(source: ArrayBufferLike | ArrayBufferView): Uint8Array {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
  if (source instanceof ArrayBuffer || source instanceof SharedArrayBuffer) return new Uint8Array(source)
  throw Object.assign(new TypeError('expected a string, a Buffer or a typed array'), { code: 'ERR_INVALID_ARG_TYPE' })
}

export function joined(parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const all = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0))
  let at = 0
  for (const part of parts) {
    all.set(part, at)
    at += part.length
  }
  return all
}

export function fromCodeUnits(units: Uint8Array | Uint16Array): string {
  // A call takes only so many arguments.
  const STEP = 8192
  let text = ''
  for (let at = 0; at < units.length; at += STEP) text += String.fromCharCode(...units.subarray(at, at + STEP))
  return text
}

export const fromUtf16 = (bytes: Uint8Array) =>
  fromCodeUnits(new Uint16Array(new Uint8Array(bytes.subarray(0, bytes.length & ~1)).buffer))

/** How many bytes at the end begin a character that has not ended. */
export function unfinishedUtf8(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back]
    if ((byte & 0xc0) !== 0x80) return byte < 0xf5 && back < Math.clz32(~(byte << 24)) ? back : 0
  }
  return 0
}

export function unfinishedUtf16(bytes: Uint8Array): number {
  const odd = bytes.length % 2
  const endsInHalfAPair = (bytes[bytes.length - odd - 1] & 0xfc) === 0xd8
  return odd + (endsInHalfAPair ? 2 : 0)
}

export class TextEncoder {
  get encoding(): string { return 'utf-8' }

  encode(text: unknown = ''): Uint8Array {
    return toUtf8(String(text))
  }

  encodeInto(text: string, target: Uint8Array): { read: number, written: number } {
    const fitting = toUtf8(text).subarray(0, target.length)
    const written = fitting.length - unfinishedUtf8(fitting)
    target.set(fitting.subarray(0, written))
    return { read: fromUtf8(fitting.subarray(0, written)).length, written }
  }
}

const LABELS: Record<string, string[]> = {
  'utf-8': ['utf-8', 'utf8', 'unicode-1-1-utf-8'],
  'utf-16le': ['utf-16le', 'utf-16', 'ucs-2'],
  'windows-1252': ['windows-1252', 'cp1252', 'latin1', 'iso-8859-1', 'ascii', 'us-ascii'],
}
/** What Windows has in place of the controls from 0x80 on. */
const WINDOWS_1252 = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ'

export class TextDecoder {
  readonly encoding: string
  readonly fatal: boolean
  readonly ignoreBOM: boolean
  #held: Uint8Array = new Uint8Array()
  #hasBegun = false

  constructor(label = 'utf-8', { fatal = false, ignoreBOM = false } = {}) {
    const encoding = Object.keys(LABELS).find(name => LABELS[name].includes(String(label).trim().toLowerCase()))
    if (!encoding) {
      const error = new RangeError(`The "${label}" encoding is not supported; dsh has ${Object.keys(LABELS).join(', ')}`)
      throw Object.assign(error, { code: 'ERR_ENCODING_NOT_SUPPORTED' })
    }
    this.encoding = encoding
    this.fatal = fatal
    this.ignoreBOM = ignoreBOM
  }

  decode(input: ArrayBuffer | ArrayBufferView = new Uint8Array(), { stream = false } = {}): string {
    const bytes = this.#held.length > 0 ? joined([this.#held, bytesOf(input)]) : bytesOf(input)
    if (this.encoding === 'windows-1252') {
      return fromCodeUnits(bytes).replace(/[\x80-\x9f]/g, control => WINDOWS_1252[control.charCodeAt(0) - 0x80])
    }
    const unfinished = !stream ? 0 : this.encoding === 'utf-8' ? unfinishedUtf8(bytes) : unfinishedUtf16(bytes)
    this.#held = bytes.slice(bytes.length - unfinished)
    const text = this.#textOf(bytes.subarray(0, bytes.length - unfinished))
    const hasBom = !this.#hasBegun && !this.ignoreBOM && text.startsWith('\uFEFF')
    this.#hasBegun = stream && (this.#hasBegun || text !== '')
    return hasBom ? text.slice(1) : text
  }

  #textOf(bytes: Uint8Array): string {
    const isUtf8 = this.encoding === 'utf-8'
    const text = isUtf8 ? natives.fromUtf8(bytes, this.fatal) : fromUtf16(bytes) + (bytes.length % 2 ? '\uD800' : '')
    if (text !== undefined && (isUtf8 || text.isWellFormed())) return text
    if (text !== undefined && !this.fatal) return text.toWellFormed()
    const error = new TypeError(`The encoded data was not valid for encoding ${this.encoding}`)
    throw Object.assign(error, { code: 'ERR_ENCODING_INVALID_ENCODED_DATA' })
  }
}
