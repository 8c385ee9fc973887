// `@deepseek-ai/dsh-atomic-write`.

import { globals } from '../host.ts'
import { node } from '../services/shared.ts'

const LOCK_WAIT_MS = 2000
const LOCK_RETRY_MS = 50

/** A reader finds the old content or the new, and never a part. */
export async function writeFileAtomic(file: string, text: string, modes: { mode: number, dirMode?: number }) {
  const fs = node('fs/promises')
  await fs.mkdir(node('path').dirname(file), { recursive: true, mode: modes.dirMode })
  const staged = `${file}.${globals.crypto.randomUUID()}.tmp`
  try {
    await fs.writeFile(staged, text, { mode: modes.mode, flag: 'wx' })
    await fs.rename(staged, file)
  } catch (error) {
    await fs.rm(staged, { force: true })
    throw error
  }
}

async function tryToTake(lock: string): Promise<boolean> {
  try {
    await node('fs/promises').writeFile(lock, `${globals.process.pid}\n`, { mode: 0o600, flag: 'wx' })
    return true
  } catch (error: any) {
    if (error.code === 'EEXIST') return false
    throw error
  }
}

/** The lock is a file beside `file`, as upstream's is, so the two keep each other out. */
export async function withFileLock<T>(file: string, work: () => Promise<T>): Promise<T> {
  const lock = `${file}.lock`
  for (let waited = 0; !await tryToTake(lock); waited += LOCK_RETRY_MS) {
    if (waited >= LOCK_WAIT_MS) throw new Error(`${lock} is held; delete it if nothing is writing`)
    await new Promise(resolve => globals.setTimeout(resolve, LOCK_RETRY_MS))
  }
  try {
    return await work()
  } finally {
    await node('fs/promises').rm(lock, { force: true })
  }
}
