// Reading and writing what files hold. An open file is its path and a position: none stays open.

import { bytesOf, joined } from '../web/text.ts'
import { inEncoding, toBytes } from './buffer.ts'
import { aborted, coded, wrongType } from './errors.ts'
import { type Steps, type Subject, call, described, modeOf, optionsOf, pathOf, request } from './fs-calls.ts'
import { Stats, constants } from './fs-entries.ts'

/** The most that goes to the host, or comes from it, in one call. */
const CHUNK = 4 << 20
const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = constants

interface OpenFile {
  path: string
  flags: number
  position: number
}

const openFiles = new Map<number, OpenFile>()
let lastDescriptor = 2

function flagsOf(given: string | number): number {
  if (typeof given === 'number') return given
  const kind = { r: O_RDONLY, w: O_CREAT | O_TRUNC, a: O_CREAT | O_APPEND }[given.replace(/[xs+]/g, '')]
  if (kind === undefined) throw coded('ERR_INVALID_ARG_VALUE', `The argument 'flags' is invalid. Received '${given}'`)
  return kind | (given.includes('+') ? O_RDWR : kind && O_WRONLY) | (given.includes('x') ? O_EXCL : 0)
}

function openFile(descriptor: number, syscall: string, refusedAccess?: number): OpenFile {
  const file = openFiles.get(descriptor)
  if (file && (file.flags & (O_WRONLY | O_RDWR)) !== refusedAccess) return file
  throw described(Object.assign(new Error('bad file descriptor'), { code: 'EBADF', errno: -9 }), { syscall })
}

export const pathOfOpen = (descriptor: number, syscall: string) => openFile(descriptor, syscall).path

export function* readChunk(path: string, position: number, length: number, subject: Subject): Steps<Uint8Array> {
  return Uint8Array.fromBase64((yield* request(path, { read: { position, length } }, subject)).data)
}

/** The first call opens the file as `flags` say. To append, the bytes go at its end. */
export function* writeAll(path: string, bytes: Uint8Array, flags: number, mode: number, position: number, subject: Subject): Steps {
  let opening: object = { create: Boolean(flags & O_CREAT), exclusive: Boolean(flags & O_EXCL), truncate: Boolean(flags & O_TRUNC), mode }
  let at = 0
  do {
    const write = { ...opening, position: flags & O_APPEND ? null : position + at }
    yield* request(path, { write }, subject, bytes.subarray(at, at + CHUNK))
    opening = {}
    at += CHUNK
  } while (at < bytes.length)
}

export function* chunksOf(path: string, start: number, subject: Subject, take: (chunk: Uint8Array) => Steps | void): Steps {
  for (let position = start; ; position += CHUNK) {
    const chunk = yield* readChunk(path, position, CHUNK, subject)
    yield* take(chunk) ?? []
    if (chunk.length < CHUNK) return
  }
}

export function* open(given: unknown, flagsGiven?: string | number, mode?: unknown): Steps<number> {
  const path = pathOf(given)
  const flags = flagsOf(flagsGiven ?? 'r')
  const subject = { syscall: 'open', path }
  if (flags & (O_WRONLY | O_RDWR | O_CREAT)) yield* writeAll(path, new Uint8Array(), flags, modeOf(mode, 0o666), 0, subject)
  else yield* request(path, { access: constants.R_OK }, subject)
  openFiles.set(++lastDescriptor, { path, flags, position: 0 })
  return lastDescriptor
}

export function* close(descriptor: number): Steps<void> {
  openFile(descriptor, 'close')
  openFiles.delete(descriptor)
  yield* []
}

/** The numbers come one by one, or as an object. */
function rangeOf(bytes: Uint8Array, args: any[]): { part: Uint8Array, position?: number } {
  const given = typeof args[0] === 'object' && args[0] ? args[0] : { offset: args[0], length: args[1], position: args[2] }
  const offset = given.offset ?? 0
  const part = bytes.subarray(offset, offset + (given.length ?? bytes.length))
  return { part, position: (given.position ?? -1) >= 0 ? Number(given.position) : undefined }
}

export function* read(descriptor: number, target: ArrayBufferView, ...args: any[]): Steps<number> {
  const file = openFile(descriptor, 'read', O_WRONLY)
  const { part, position } = rangeOf(bytesOf(target), args)
  const chunk = yield* readChunk(file.path, position ?? file.position, part.length, { syscall: 'read' })
  part.set(chunk)
  if (position === undefined) file.position += chunk.length
  return chunk.length
}

export function* write(descriptor: number, data: any, ...args: any[]): Steps<number> {
  const file = openFile(descriptor, 'write', O_RDONLY)
  const isText = typeof data === 'string'
  const { part, position } = rangeOf(toBytes(data, isText ? args[1] : undefined), isText ? [0, undefined, args[0]] : args)
  yield* writeAll(file.path, part, file.flags & O_APPEND, 0, position ?? file.position, { syscall: 'write' })
  if (position === undefined) file.position += part.length
  return part.length
}

export function* readFile(source: unknown, given?: unknown): Steps {
  const { encoding, signal, flag = 'r' } = optionsOf(given)
  if (signal?.aborted) throw aborted(signal)
  const file = typeof source === 'number' ? openFile(source, 'read', O_WRONLY) : { path: pathOf(source), position: 0 }
  if (flag !== 'r' && typeof source !== 'number') yield* close(yield* open(source, flag))
  const chunks: Uint8Array[] = []
  yield* chunksOf(file.path, file.position, { syscall: 'open', path: file.path }, chunk => void chunks.push(chunk))
  const bytes = chunks.length === 1 ? chunks[0] : joined(chunks)
  file.position += bytes.length
  return inEncoding(bytes, encoding)
}

export function* writeFile(target: unknown, data: unknown, given?: unknown): Steps<void> {
  const { encoding, signal, mode, flag = 'w', flush } = optionsOf(given)
  if (typeof data !== 'string' && !ArrayBuffer.isView(data)) {
    throw wrongType('data', 'of type string or an instance of Buffer, TypedArray, or DataView', data)
  }
  if (signal?.aborted) throw aborted(signal)
  const bytes = toBytes(data, encoding)
  if (typeof target === 'number') return void (yield* write(target, bytes))
  const path = pathOf(target)
  yield* writeAll(path, bytes, flagsOf(flag), modeOf(mode, 0o666), 0, { syscall: 'open', path })
  if (flush) yield* call('fsync', path, 'sync')
}

export function appendFile(target: unknown, data: unknown, given?: unknown): Steps<void> {
  return writeFile(target, data, { flag: 'a', ...optionsOf(given) })
}

export function* copyFile(source: unknown, target: unknown, mode = 0): Steps<void> {
  const subject = { syscall: 'copyfile', path: pathOf(source, 'src'), dest: pathOf(target, 'dest') }
  const original = new Stats((yield* request(subject.path, 'stat', subject)).value)
  let flags = O_CREAT | (mode & constants.COPYFILE_EXCL ? O_EXCL : 0)
  let position = 0
  // It is cut to length only at the end, since the two may be one file.
  yield* chunksOf(subject.path, 0, subject, function* (chunk) {
    yield* writeAll(subject.dest, chunk, flags, original.mode & 0o777, position, subject)
    flags = 0
    position += chunk.length
  })
  yield* request(subject.dest, { truncate: position }, subject)
  yield* request(subject.dest, { chmod: original.mode & 0o777 }, subject)
}
