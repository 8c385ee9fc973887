// `node:stream` and `node:stream/promises`: writable streams, and joining streams up.

import { joined } from '../web/text.ts'
import { asBuffer, toBytes } from './buffer.ts'
import { aborted, coded } from './errors.ts'
import { type Done, Readable, Stream, closedEarly, soon } from './readable.ts'

/** A duplex stream has this side on top of a readable one. */
const withWriting = <T extends new (...args: any[]) => Stream>(Base: T) => class extends Base {
  override writableFinished = false
  writableEnded = false
  writableNeedDrain = false
  writableLength = 0
  writableObjectMode: boolean
  writableHighWaterMark: number
  #keepsStrings: boolean
  #queue: { chunk: any, encoding: string, done?: Done }[] = []
  #isBusy = false
  #corks = 0

  constructor(...args: any[]) {
    super(...args)
    const options = args[0] ?? {}
    this.writableObjectMode = Boolean(options.objectMode || options.writableObjectMode)
    this.writableHighWaterMark = options.highWaterMark ?? (this.writableObjectMode ? 16 : 64 << 10)
    this.#keepsStrings = options.decodeStrings === false
  }

  get writable(): boolean { return !this.destroyed && !this.writableEnded }

  _write(_chunk: any, _encoding: string, _done: Done): void {
    throw coded('ERR_METHOD_NOT_IMPLEMENTED', 'The _write() method is not implemented', Error)
  }

  _final(done: Done): void { done() }
  cork(): void { this.#corks++ }

  uncork(): void {
    this.#corks = Math.max(this.#corks - 1, 0)
    this.#advance()
  }

  write(given: any, ...rest: any[]): boolean {
    const done = rest.find(it => typeof it === 'function')
    const encoding = rest.find(it => typeof it === 'string') ?? 'utf8'
    if (!this.writable) {
      const error = this.writableEnded
        ? coded('ERR_STREAM_WRITE_AFTER_END', 'write after end', Error)
        : coded('ERR_STREAM_DESTROYED', 'Cannot call write after a stream was destroyed', Error)
      soon(() => done?.(error))
      this.destroy(error)
      return false
    }
    const isKept = this.writableObjectMode || (this.#keepsStrings && typeof given === 'string')
    const chunk = isKept ? given : asBuffer(toBytes(given, encoding))
    this.#queue.push({ chunk, encoding: isKept ? encoding : 'buffer', done })
    this.writableLength += this.writableObjectMode ? 1 : chunk.length
    const hasRoom = this.writableLength < this.writableHighWaterMark
    this.writableNeedDrain ||= !hasRoom
    this.#advance()
    return hasRoom
  }

  end(...args: any[]): this {
    const done = typeof args.at(-1) === 'function' ? args.pop() : undefined
    if (args[0] !== undefined && args[0] !== null) this.write(args[0], args[1])
    if (done) whenFinished(this, { readable: false }, done)
    this.writableEnded = true
    this.#corks = 0
    this.#advance()
    return this
  }

  #advance(): void {
    if (this.#isBusy || this.#corks > 0 || this.destroyed || this.writableFinished) return
    const next = this.#queue.shift()
    if (next) {
      this.#isBusy = true
      this._write(next.chunk, next.encoding, error => soon(() => {
        this.#isBusy = false
        this.writableLength -= this.writableObjectMode ? 1 : next.chunk.length
        next.done?.(error ?? null)
        if (error) this.destroy(error)
        else this.#advance()
      }))
    } else if (this.writableEnded) {
      this.#isBusy = true
      this._final(error => soon(() => (error ? this.destroy(error) : this.#finish())))
    } else if (this.writableNeedDrain) {
      this.writableNeedDrain = false
      this.emit('drain')
    }
  }

  #finish(): void {
    if (this.destroyed) return
    this.writableFinished = true
    this.emit('finish')
    this.sideEnded()
  }
}

export class Writable extends withWriting(Stream) {
  static [Symbol.hasInstance](value: unknown): boolean {
    const is = (kind: unknown) => Function.prototype[Symbol.hasInstance].call(kind, value)
    return is(this) || (this === Writable && is(Duplex))
  }
}

class Duplex extends withWriting(Readable) {}

export class Transform extends Duplex {
  /** Lets the next write in, once what the last one made has been taken. */
  #release?: Done

  _transform(_chunk: any, _encoding: string, _done: Done): void {
    throw coded('ERR_METHOD_NOT_IMPLEMENTED', 'The _transform() method is not implemented', Error)
  }

  _flush(done: Done): void { done() }

  override _read(): void {
    const release = this.#release
    this.#release = undefined
    release?.()
  }

  override _write(chunk: any, encoding: string, done: Done): void {
    this._transform(chunk, encoding, (error, result) => {
      if (!error && result !== undefined && result !== null) this.push(result)
      if (error || this.writableEnded || this.readableLength < this.readableHighWaterMark) done(error)
      else this.#release = done
    })
  }

  override _final(done: Done): void {
    this._flush((error, result) => {
      if (!error && result !== undefined && result !== null) this.push(result)
      if (!error) this.push(null)
      done(error)
    })
  }
}

class PassThrough extends Transform {
  override _transform(chunk: any, _encoding: string, done: Done): void { done(null, chunk) }
}

function whenFinished(stream: Stream, { readable = true, writable = true }, done: Done): () => void {
  let isOver = false
  const check = () => {
    const isWhole = !(readable && stream.readableEnded === false) && !(writable && stream.writableFinished === false)
    if (isOver || !(isWhole || stream.destroyed)) return
    isOver = true
    done(isWhole ? undefined : stream.errored ?? closedEarly())
  }
  const names = ['end', 'finish', 'error', 'close']
  for (const name of names) stream.on(name, check)
  soon(check)
  return () => {
    for (const name of names) stream.off(name, check)
  }
}

const finished = (stream: Stream, options = {}) =>
  new Promise<void>((resolve, reject) => whenFinished(stream, options, error => (error ? reject(error) : resolve())))

/** A stage is a stream, or a function of what the one before gives. The first may be any iterable. */
async function pipeline(...args: any[]): Promise<unknown> {
  const isOptions = args.length > 1 && args.at(-1)?.constructor === Object
  const { signal, end = true } = isOptions ? args.pop() : {}
  const [first, ...rest] = args.length === 1 ? args[0] : args
  const streams: Stream[] = []
  const endings: Promise<unknown>[] = []
  const asReadable = (source: any): Readable => {
    const readable = source instanceof Readable ? source : Readable.from(source)
    streams.push(readable)
    endings.push(finished(readable, { writable: false }))
    return readable
  }
  const { promise: abandoned, reject } = Promise.withResolvers()
  const abort = () => reject(aborted(signal))
  if (signal?.aborted) abort()
  signal?.addEventListener('abort', abort)
  let current = typeof first === 'function' ? first({ signal }) : first
  for (const [at, stage] of rest.entries()) {
    const source = asReadable(current)
    const isLast = at === rest.length - 1
    current = typeof stage === 'function' ? stage(source, { signal }) : source.pipe(stage, { end: end || !isLast })
    if (isLast && stage instanceof Stream) {
      streams.push(stage)
      if (end) endings.push(finished(stage, { readable: false }))
    }
  }
  try {
    const isStream = typeof rest.at(-1) !== 'function'
    return (await Promise.race([Promise.all([isStream ? undefined : current, ...endings]), abandoned]) as unknown[])[0]
  } catch (error) {
    for (const stream of streams) stream.on('error', () => {}).destroy(error)
    throw error
  } finally {
    signal?.removeEventListener('abort', abort)
  }
}

const consumers = {
  buffer: async (source: any) => asBuffer(joined((await Array.fromAsync(source)).map(chunk => toBytes(chunk)))),
  arrayBuffer: async (source: any) => (await consumers.buffer(source)).buffer,
  text: async (source: any) => (await consumers.buffer(source)).toString(),
  json: async (source: any) => JSON.parse(await consumers.text(source)),
}

export default Object.assign(Stream, {
  Duplex,
  PassThrough,
  Readable,
  Stream,
  Transform,
  Writable,
  consumers,
  finished: (stream: Stream, ...rest: any[]) => whenFinished(stream, rest.length > 1 ? rest[0] : {}, rest.at(-1)),
  pipeline(...args: any[]): unknown {
    const done = args.pop()
    pipeline(...args).then(result => done(undefined, result), done)
    return args.flat().at(-1)
  },
  promises: { finished, pipeline },
})
