// `node:querystring`.

import { URLSearchParams } from '../web/url.ts'

function parse(query: unknown, separator = '&', equals = '='): Record<string, string | string[]> {
  const found = Object.create(null)
  for (const pair of typeof query === 'string' ? query.split(separator).filter(Boolean) : []) {
    const [name, ...rest] = pair.split(equals).map(part => part.replaceAll('+', ' '))
    const key = unescape(name)
    const value = unescape(rest.join(equals))
    found[key] = key in found ? [found[key], value].flat() : value
  }
  return found
}

function stringify(fields: object | undefined, separator = '&', equals = '='): string {
  const isPlain = (value: unknown) => ['string', 'boolean', 'bigint'].includes(typeof value) || Number.isFinite(value)
  const pairsOf = ([name, values]: [string, unknown]) =>
    [values].flat().map(value => escape(name) + equals + (isPlain(value) ? escape(value as string) : ''))
  return Object.entries(fields ?? {}).flatMap(pairsOf).join(separator)
}

const escape = encodeURIComponent

/** A `%` that starts no escape stays as it is. */
function unescape(text: string): string {
  return new URLSearchParams(`a=${text.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('a')!
}

export default { parse, decode: parse, stringify, encode: stringify, escape, unescape }
