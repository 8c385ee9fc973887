// `node:zlib`. Its streams gather all of their input, and give their output at its end.

import { globals, natives } from '../host.ts'
import { joined } from '../web/text.ts'
import { asBuffer, toBytes } from './buffer.ts'
import { Transform } from './stream.ts'

const DEFAULT_LEVEL = 6

function transcode(how: string, data: unknown, options?: { level?: number }): Uint8Array {
  const bytes = toBytes(data)
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b
  const level = options?.level === undefined || options.level < 0 ? DEFAULT_LEVEL : options.level
  try {
    return asBuffer(natives.transcode(how !== 'unzip' ? how : isGzip ? 'gunzip' : 'inflate', bytes, level))
  } catch (error) {
    throw Object.assign(error as Error, { code: 'Z_DATA_ERROR', errno: -3 })
  }
}

function functionsFor(how: string): object {
  const withCallback = (data: unknown, ...rest: any[]) => {
    const done = rest.pop()
    const call = (...args: unknown[]) => globals.queueMicrotask(() => done(...args))
    Promise.try(transcode, how, data, rest[0]).then(result => call(null, result), call)
  }
  const create = (options?: object) => {
    const chunks: Uint8Array[] = []
    return new Transform({
      transform(chunk: Uint8Array, _: string, done: () => void) {
        chunks.push(chunk)
        done()
      },
      flush: (done: unknown) => withCallback(joined(chunks), options, done),
    })
  }
  return {
    [how]: withCallback,
    [`${how}Sync`]: (data: unknown, options?: object) => transcode(how, data, options),
    [`create${how[0].toUpperCase()}${how.slice(1)}`]: create,
  }
}

const WAYS = ['gzip', 'gunzip', 'unzip', 'deflate', 'inflate', 'deflateRaw', 'inflateRaw', 'zstdCompress', 'zstdDecompress']
const constants = { Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 }

export default Object.assign({ constants }, ...WAYS.map(functionsFor))
