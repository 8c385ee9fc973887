// `node:readline`: the lines of a stream. A plugin has no terminal to prompt on.

import { lacking } from './errors.ts'
import { EventEmitter, on } from './events.ts'
import { StringDecoder } from './string-decoder.ts'

class Interface extends EventEmitter {
  closed = false
  #input: any
  #decoder = new StringDecoder()
  #rest = ''
  /** A line feed that comes next belongs to the carriage return that ended the last chunk. */
  #isAfterReturn = false

  constructor(options: any) {
    super()
    this.#input = options.input ?? options
    this.#input.on('data', this.#hear).on('end', this.#end).on('error', (error: unknown) => this.emit('error', error))
    this.#input.resume()
  }

  #hear = (chunk: any): void => {
    const decoded = this.#decoder.write(chunk)
    const text = this.#isAfterReturn && decoded.startsWith('\n') ? decoded.slice(1) : decoded
    this.#isAfterReturn = decoded.endsWith('\r')
    const lines = text.split(/\r\n|\n|\r/)
    lines[0] = this.#rest + lines[0]
    this.#rest = lines.pop()!
    for (const line of lines) this.emit('line', line)
  }

  #end = (): void => {
    const last = this.#rest + this.#decoder.end()
    if (last) this.emit('line', last)
    this.close()
  }

  pause(): this {
    this.#input.pause()
    return this
  }

  resume(): this {
    this.#input.resume()
    return this
  }

  close(): void {
    if (this.closed) return
    this.closed = true
    this.#input.off('data', this.#hear).off('end', this.#end).pause()
    this.emit('close')
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    if (this.closed) return
    try {
      for await (const [line] of on(this, 'line', { close: ['close'] })) yield line
    } finally {
      this.close()
    }
  }
}
lacking(Interface, ['prompt', 'question', 'write'])

const promises = { Interface, createInterface: (options: unknown) => new Interface(options) }

export default { ...promises, promises: { ...promises } }
