// Applies standard decorators to a class or a method, for TypeScript that was stripped here.

type Decorator = (value: any, context: object) => any

export default function decorate(decorators: Decorator[], target: any, key?: string, kind?: unknown): unknown {
  const isClass = key === undefined
  const member = isClass ? undefined : Object.getOwnPropertyDescriptor(target, key)
  if (!isClass && (kind === undefined || typeof member?.value !== 'function')) {
    throw new TypeError(`the decorator of \`${key}\` needs a build; only classes and methods can have one here`)
  }
  const isStatic = typeof target === 'function'
  const initializers: (() => void)[] = []
  const addInitializer = (initializer: () => void) => {
    if (!isStatic) throw new TypeError(`the decorator of \`${key}\` needs a build, since it adds an initializer`)
    initializers.push(initializer)
  }
  const context = isClass
    ? { kind: 'class', name: target.name, addInitializer }
    : { kind: 'method', name: key, static: isStatic, private: false, addInitializer }
  const apply = (value: unknown, decorator: Decorator) => decorator(value, context) ?? value
  const value = decorators.reduceRight(apply, isClass ? target : member!.value)
  if (!isClass) Object.defineProperty(target, key, { ...member, value })
  for (const initializer of initializers) initializer.call(isClass ? value : target)
  return value
}
