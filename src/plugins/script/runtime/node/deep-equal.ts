// Whether two values have the same content, as `util.isDeepStrictEqual` and `node:assert` judge it.

const isObject = (value: unknown): value is any => typeof value === 'object' && value !== null
const tagOf = (value: object) => Object.prototype.toString.call(value)

export function isDeepEqual(first: unknown, second: unknown, isStrict: boolean): boolean {
  /** The pairs that are being compared. One that comes up again within itself is taken as equal. */
  const open: [object, object][] = []

  const keysOf = (value: object) =>
    (isStrict ? Reflect.ownKeys(value).filter(key => Object.prototype.propertyIsEnumerable.call(value, key)) : Object.keys(value))

  function haveSameItems(left: Iterable<unknown>, right: Iterable<unknown>): boolean {
    const unmatched = [...right]
    return [...left].every(item => {
      const at = unmatched.findIndex(other => areEqual(item, other))
      return at >= 0 && unmatched.splice(at, 1)
    }) && unmatched.length === 0
  }

  function haveSameContent(left: any, right: any): boolean {
    if (left instanceof Map || left instanceof Set) return haveSameItems(left, right)
    if (left instanceof Error) return left.name === right.name && left.message === right.message && areEqual(left.cause, right.cause)
    if (left instanceof RegExp || tagOf(left) === '[object URL]') return String(left) === String(right)
    if (left instanceof ArrayBuffer) return areEqual(new Uint8Array(left), new Uint8Array(right))
    if (Array.isArray(left)) return left.length === right.length
    const isBoxed = [Date, Number, String, Boolean].some(kind => left instanceof kind)
    return !isBoxed || Object.is(left.valueOf(), right.valueOf())
  }

  function areEqual(left: unknown, right: unknown): boolean {
    if (Object.is(left, right)) return true
    if (!isObject(left) || !isObject(right)) return !isStrict && !isObject(left) && !isObject(right) && left == right
    if (tagOf(left) !== tagOf(right) || (isStrict && Object.getPrototypeOf(left) !== Object.getPrototypeOf(right))) return false
    if (open.some(pair => pair[0] === left && pair[1] === right)) return true
    open.push([left, right])
    const keys = keysOf(left)
    const isSame = keys.length === keysOf(right).length && haveSameContent(left, right) &&
      keys.every(key => Object.hasOwn(right, key) && areEqual(left[key], right[key]))
    open.pop()
    return isSame
  }

  return areEqual(first, second)
}
