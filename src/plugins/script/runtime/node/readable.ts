// What all of Node's streams share, and the readable ones.

import { globals } from '../host.ts'
import { Buffer, asBuffer, toBytes } from './buffer.ts'
import { aborted, coded, lacking } from './errors.ts'
import { EventEmitter } from './events.ts'
import { StringDecoder } from './string-decoder.ts'

export type Done = (error?: unknown, result?: any) => void

export const soon: (run: () => void) => void = globals.queueMicrotask
export const closedEarly = () => coded('ERR_STREAM_PREMATURE_CLOSE', 'Premature close', Error)

export class Stream extends EventEmitter {
  destroyed = false
  closed = false
  errored: unknown = null
  /** Each is there only on a stream that has that side. */
  declare readableEnded?: boolean
  declare writableFinished?: boolean
  #destroysItself: boolean

  constructor(options: any = {}) {
    super()
    this.#destroysItself = options.autoDestroy ?? true
    for (const name of ['read', 'write', 'final', 'transform', 'flush', 'destroy']) {
      if (typeof options[name] === 'function') Object.assign(this, { [`_${name}`]: options[name] })
    }
    const abort = () => this.destroy(aborted(options.signal))
    if (options.signal?.aborted) soon(abort)
    else options.signal?.addEventListener('abort', abort)
  }

  _destroy(error: unknown, done: Done): void { done(error) }

  destroy(error?: unknown): this {
    if (this.destroyed) return this
    this.destroyed = true
    this.errored = error ?? null
    this._destroy(this.errored, failure => soon(() => {
      this.closed = true
      try {
        if (failure) this.emit('error', failure)
      } finally {
        this.emit('close')
      }
    }))
    return this
  }

  protected sideEnded(): void {
    if (this.#destroysItself && this.readableEnded !== false && this.writableFinished !== false) this.destroy()
  }
}

export class Readable extends Stream {
  override readableEnded = false
  readableFlowing: boolean | null = null
  readableLength = 0
  readableObjectMode: boolean
  readableHighWaterMark: number
  #queue: any[] = []
  #decoder?: StringDecoder
  #isSourceDone = false
  #isReading = false
  #hasBeenRead = false
  #isScheduled = false
  /** Whether something has come since `readable` was last emitted. */
  #hasNews = false
  #pipes = new Map<unknown, () => void>()

  static from(source: any, options?: object): Readable {
    const all = typeof source === 'string' || source instanceof Uint8Array ? [source] : source
    const iterator = (all[Symbol.asyncIterator] ?? all[Symbol.iterator]).call(all)
    const readable: Readable = new Readable({
      objectMode: true,
      ...options,
      read() {
        const next = async () => {
          const { done, value } = await iterator.next()
          readable.push(done ? null : await value)
        }
        next().catch(error => readable.destroy(error))
      },
      destroy(error: unknown, done: Done) {
        Promise.try(() => iterator.return?.()).then(() => done(error), done)
      },
    })
    return readable
  }

  static fromWeb(source: unknown, options?: object): Readable {
    return Readable.from(source, { objectMode: false, ...options })
  }

  constructor(options: any = {}) {
    super(options)
    this.readableObjectMode = Boolean(options.objectMode || options.readableObjectMode)
    this.readableHighWaterMark = options.highWaterMark ?? (this.readableObjectMode ? 16 : 64 << 10)
    if (options.encoding) this.setEncoding(options.encoding)
  }

  get readable(): boolean { return !this.destroyed && !this.readableEnded }

  _read(_size: number): void {
    throw coded('ERR_METHOD_NOT_IMPLEMENTED', 'The _read() method is not implemented', Error)
  }

  setEncoding(encoding: string): this {
    this.#decoder = new StringDecoder(encoding)
    const queued = this.#queue.splice(0)
    this.readableLength = 0
    for (const chunk of queued) this.#add(this.#decoder.write(chunk))
    return this
  }

  #sizeOf(chunk: any): number { return this.readableObjectMode ? 1 : chunk.length }

  #add(chunk: any, at = this.#queue.length): void {
    if (this.#sizeOf(chunk) === 0) return
    this.#queue.splice(at, 0, chunk)
    this.readableLength += this.#sizeOf(chunk)
  }

