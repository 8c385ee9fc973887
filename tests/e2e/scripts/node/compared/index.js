// Runs the same calls in dsh and in real Node. Each line of the report is one call and its outcome.

import { writeFileSync } from 'node:fs'
import { buffers } from './buffers.js'
import { files } from './files.js'
import { others } from './others.js'
import { paths, urls } from './paths.js'

function shown(_, value) {
  if (value === undefined || typeof value === 'bigint' || Number.isNaN(value)) return `<${value}>`
  if (value instanceof Uint8Array) return `<bytes ${[...value]}>`
  if (!(value instanceof Error)) return value
  const { name, code, errno, syscall, path, dest, errcode, status, signal, killed } = value
  // Programs read the words of a system's error, and only the code of any other.
  const message = errno < 0 || errcode ? value.message : undefined
  return { name, code, errno, syscall, path, dest, errcode, status, signal, killed, message }
}

export async function report(folder, file) {
  const lines = []
  const check = async (call, ...args) => {
    let outcome
    try {
      outcome = await call(...args)
    } catch (error) {
      outcome = { threw: error }
    }
    const label = String(call).replace(/\s+/g, ' ')
    lines.push(`${label} ${JSON.stringify(args, shown)} => ${JSON.stringify(outcome, shown)}`.replaceAll(folder, '<folder>'))
  }
  for (const group of [paths, urls, buffers, files, others]) await group(check, folder)
  writeFileSync(file, lines.join('\n'))
}
