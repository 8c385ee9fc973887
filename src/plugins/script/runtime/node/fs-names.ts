// The operations of `node:fs` on names and folders.

import { natives } from '../host.ts'
import { inEncoding, toBytes } from './buffer.ts'
import { coded } from './errors.ts'
import { type Steps, call, modeOf, optionsOf, pathOf, request, unless } from './fs-calls.ts'
import { copyFile } from './fs-content.ts'
import { Dirent, Stats } from './fs-entries.ts'
import { dirname, isAbsolute, join, resolve } from './path.ts'

const MISSING = ['ENOENT', 'ENOTDIR']

const nameAs = (name: string, options: unknown) => inEncoding(toBytes(name), optionsOf(options).encoding ?? 'utf8')

function* statAs(syscall: string, action: string, path: unknown, options: any): Steps<Stats | undefined> {
  const steps = call(syscall, pathOf(path), action)
  const fields = yield* (options?.throwIfNoEntry === false ? unless(MISSING, steps) : steps)
  return fields && new Stats(fields, options?.bigint)
}

export const stat = (path: unknown, options?: unknown) => statAs('stat', 'stat', path, options)
export const lstat = (path: unknown, options?: unknown) => statAs('lstat', 'statLink', path, options)

export function* access(path: unknown, mode = 0): Steps<void> {
  yield* call('access', pathOf(path), { access: mode })
}

export function* realpath(path: unknown, options?: unknown): Steps {
  return nameAs(yield* call('realpath', pathOf(path), 'realPath'), options)
}

export function* readlink(path: unknown, options?: unknown): Steps {
  return nameAs(yield* call('readlink', pathOf(path), 'readLink'), options)
}

export function* readdir(given: unknown, options?: unknown): Steps<any[]> {
  const { withFileTypes, recursive } = optionsOf(options)
  const top = pathOf(given)
  const found = []
  const folders = ['']
  for (const inside of folders) {
    const folder = inside ? join(top, inside) : top
    for (const [name, kind] of yield* call('scandir', folder, 'readDir')) {
      const entry = new Dirent(name, folder, kind)
      const path = inside ? `${inside}/${name}` : name
      found.push(withFileTypes ? entry : nameAs(path, options))
      if (recursive && entry.isDirectory()) folders.push(path)
    }
  }
  return found
}

/** With `recursive`, it gives the first folder that it made. */
export function* mkdir(given: unknown, options?: any): Steps<string | undefined> {
  const path = pathOf(given)
  const makeDir = modeOf(typeof options === 'object' ? options?.mode : options, 0o777)
  const make = (folder: string) => request(folder, { makeDir }, { syscall: 'mkdir', path })
  if (!options?.recursive) return void (yield* make(path))
  function* ensure(folder: string, mayLackParent: boolean): Steps<string | undefined> {
    try {
      yield* make(folder)
      return folder
    } catch (error: any) {
      if (error.code === 'EEXIST' && (yield* unless(MISSING, stat(folder)))?.isDirectory()) return undefined
      if (error.code !== 'ENOENT' || !mayLackParent || dirname(folder) === folder) throw error
      const first = yield* ensure(dirname(folder), true)
      const last = yield* ensure(folder, false)
      return first ?? last
    }
  }
  return yield* ensure(path, true)
}

export function* mkdtemp(prefix: unknown, options?: unknown): Steps {
  const start = pathOf(prefix, 'prefix')
  const path = start + natives.random(6).toBase64().replace(/[+/]/g, 'x').slice(0, 6)
  yield* request(path, { makeDir: 0o700 }, { syscall: 'mkdtemp', path: `${start}XXXXXX` })
  return nameAs(path, options)
}

export function* unlink(path: unknown): Steps<void> {
  yield* call('unlink', pathOf(path), 'unlink')
}

export function* rmdir(path: unknown, options?: any): Steps<void> {
  if (options?.recursive) return yield* rm(path, options)
  yield* call('rmdir', pathOf(path), 'removeDir')
}

export function* rm(given: unknown, { force = false, recursive = false } = {}): Steps<void> {
  const path = pathOf(given)
  const entry = yield* unless(force ? MISSING : [], lstat(path))
  if (!entry) return
  if (!entry.isDirectory()) return yield* unless(['ENOENT'], unlink(path))
  if (!recursive) {
    throw Object.assign(coded('ERR_FS_EISDIR', `Path is a directory: ${path}`, Error), { errno: 21, syscall: 'rm', path })
  }
  for (const name of yield* readdir(path)) yield* rm(`${path}/${name}`, { force: true, recursive })
  yield* unless(['ENOENT'], rmdir(path))
}

function* withSecondPath(syscall: string, from: unknown, to: unknown): Steps<void> {
  const subject = { syscall, path: pathOf(from, 'oldPath'), dest: pathOf(to, 'newPath') }
  yield* request(subject.path, { [syscall]: subject.dest }, subject)
}

export const rename = (from: unknown, to: unknown) => withSecondPath('rename', from, to)
export const link = (from: unknown, to: unknown) => withSecondPath('link', from, to)

export function* symlink(target: unknown, path: unknown): Steps<void> {
  const subject = { syscall: 'symlink', path: pathOf(target, 'target'), dest: pathOf(path) }
  yield* request(subject.dest, { symlink: subject.path }, subject)
}

export function* chmod(path: unknown, mode: unknown): Steps<void> {
  yield* call('chmod', pathOf(path), { chmod: modeOf(mode, Number.NaN) })
}

export function* truncate(path: unknown, length = 0): Steps<void> {
  yield* call('open', pathOf(path), { truncate: Math.max(length, 0) })
}

export function* utimes(path: unknown, ...given: unknown[]): Steps<void> {
  const times = given.slice(0, 2).map(time => Number(time) / (time instanceof Date ? 1000 : 1))
  yield* call('utime', pathOf(path), { times })
}

/** `filter` has to answer at once. */
export function* cp(source: unknown, target: unknown, options: any = {}): Steps<void> {
  const from = pathOf(source, 'src')
  const to = pathOf(target, 'dest')
  const isWanted = options.filter?.(from, to) ?? true
  if (isWanted instanceof Promise) throw coded('ERR_INVALID_RETURN_VALUE', 'the filter of fs.cp cannot be async in dsh')
  if (!isWanted) return
  const entry = (yield* (options.dereference ? stat : lstat)(from))!
  if (`${resolve(to)}/`.startsWith(`${resolve(from)}/`)) {
    throw coded('ERR_FS_CP_EINVAL', `Cannot copy ${from} to itself or into itself, as ${to}`, Error)
  }
  if (entry.isDirectory()) {
    if (!options.recursive) throw coded('ERR_FS_EISDIR', `Recursive option not enabled, cannot copy a directory: ${from}`, Error)
    yield* mkdir(to, { recursive: true })
    for (const name of yield* readdir(from)) yield* cp(join(from, name), join(to, name), options)
    return
  }
  if (yield* unless(MISSING, lstat(to))) {
    if (options.force === false && options.errorOnExist) throw coded('ERR_FS_CP_EEXIST', `${to} already exists`, Error)
    if (options.force === false) return
    if (entry.isSymbolicLink()) yield* unlink(to)
  }
  yield* mkdir(dirname(to), { recursive: true })
  if (entry.isSymbolicLink()) {
    const text = yield* readlink(from)
    return yield* symlink(options.verbatimSymlinks || isAbsolute(text) ? text : resolve(dirname(from), text), to)
  }
  yield* copyFile(from, to, options.mode)
  if (options.preserveTimestamps) yield* utimes(to, entry.atime, entry.mtime)
}