  push(chunk: any, encoding?: string): boolean {
    this.#isReading = false
    this.#hasNews = true
    if (chunk === null) {
      this.#isSourceDone = true
      if (this.#decoder && !this.readableObjectMode) this.#add(this.#decoder.end())
    } else if (this.readableObjectMode) {
      this.#add(chunk)
    } else if (chunk !== undefined) {
      const bytes = asBuffer(toBytes(chunk, encoding))
      this.#add(this.#decoder?.write(bytes) ?? bytes)
    }
    this.#schedule()
    return !this.#isSourceDone && this.readableLength < this.readableHighWaterMark
  }

  unshift(chunk: any): void {
    this.#add(this.readableObjectMode || this.#decoder ? chunk : asBuffer(toBytes(chunk)), 0)
    this.#schedule()
  }

  read(size?: number): any {
    this.#hasBeenRead = true
    this.#fill(size)
    const isShort = size !== undefined && !this.readableObjectMode && size > this.readableLength && !this.#isSourceDone
    if (this.#queue.length === 0 || size === 0 || isShort) {
      if (this.#isSourceDone) this.#schedule()
      return null
    }
    const chunk = this.#take(size)
    this.emit('data', chunk)
    this.#schedule()
    return chunk
  }

  #take(size: number | undefined): any {
    let chunk
    if (this.readableObjectMode || (this.readableFlowing && size === undefined)) {
      chunk = this.#queue.shift()
    } else {
      const all = this.#decoder ? this.#queue.join('') : Buffer.concat(this.#queue)
      chunk = all.slice(0, size)
      this.#queue = chunk.length < all.length ? [all.slice(size)] : []
    }
    this.readableLength -= this.#sizeOf(chunk)
    return chunk
  }

  #fill(wanted = 0): void {
    const isFull = this.readableLength >= Math.max(this.readableHighWaterMark, wanted, 1)
    if (isFull || this.#isReading || this.#isSourceDone || this.destroyed) return
    this.#isReading = true
    try {
      this._read(this.readableHighWaterMark)
    } catch (error) {
      this.destroy(error)
    }
  }

  #schedule(): void {
    if (this.#isScheduled) return
    this.#isScheduled = true
    soon(() => {
      this.#isScheduled = false
      this.#deliver()
    })
  }

  #deliver(): void {
    const isPulled = this.listenerCount('readable') > 0
    if (this.destroyed || this.readableEnded || (this.readableFlowing === null && !isPulled && !this.#hasBeenRead)) return
    if (isPulled && this.#hasNews) {
      this.#hasNews = false
      this.emit('readable')
    }
    while (!isPulled && this.readableFlowing && !this.destroyed && this.#queue.length > 0) this.read()
    this.#fill()
    if (this.#isSourceDone && this.#queue.length === 0 && !this.destroyed) {
      this.readableEnded = true
      this.emit('end')
      this.sideEnded()
    }
  }

  override on(name: string | symbol, listener: (...args: any[]) => unknown): this {
    super.on(name, listener)
    if (name === 'data' && this.readableFlowing !== false) this.resume()
    if (name === 'readable') this.#schedule()
    return this
  }

  override addListener(name: string | symbol, listener: (...args: any[]) => unknown): this { return this.on(name, listener) }
  isPaused(): boolean { return this.readableFlowing === false }

  pause(): this {
    this.readableFlowing = false
    return this
  }

  resume(): this {
    this.readableFlowing = true
    this.#schedule()
    return this
  }

  pipe(target: any, { end = true } = {}): any {
    const pass = (chunk: unknown) => {
      if (target.write(chunk) === false) this.pause()
    }
    const resume = () => this.resume()
    const finish = () => end && target.end()
    this.#pipes.set(target, () => {
      this.off('data', pass).off('end', finish)
      target.off('drain', resume)
    })
    target.on('drain', resume).once('close', () => this.unpipe(target))
    if (this.readableEnded) soon(finish)
    this.once('end', finish).on('data', pass).resume()
    target.emit('pipe', this)
    return target
  }

  unpipe(only?: unknown): this {
    for (const [target, detach] of this.#pipes) {
      if (only && only !== target) continue
      detach()
      this.#pipes.delete(target)
    }
    return this.#pipes.size === 0 ? this.pause() : this
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<any> {
    let wake: (() => void) | undefined
    for (const name of ['readable', 'end', 'error', 'close']) this.on(name, () => wake?.())
    try {
      for (;;) {
        const chunk = this.destroyed ? null : this.read()
        if (chunk !== null) yield chunk
        else if (this.errored) throw this.errored
        else if (this.readableEnded) return
        else if (this.destroyed) throw closedEarly()
        else await new Promise<void>(resolve => { wake = resolve })
      }
    } finally {
      if (!this.readableEnded) this.destroy()
    }
  }

  toArray(): Promise<unknown[]> { return Array.fromAsync(this) }
}
lacking(Readable, ['compose', 'drop', 'every', 'filter', 'find', 'flatMap', 'forEach', 'map', 'reduce', 'some', 'take', 'wrap'])
