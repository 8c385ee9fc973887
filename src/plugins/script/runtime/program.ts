// The entry of a program: gives it its functions, and runs it.

import './globals.ts'
import { globals, handlers, later, namespace } from './host.ts'

export { receive, settle } from './host.ts'

let running = 0
let idle: (() => void) | undefined

function lend(name: string): (...args: unknown[]) => Promise<unknown> {
  return (...args) => {
    running++
    return later(name, args).finally(() => {
      if (--running === 0) idle?.()
    })
  }
}

handlers.run = async (main: string, functions: string[], prelude: string) => {
  for (const name of functions) {
    const dot = name.indexOf('.')
    const holder = dot < 0 ? globals : (globals[name.slice(0, dot)] ??= namespace(name.slice(0, dot)))
    holder[name.slice(dot + 1)] = lend(name)
  }
  new Function(prelude)()
  const result = await (await import(main)).default()
  // Work that was started and not awaited, as by a bare `main()`, is seen through. The timer lets
  // what follows from a call make its own calls first.
  while (running > 0) {
    await new Promise<void>(resolve => { idle = resolve })
    await new Promise(resolve => globals.setTimeout(resolve))
  }
  return result
}
