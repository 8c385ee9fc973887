// `ctx.fs`. Each method takes what `resolve` gave, or a path.

import { later, now } from '../host.ts'
import { FsError } from '../packages/fs.ts'
import { node, type Options } from './shared.ts'

type Target = string | { targetKey: string }

const pathOf = (target: Target) => (typeof target === 'string' ? target : target.targetKey)
const targetOf = (path: string) => ({ targetKey: path, displayPath: path })

async function ask(operation: object): Promise<any> {
  try {
    return await later('fs', operation)
  } catch (error: any) {
    if (error.code?.startsWith('FS_')) Object.setPrototypeOf(error, FsError.prototype)
    throw error
  }
}

function absolute(path: string, cwd?: string): string {
  if (path === '~' || path.startsWith('~/')) return path
  return node('path').resolve(cwd ?? now('query', { sandbox: null })?.workspaceRoot ?? '.', path)
}

const readText = (target: Target): Promise<string> => ask({ read: pathOf(target) })
const stat = async (target: Target) => (await ask({ stat: pathOf(target) })) ?? undefined

async function writeText(target: Target, after: string, expected?: Options): Promise<Options> {
  return { ...await ask({ write: [pathOf(target), after, expected] }), after }
}

async function editText(target: Target, { oldString, newString, replaceAll }: Options, expected?: Options) {
  // The version is taken first, so that a change made after the text is read fails the write.
  const version = expected?.version ?? (await stat(target))?.version
  const parts = (await readText(target)).split(oldString)
  if (!oldString || parts.length === 1) throw new FsError(`${pathOf(target)} lacks that text`, 'FS_EDIT_NOT_FOUND')
  if (parts.length > 2 && !replaceAll) {
    throw new FsError(`${pathOf(target)} has that text ${parts.length - 1} times`, 'FS_AMBIGUOUS_EDIT')
  }
  return writeText(target, parts.join(newString), { kind: 'replaceIfVersion', version })
}

async function listDir(target: Target): Promise<Options[]> {
  const folder = pathOf(target).replace(/\/$/, '')
  return (await ask({ list: pathOf(target) })).map((listed: string) => {
    const name = listed.replace(/\/$/, '')
    return { name, type: name === listed ? 'file' : 'directory', target: targetOf(`${folder}/${name}`) }
  })
}

async function readBytes(target: Target, _signal: unknown, most = Infinity): Promise<Uint8Array> {
  const found = await stat(target)
  if (!found) throw new FsError(`${pathOf(target)} does not exist`, 'FS_NOT_FOUND')
  if (found.size > most) throw new FsError(`${pathOf(target)} is over ${most} bytes`, 'FS_TOO_LARGE')
  return node('fs/promises').readFile(absolute(pathOf(target)))
}

async function* chunksOf(text: string): AsyncIterable<string> {
  yield text
}

export function fs(): object {
  return {
    resolve: async (path: string, options?: Options) => targetOf(absolute(path, options?.cwd)),
    processPath: pathOf,
    fileUrl: (target: Target) => node('url').pathToFileURL(pathOf(target)).href,
    contains: (parent: Target, child: Target) => `${pathOf(child)}/`.startsWith(pathOf(parent).replace(/\/?$/, '/')),
    stat,
    readText,
    readBytes,
    streamText: async (target: Target) => chunksOf(await readText(target)),
    writeText,
    editText,
    listDir,
    glob: (pattern: string, options?: Options) => ask({ glob: { ...options, pattern } }),
    grep: (pattern: string, options?: Options) => ask({ grep: { ...options, pattern } }),
  }
}
