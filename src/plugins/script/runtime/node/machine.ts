// What never changes about the machine, and the folder that relative paths start from.

import { now } from '../host.ts'

export const machine = now('node', 'facts')
export const cwd = (): string => now('node', 'cwd')
export const variable = (name: string): string | undefined => now('env', name) ?? undefined
