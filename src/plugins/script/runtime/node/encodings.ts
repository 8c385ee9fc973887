// The encodings that `Buffer` and the modules built on it know by name.

import { fromCodeUnits, fromUtf16, fromUtf8, toUtf8 } from '../web/text.ts'
import { coded } from './errors.ts'

interface Encoding {
  name: string
  encode(text: string): Uint8Array<ArrayBuffer>
  decode(bytes: Uint8Array): string
}

function codeUnits<T extends Uint8Array | Uint16Array>(text: string, units: T): T {
  for (let at = 0; at < text.length; at++) units[at] = text.charCodeAt(at)
  return units
}

const fromLatin1 = (text: string) => codeUnits(text, new Uint8Array(text.length))

/** Node reads either alphabet, passes over what is in neither, and stops at padding. */
function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const digits = text.split('=', 1)[0].replaceAll('-', '+').replaceAll('_', '/').replace(/[^A-Za-z\d+/]/g, '')
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits)
}

function fromHex(text: string): Uint8Array<ArrayBuffer> {
  const end = text.search(/[^\da-f]/i)
  return Uint8Array.fromHex(text.slice(0, (end < 0 ? text.length : end) & ~1))
}

const ENCODINGS: Encoding[] = [
  { name: 'utf8', encode: toUtf8, decode: fromUtf8 },
  { name: 'utf16le', encode: text => new Uint8Array(codeUnits(text, new Uint16Array(text.length)).buffer), decode: fromUtf16 },
  { name: 'latin1', encode: fromLatin1, decode: fromCodeUnits },
  { name: 'ascii', encode: fromLatin1, decode: bytes => fromCodeUnits(bytes.map(byte => byte & 0x7f)) },
  { name: 'base64', encode: fromBase64, decode: bytes => bytes.toBase64() },
  { name: 'base64url', encode: fromBase64, decode: bytes => bytes.toBase64({ alphabet: 'base64url', omitPadding: true }) },
  { name: 'hex', encode: fromHex, decode: bytes => bytes.toHex() },
]
const ALIASES = new Map([['utf-8', 'utf8'], ['utf-16le', 'utf16le'], ['ucs2', 'utf16le'], ['ucs-2', 'utf16le'], ['binary', 'latin1']])

export function findEncoding(given: unknown): Encoding | undefined {
  const name = String(given).toLowerCase()
  return ENCODINGS.find(it => it.name === (ALIASES.get(name) ?? name))
}

export function encodingOf(given: unknown): Encoding {
  const encoding = given ? findEncoding(given) : ENCODINGS[0]
  if (!encoding) throw coded('ERR_UNKNOWN_ENCODING', `Unknown encoding: ${given}`)
  return encoding
}
