// File operations are written once, as generators of system calls, and run either at once or by promise.

import { later, wait } from '../host.ts'
import { fromUtf8 } from '../web/text.ts'
import { asSystemError, coded, wrongType } from './errors.ts'
import { fileURLToPath } from './url.ts'

export type Steps<T = any> = Generator<unknown, T, any>

export function runNow<T>(steps: Steps<T>): T {
  let step = steps.next()
  while (!step.done) {
    let answer
    try {
      answer = wait('node', step.value)
    } catch (error) {
      step = steps.throw(error)
      continue
    }
    step = steps.next(answer)
  }
  return step.value
}

export async function runLater<T>(steps: Steps<T>): Promise<T> {
  let step = steps.next()
  while (!step.done) step = await later('node', step.value).then(answer => steps.next(answer), error => steps.throw(error))
  return step.value
}

export function pathOf(given: any, name = 'path'): string {
  const isUrl = given?.[Symbol.toStringTag] === 'URL'
  const path = isUrl ? fileURLToPath(given) : given instanceof Uint8Array ? fromUtf8(given) : given
  if (typeof path !== 'string') throw wrongType(name, 'of type string or an instance of Buffer or URL', given)
  if (path.includes('\0')) throw coded('ERR_INVALID_ARG_VALUE', `The argument '${name}' must be without null bytes`)
  return path
}

/** What an error says that it happened to. */
export interface Subject {
  syscall: string
  path?: string
  dest?: string
}

export function described(error: any, subject: Subject): Error {
  const { syscall, path, dest } = subject
  if (asSystemError(error).errno === undefined) return error
  const paths = (path === undefined ? '' : ` '${path}'`) + (dest === undefined ? '' : ` -> '${dest}'`)
  return Object.assign(error, subject, { message: `${error.code}: ${error.message}, ${syscall}${paths}` })
}

/** One system call. Its answer has a `value`, and in base64 any `data` that was read. */
export function* request(path: string, action: unknown, subject: Subject, data?: Uint8Array): Steps {
  try {
    return yield { file: [{ path, action }, data?.toBase64()] }
  } catch (error: any) {
    // Node opens a folder without complaint, and fails to read it.
    const isFolderRead = error.code === 'EISDIR' && Object.hasOwn(action as object, 'read')
    throw described(error, isFolderRead ? { syscall: 'read' } : subject)
  }
}

export function* call(syscall: string, path: string, action: unknown): Steps {
  return (yield* request(path, action, { syscall, path })).value
}

/** `undefined` in place of an error with one of these codes. */
export function* unless<T>(codes: string[], steps: Steps<T>): Steps<T | undefined> {
  try {
    return yield* steps
  } catch (error: any) {
    if (!codes.includes(error.code)) throw error
    return undefined
  }
}

export function optionsOf(given: any): any {
  return typeof given === 'string' ? { encoding: given } : given ?? {}
}

export function modeOf(given: unknown, usual: number): number {
  return typeof given === 'string' ? Number.parseInt(given, 8) : given as number ?? usual
}
