// `@deepseek-ai/dsh-home-paths`.

import { globals } from '../host.ts'
import { node } from '../services/shared.ts'

export const DSH_HOME_DIR_NAME = '.dsh'
export const DEFAULT_DSH_HOME_DISPLAY = '~/.dsh'
export const DSH_HOME_ENV = 'DSH_HOME'

export const expandHomePath = (path: string): string => path.replace(/^~(?=\/|$)/, () => node('os').homedir())
export const defaultDshHome = (): string => expandHomePath(DEFAULT_DSH_HOME_DISPLAY)

export function resolveDshHome(configured?: string, env = globals.process.env): string {
  return node('path').resolve(expandHomePath(configured ?? (env.DSH_HOME?.trim() || DEFAULT_DSH_HOME_DISPLAY)))
}

export const dshHomePath = (...parts: string[]): string => node('path').join(resolveDshHome(), ...parts)
export const dshHomeDisplay = (home: string): string => (home === defaultDshHome() ? '~/.dsh' : '$DSH_HOME')

/** Resolves the links in as much of the path as exists. */
export async function canonicalizeWatchPath(given: string): Promise<string> {
  const { resolve, dirname, basename, join } = node('path')
  const path = resolve(given)
  try {
    return await node('fs/promises').realpath(path)
  } catch (error: any) {
    if (error.code !== 'ENOENT' || dirname(path) === path) throw error
    return join(await canonicalizeWatchPath(dirname(path)), basename(path))
  }
}
