// `node:crypto` and the global `crypto`: digests and randomness.

import { globals, natives } from '../host.ts'
import { bytesOf } from '../web/text.ts'
import { asBuffer, inEncoding, toBytes } from './buffer.ts'
import { absent, checkRange, checkString, coded, lacking, unavailable } from './errors.ts'

const HASHES = ['md5', 'sha1', 'sha256', 'sha384', 'sha512']

class Hash {
  #feed: (bytes: Uint8Array | undefined) => any
  #isDone = false

  constructor(algorithm: string, key?: Uint8Array) {
    checkString('algorithm', algorithm)
    const feed = natives.hasher(algorithm.toLowerCase().replace(/^rsa-|-/g, ''), key)
    if (!feed) throw unavailable(`crypto.${key ? 'createHmac' : 'createHash'}('${algorithm}')`)
    this.#feed = feed
  }

  #checkOpen(): void {
    if (this.#isDone) throw coded('ERR_CRYPTO_HASH_FINALIZED', 'Digest already called', Error)
  }

  update(data: unknown, encoding?: string): this {
    this.#checkOpen()
    this.#feed(toBytes(data, encoding))
    return this
  }

  digest(encoding?: string): any {
    this.#checkOpen()
    this.#isDone = true
    return inEncoding(this.#feed(undefined), encoding)
  }
}
lacking(Hash, ['copy', 'pipe', 'write', 'end', 'on'])

/** Node gives the result to a callback, if there is one. */
function deliver<T>(result: T, done: unknown): T | undefined {
  if (typeof done !== 'function') return result
  globals.queueMicrotask(() => done(null, result))
  return undefined
}

export function randomBytes(size: number, done?: unknown): any {
  checkRange('size', size, 0, 2 ** 31 - 1)
  return deliver(asBuffer(natives.random(Math.trunc(size))), done)
}

function randomFillSync<T extends ArrayBufferView>(target: T, offset = 0, size = target.byteLength - offset): T {
  bytesOf(target).set(natives.random(size), offset)
  return target
}

function randomInt(...args: any[]): number | undefined {
  const LIMIT = 2 ** 48
  const done = typeof args.at(-1) === 'function' ? args.pop() : undefined
  const [least, above] = args.length > 1 ? args : [0, args[0]]
  if (![least, above].every(Number.isSafeInteger)) throw coded('ERR_INVALID_ARG_TYPE', 'The bounds must be safe integers')
  const range = above - least
  checkRange('max - min', range, 1, LIMIT - 1)
  // A draw from the uneven remainder would favour the low numbers.
  for (;;) {
    const drawn = randomBytes(6).readUIntBE(0, 6)
    if (drawn < LIMIT - (LIMIT % range)) return deliver(least + (drawn % range), done)
  }
}

function randomUUID(): string {
  const bytes = natives.random(16)
  bytes[6] = (bytes[6] & 0x0f) | 0x40
  bytes[8] = (bytes[8] & 0x3f) | 0x80
  return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
}

function timingSafeEqual(first: ArrayBufferView, second: ArrayBufferView): boolean {
  const left = bytesOf(first)
  const right = bytesOf(second)
  if (left.length !== right.length) {
    throw coded('ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH', 'Input buffers must have the same byte length', RangeError)
  }
  return left.reduce((difference, byte, at) => difference | (byte ^ right[at]), 0) === 0
}

const SUBTLE_LACKS = ['decrypt', 'deriveBits', 'deriveKey', 'encrypt', 'exportKey', 'generateKey', 'importKey', 'sign', 'verify']
const subtle = {
  ...Object.fromEntries(SUBTLE_LACKS.map(name => [name, absent(`crypto.subtle.${name}`)])),
  digest: async (algorithm: any, data: ArrayBufferView) => new Hash(algorithm.name ?? algorithm).update(bytesOf(data)).digest().buffer,
}
const getRandomValues = (target: ArrayBufferView) => randomFillSync(target)

export const crypto = { getRandomValues, randomUUID, subtle }

export default {
  ...crypto,
  Hash,
  createHash: (algorithm: string) => new Hash(algorithm),
  createHmac: (algorithm: string, key: unknown) => new Hash(algorithm, toBytes(key)),
  getHashes: () => [...HASHES],
  hash: (algorithm: string, data: unknown, encoding = 'hex') => new Hash(algorithm).update(data).digest(encoding),
  randomBytes,
  randomFillSync,
  randomInt,
  timingSafeEqual,
  webcrypto: crypto,
}
