// `ReadableStream`, as far as reading a body or making one takes.

interface Source {
  start?(controller: Controller): unknown
  pull?(controller: Controller): unknown
  cancel?(reason: unknown): unknown
}

interface Controller {
  enqueue(chunk: unknown): void
  close(): void
  error(reason: unknown): void
}

export class ReadableStream {
  locked = false
  #queue: unknown[] = []
  #isClosed = false
  #failure?: { reason: unknown }
  #changed = Promise.withResolvers<void>()
  /** Settles when the source has done all that it was asked, which is one thing at a time. */
  #asked: Promise<unknown>
  #source: Source
  #controller: Controller = {
    enqueue: chunk => this.#change(() => this.#queue.push(chunk)),
    close: () => this.#change(() => { this.#isClosed = true }),
    error: reason => this.#change(() => { this.#failure ??= { reason } }),
  }

  constructor(source: Source = {}) {
    this.#source = source
    this.#asked = Promise.resolve(source.start?.(this.#controller)).catch(this.#controller.error)
  }

  #change(change: () => void): void {
    change()
    this.#changed.resolve()
    this.#changed = Promise.withResolvers()
  }

  async #read(): Promise<{ done: boolean, value: any }> {
    for (;;) {
      if (this.#failure) throw this.#failure.reason
      if (this.#queue.length > 0) return { done: false, value: this.#queue.shift() }
      if (this.#isClosed) return { done: true, value: undefined }
      const pull = () => (this.#isClosed ? undefined : this.#source.pull?.(this.#controller))
      const changed = this.#changed.promise
      this.#asked = this.#asked.then(pull).catch(this.#controller.error)
      await changed
    }
  }

  async cancel(reason?: unknown): Promise<void> {
    this.#queue = []
    this.#controller.close()
    await this.#source.cancel?.(reason)
  }

  getReader() {
    if (this.locked) throw new TypeError('Invalid state: ReadableStream is locked')
    this.locked = true
    return {
      read: () => this.#read(),
      cancel: (reason?: unknown) => this.cancel(reason),
      releaseLock: () => { this.locked = false },
    }
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<any> {
    const reader = this.getReader()
    try {
      for (let part; !(part = await reader.read()).done;) yield part.value
    } finally {
      reader.releaseLock()
      if (!this.#isClosed) await this.cancel()
    }
  }
}
