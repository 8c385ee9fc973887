// `node:fs`. The calls follow one another in one folder, so each sees what the last one left.

import fs from 'node:fs'
import promises from 'node:fs/promises'
import { createInterface } from 'node:readline'
import { pipeline } from 'node:stream/promises'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { createGunzip, createGzip } from 'node:zlib'

/** A text that starts with `/` is a path in the folder. */
const CALLS = [
  ['mkdir', '/d'], ['mkdir', '/d'], ['mkdir', '/d', { recursive: true }], ['mkdir', '/x/y'], ['mkdir', '/d/e/f', { recursive: true }],
  ['writeFile', '/a', '\uFEFFé\r\n'], ['readFile', '/a'], ['readFile', '/a', 'utf8'], ['readFile', '/a', { encoding: 'hex' }],
  ['appendFile', '/a', Buffer.of(0, 255)], ['readFile', '/a'], ['writeFile', '/a', 'x', { flag: 'wx' }], ['writeFile', '/a', 'ff', 'hex'],
  ['writeFile', '/a', 'bc', { flag: 'a' }], ['writeFile', '/a', 'z', { flag: 'r+' }], ['readFile', '/a', 'latin1'], ['writeFile', '/a', 5],
  ['readFile', '/none'], ['readFile', '/d'], ['readFile', '/a/b'], ['readFile', ''], ['readFile', null], ['readFile', '/a\0'],
  ['writeFile', '/x/y', ''], ['writeFile', '/d', ''], ['mkdir', '/a', { recursive: true }], ['mkdir', '/a/b', { recursive: true }],
  ['writeFile', '/d/é b', '', { mode: 0o600 }], ['stat', '/d/é b'], ['chmod', '/d/é b', '755'], ['stat', '/d/é b'], ['chmod', '/none', 0],
  ['symlink', 'a', '/link'], ['symlink', 'none', '/broken'], ['symlink', 'loop', '/loop'], ['symlink', 'a', '/link'], ['symlink', 'd/e', '/deep'],
  ['stat', '/link'], ['lstat', '/link'], ['stat', '/broken'], ['stat', '/loop'], ['stat', '/d'], ['stat', '/a/b'], ['lstat', '/none'],
  ['readlink', '/link'], ['readlink', '/a'], ['realpath', '/link'], ['realpath', '/deep/f'], ['readFile', '/link', 'utf8'], ['readFile', '/loop'],
  ['readdir', '/deep/..'], ['unlink', '/deep'], ['access', '/a'], ['access', '/none'], ['access', '/a', fs.constants.X_OK],
  ['readdir', '/'], ['readdir', '/', { withFileTypes: true }], ['readdir', '/d', { recursive: true }], ['readdir', '/a'], ['readdir', '/none'],
  ['copyFile', '/a', '/b'], ['copyFile', '/a', '/b', fs.constants.COPYFILE_EXCL], ['copyFile', '/none', '/c'], ['copyFile', '/a', '/a'], ['readFile', '/b'],
  ['rename', '/b', '/c'], ['rename', '/b', '/c'], ['rename', '/c', '/d'], ['link', '/c', '/b'], ['link', '/c', '/b'], ['stat', '/b'],
  ['truncate', '/c', 1], ['readFile', '/b'], ['utimes', '/a', 5, new Date(1_234_567)], ['stat', '/a'],
  ['cp', '/d', '/g/h', { recursive: true }], ['readdir', '/g', { recursive: true }], ['unlink', '/none'], ['rmdir', '/d'], ['rmdir', '/a'],
  ['rmdir', '/d/e/f'], ['rm', '/none'], ['rm', '/none', { force: true }], ['rm', '/link'], ['rm', '/d', { recursive: true }], ['readdir', '/'],
]

function plain(value) {
  if (Array.isArray(value)) return value.map(plain).toSorted((a, b) => (String(a) < String(b) ? -1 : 1))
  if (!value?.isFile) return value
  const kind = [value.isFile(), value.isDirectory(), value.isSymbolicLink()]
  if (value.name) return [value.name, value.parentPath, kind]
  const oldTime = value.mtimeMs < 1e7 && [value.mtimeMs, value.mtime, value.atimeMs]
  return [kind, value.mode, value.isDirectory() || [value.size, value.nlink], oldTime]
}

const STYLES = {
  sync: name => fs[`${name}Sync`],
  promise: name => promises[name],
  callback: name => promisify(fs[name]),
}

export async function files(check, folder) {
  for (const [style, find] of Object.entries(STYLES)) {
    fs.mkdirSync(`${folder}/${style}`)
    for (const [name, ...args] of CALLS) {
      const placed = args.map(arg => (typeof arg === 'string' && arg.startsWith('/') ? `${folder}/${style}${arg}` : arg))
      await check(async (how, operation, ...all) => plain(await find(operation)(...all)), style, name, ...placed)
    }
  }
  const file = `${folder}/file`
  await check(() => [fs.existsSync(folder), fs.existsSync(file), fs.existsSync(null), fs.statSync(file, { throwIfNoEntry: false })])
  await check(() => fs.mkdtempSync(`${folder}/t-`).length - folder.length)
  await check(() => promises.rm(folder).catch(error => error.code))
  await check(() => {
    const descriptor = fs.openSync(pathToFileURL(file), 'w+')
    const read = Buffer.alloc(4)
    const counts = [fs.writeSync(descriptor, 'abcdé'), fs.writeSync(descriptor, Buffer.from('XYZ'), 1, 1, 0), fs.readSync(descriptor, read, 1, 3, 0)]
    const size = fs.fstatSync(descriptor).size
    fs.closeSync(descriptor)
    return [counts, read, size]
  })
  await check(() => fs.closeSync(9999))
  await check(() => fs.openSync(file, 'wx'))
  await check(() => fs.openSync(`${file}-none`))
  await check(async () => {
    const handle = await promises.open(file, 'a+')
    await handle.write('!')
    await handle.sync()
    const { bytesRead, buffer } = await handle.read(Buffer.alloc(9), 0, 9, 2)
    await handle.close()
    return [bytesRead, buffer, handle.fd]
  })
  await check(() => Array.fromAsync(fs.createReadStream(file, { start: 1, end: 5, highWaterMark: 2, encoding: 'utf8' })))
  await check(() => Array.fromAsync(fs.createReadStream(`${file}-none`)))
  await check(async () => {
    const long = 'a line\r\n'.repeat(20_000)
    await promises.writeFile(file, long)
    await pipeline(fs.createReadStream(file), createGzip(), fs.createWriteStream(`${file}.gz`))
    const lines = await Array.fromAsync(createInterface({ input: fs.createReadStream(`${file}.gz`).pipe(createGunzip()), crlfDelay: Infinity }))
    return [lines.length, [...new Set(lines)]]
  })
}
