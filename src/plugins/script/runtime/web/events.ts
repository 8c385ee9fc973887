// `EventTarget` and its events. There is no tree for them to bubble through.

export class Event {
  target: EventTarget | null = null
  defaultPrevented = false
  readonly cancelable: boolean

  constructor(readonly type: string, { cancelable = false } = {}) {
    this.cancelable = cancelable
  }

  preventDefault(): void {
    this.defaultPrevented ||= this.cancelable
  }
}

export class CustomEvent extends Event {
  readonly detail: unknown

  constructor(type: string, options: { cancelable?: boolean, detail?: unknown } = {}) {
    super(type, options)
    this.detail = options.detail ?? null
  }
}

export class EventTarget {
  /** For each type, each listener and whether it hears only once. */
  #listeners = new Map<string, Map<any, boolean>>()

  addEventListener(type: string, listener: unknown, options?: any): void {
    if (options?.signal?.aborted) return
    if (!this.#listeners.has(type)) this.#listeners.set(type, new Map())
    this.#listeners.get(type)!.set(listener, Boolean(options?.once))
    options?.signal?.addEventListener('abort', () => this.removeEventListener(type, listener))
  }

  removeEventListener(type: string, listener: unknown): void {
    this.#listeners.get(type)?.delete(listener)
  }

  dispatchEvent(event: Event): boolean {
    event.target = this
    for (const [listener, isOnce] of new Map(this.#listeners.get(event.type))) {
      if (isOnce) this.removeEventListener(event.type, listener)
      if (typeof listener === 'function') listener.call(this, event)
      else listener.handleEvent(event)
    }
    return !event.defaultPrevented
  }
}
