// `node:path`, for POSIX.

import { checkString, wrongType } from './errors.ts'
import { cwd } from './machine.ts'

function namesIn(path: string): string[] {
  const names: string[] = []
  for (const name of path.split('/')) {
    if (name === '' || name === '.') continue
    if (name !== '..') names.push(name)
    else if (names.length > 0 && names.at(-1) !== '..') names.pop()
    else if (!path.startsWith('/')) names.push(name)
  }
  return names
}

export function isAbsolute(path: string): boolean {
  checkString('path', path)
  return path.startsWith('/')
}

export function normalize(path: string): string {
  const root = isAbsolute(path) ? '/' : ''
  const names = namesIn(path).join('/')
  if (root && !names) return root
  return root + (names || '.') + (path.endsWith('/') ? '/' : '')
}

export function join(...paths: string[]): string {
  for (const path of paths) checkString('path', path)
  return normalize(paths.filter(Boolean).join('/'))
}

export function resolve(...paths: string[]): string {
  let whole = ''
  for (let at = paths.length - 1; at >= 0 && !whole.startsWith('/'); at--) {
    checkString(`paths[${at}]`, paths[at])
    if (paths[at]) whole = `${paths[at]}/${whole}`
  }
  return `/${namesIn(whole.startsWith('/') ? whole : `${cwd()}/${whole}`).join('/')}`
}

export function relative(from: string, to: string): string {
  checkString('from', from)
  checkString('to', to)
  const left = namesIn(resolve(from))
  const right = namesIn(resolve(to))
  let shared = 0
  while (shared < left.length && left[shared] === right[shared]) shared++
  return [...left.slice(shared).fill('..'), ...right.slice(shared)].join('/')
}

/** Where the last name starts and ends. */
function lastName(path: string): { start: number, end: number } {
  checkString('path', path)
  let end = path.length
  while (path[end - 1] === '/') end--
  return { start: end > 0 ? path.lastIndexOf('/', end - 1) + 1 : 0, end }
}

export function dirname(path: string): string {
  const { start } = lastName(path)
  if (start <= 1) return path.startsWith('/') ? '/' : '.'
  return start === 2 && path.startsWith('/') ? '//' : path.slice(0, start - 1)
}

export function basename(path: string, suffix?: string): string {
  if (suffix !== undefined) checkString('suffix', suffix)
  const { start, end } = lastName(path)
  const name = path.slice(start, end)
  if (suffix === path) return ''
  return suffix && name !== suffix && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name
}

export function extname(path: string): string {
  const name = basename(path)
  const dot = name.lastIndexOf('.')
  return dot <= 0 || name === '..' ? '' : name.slice(dot)
}

function parse(path: string) {
  const { start } = lastName(path)
  const root = path.startsWith('/') ? '/' : ''
  const base = basename(path)
  // Node finds an extension here that its own `extname` does not.
  const ext = base === '..' && start === 1 ? '.' : extname(path)
  return { root, dir: start > 1 ? path.slice(0, start - 1) : root, base, ext, name: base.slice(0, base.length - ext.length) }
}

function format(parts: Partial<ReturnType<typeof parse>>): string {
  if (typeof parts !== 'object' || parts === null) throw wrongType('pathObject', 'of type object', parts)
  const { root, dir, name, ext } = parts
  const base = parts.base || `${name || ''}${ext && !ext.startsWith('.') ? '.' : ''}${ext || ''}`
  return !dir || dir === root ? `${root || ''}${base}` : `${dir}/${base}`
}

const toNamespacedPath = (path: string) => path
const path = {
  sep: '/', delimiter: ':',
  basename, dirname, extname, format, isAbsolute, join, normalize, parse, relative, resolve, toNamespacedPath,
}

export default Object.assign(path, { posix: path })
