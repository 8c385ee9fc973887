// Errors with the codes that Node gives them, and what stands in for all that dsh lacks.

export function coded(code: string, message: string, kind: new (message: string) => Error = TypeError): any {
  return Object.assign(new kind(message), { code })
}

export function wrongType(name: string, expected: string, value: unknown): Error {
  const received = value === null || value === undefined ? value : `type ${typeof value}`
  return coded('ERR_INVALID_ARG_TYPE', `The "${name}" argument must be ${expected}. Received ${received}`)
}

export function checkString(name: string, value: unknown): asserts value is string {
  if (typeof value !== 'string') throw wrongType(name, 'of type string', value)
}

export function checkRange(name: string, value: unknown, least: number | bigint, most: number | bigint): void {
  if (typeof value !== typeof most) throw wrongType(name, `of type ${typeof most}`, value)
  if ((value as number) >= least && (value as number) <= most) return
  const message = `The value of "${name}" is out of range. It must be >= ${least} and <= ${most}. Received ${value}`
  throw coded('ERR_OUT_OF_RANGE', message, RangeError)
}

export function aborted(signal?: { reason: unknown }): Error {
  const error = new Error('The operation was aborted', { cause: signal?.reason })
  return Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' })
}

export function unavailable(name: string): Error {
  return coded('ERR_FEATURE_UNAVAILABLE_ON_PLATFORM', `dsh has no \`${name}\`: it has only part of Node`, Error)
}

/** It can be imported, extended and passed around. To call it, or to take it for a value, throws. */
export function absent(name: string): any {
  function standIn(): never {
    throw unavailable(name)
  }
  return new Proxy(standIn, {
    get(self, key) {
      if (key === Symbol.toPrimitive || key === Symbol.iterator) return standIn
      if (key in self || typeof key === 'symbol' || key === 'then') return Reflect.get(self, key)
      return absent(`${name}.${key}`)
    },
  })
}

/** Gives a class the methods that it has in Node and not here, so that their errors name them. */
export function lacking(kind: { name: string, prototype: object }, methods: string[]): void {
  for (const method of methods) {
    Object.defineProperty(kind.prototype, method, { value: absent(`${kind.name}#${method}`), writable: true })
  }
}

/** What the grants or the sandbox refused looks to the plugin like what the system refused. */
export function asSystemError(error: any): any {
  if (error.code !== 'PERMISSION_DENIED') return error
  return Object.assign(error, { name: 'Error', code: 'EACCES', errno: -13 })
}
