// `node:assert`: the checks that libraries make of themselves. Those that only tests use are absent.

import { isDeepEqual } from './deep-equal.ts'
import { inspect } from './inspect.ts'

class AssertionError extends Error {
  override name = 'AssertionError'
  code = 'ERR_ASSERTION'

  constructor({ message, ...details }: any) {
    super(message ?? `${inspect(details.actual)} ${details.operator} ${inspect(details.expected)}`)
    Object.assign(this, details)
  }
}

function fail(message: unknown = 'Failed', details: object = {}): never {
  throw message instanceof Error ? message : new AssertionError({ ...details, message })
}

const check = (operator: string, holds: (actual: any, expected: any) => boolean) =>
  (actual: unknown, expected: unknown, message?: unknown) => {
    if (!holds(actual, expected)) fail(message ?? null, { actual, expected, operator })
  }

const isTruthy = check('==', Boolean)
const shared = {
  AssertionError,
  fail,
  ok: (value: unknown, message?: unknown) => isTruthy(value, true, message),
  ifError: (value: unknown) => value === null || value === undefined || fail(value),
  match: check('match', (text, pattern) => pattern.test(text)),
  doesNotMatch: check('doesNotMatch', (text, pattern) => !pattern.test(text)),
  strictEqual: check('strictEqual', Object.is),
  notStrictEqual: check('notStrictEqual', (actual, expected) => !Object.is(actual, expected)),
  deepStrictEqual: check('deepStrictEqual', (actual, expected) => isDeepEqual(actual, expected, true)),
  notDeepStrictEqual: check('notDeepStrictEqual', (actual, expected) => !isDeepEqual(actual, expected, true)),
}

const strict = Object.assign(shared.ok.bind(null), shared, {
  equal: shared.strictEqual,
  notEqual: shared.notStrictEqual,
  deepEqual: shared.deepStrictEqual,
  notDeepEqual: shared.notDeepStrictEqual,
})

export default Object.assign(shared.ok.bind(null), shared, {
  equal: check('==', (actual, expected) => actual == expected || Object.is(actual, expected)),
  notEqual: check('!=', (actual, expected) => actual != expected && !Object.is(actual, expected)),
  deepEqual: check('deepEqual', (actual, expected) => isDeepEqual(actual, expected, false)),
  notDeepEqual: check('notDeepEqual', (actual, expected) => !isDeepEqual(actual, expected, false)),
  strict: Object.assign(strict, { strict }),
})
