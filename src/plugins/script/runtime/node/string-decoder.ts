// `node:string_decoder`: text from bytes that come in pieces, which may split a character.

import { joined, unfinishedUtf16, unfinishedUtf8 } from '../web/text.ts'
import { toBytes } from './buffer.ts'
import { encodingOf } from './encodings.ts'

export class StringDecoder {
  readonly encoding: string
  #held: Uint8Array = new Uint8Array()

  constructor(encoding?: string) {
    this.encoding = encodingOf(encoding).name
  }

  write(chunk: string | ArrayBufferView): string {
    if (typeof chunk === 'string') return chunk
    const bytes = joined([this.#held, toBytes(chunk)])
    const whole = bytes.length - this.#unfinished(bytes)
    this.#held = bytes.slice(whole)
    return encodingOf(this.encoding).decode(bytes.subarray(0, whole))
  }

  end(chunk: string | ArrayBufferView = ''): string {
    const text = this.write(chunk) + encodingOf(this.encoding).decode(this.#held)
    this.#held = new Uint8Array()
    return text
  }

  #unfinished(bytes: Uint8Array): number {
    if (this.encoding === 'utf8') return unfinishedUtf8(bytes)
    if (this.encoding === 'utf16le') return unfinishedUtf16(bytes)
    return this.encoding.startsWith('base64') ? bytes.length % 3 : 0
  }
}

export default { StringDecoder }
