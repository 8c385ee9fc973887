// `node:util`.

import { globals, load } from '../host.ts'
import { TextDecoder, TextEncoder } from '../web/text.ts'
import { isDeepEqual } from './deep-equal.ts'
import { wrongType } from './errors.ts'
import { format, inspect } from './inspect.ts'

const CUSTOM = Symbol.for('nodejs.util.promisify.custom')
/** A control sequence, or a command to the terminal up to its end. */
const ESCAPE_SEQUENCE = new RegExp(String.raw`(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\].*?(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]`, 'g')

function promisify(original: any): Function {
  if (typeof original !== 'function') throw wrongType('original', 'of type function', original)
  if (original === globals.setTimeout) return load('node/timers.ts').promises.setTimeout
  return original[CUSTOM] ?? function (this: unknown, ...args: unknown[]) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)))
    })
  }
}

function callbackify(original: (...args: unknown[]) => Promise<unknown>): Function {
  return function (this: unknown, ...args: any[]) {
    const done = args.pop()
    const answer = (...results: unknown[]) => globals.queueMicrotask(() => done.apply(this, results))
    original.apply(this, args).then(value => answer(null, value), error => answer(error || new Error('Promise was rejected with falsy value')))
  }
}

function inherits(child: any, parent: any): void {
  Object.defineProperty(child, 'super_', { value: parent, writable: true, configurable: true })
  Object.setPrototypeOf(child.prototype, parent.prototype)
}

const hasTag = (...tags: string[]) => (value: unknown) =>
  Object(value) === value && tags.includes(Object.prototype.toString.call(value).slice('[object '.length, -1))

const TAGS = [
  'ArrayBuffer', 'BigInt64Array', 'BigUint64Array', 'DataView', 'Date', 'Float32Array', 'Float64Array', 'Int16Array', 'Int32Array',
  'Int8Array', 'Map', 'Promise', 'RegExp', 'Set', 'SharedArrayBuffer', 'Uint16Array', 'Uint32Array', 'Uint8Array', 'Uint8ClampedArray',
  'WeakMap', 'WeakSet',
]
const types = {
  ...Object.fromEntries(TAGS.map(tag => [`is${tag}`, hasTag(tag)])),
  isAnyArrayBuffer: hasTag('ArrayBuffer', 'SharedArrayBuffer'),
  isArgumentsObject: hasTag('Arguments'),
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction: hasTag('AsyncFunction', 'AsyncGeneratorFunction'),
  isBoxedPrimitive: hasTag('BigInt', 'Boolean', 'Number', 'String', 'Symbol'),
  isGeneratorFunction: hasTag('GeneratorFunction', 'AsyncGeneratorFunction'),
  isGeneratorObject: hasTag('Generator', 'AsyncGenerator'),
  isNativeError: hasTag('Error'),
  isTypedArray: (value: unknown) => ArrayBuffer.isView(value) && !(value instanceof DataView),
}

export default {
  TextDecoder,
  TextEncoder,
  callbackify,
  debuglog: () => Object.assign(() => {}, { enabled: false }),
  deprecate: (original: unknown) => original,
  format,
  formatWithOptions: (_: object, ...args: unknown[]) => format(...args),
  inherits,
  inspect,
  isArray: Array.isArray,
  isDeepStrictEqual: (first: unknown, second: unknown) => isDeepEqual(first, second, true),
  promisify: Object.assign(promisify, { custom: CUSTOM }),
  stripVTControlCharacters: (text: string) => text.replace(ESCAPE_SEQUENCE, ''),
  // As in Node when its output is no terminal.
  styleText: (_: unknown, text: string) => text,
  toUSVString: (text: unknown) => String(text).toWellFormed(),
  types,
}
