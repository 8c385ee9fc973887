// `node:url`.

import { now } from '../host.ts'
import { URL, URLSearchParams } from '../web/url.ts'
import { coded, unavailable, wrongType } from './errors.ts'
import { resolve } from './path.ts'

export function fileURLToPath(given: unknown): string {
  const url = typeof given === 'string' ? new URL(given) : given
  if (!(url instanceof URL)) throw wrongType('path', 'of type string or an instance of URL', given)
  if (url.protocol !== 'file:') throw coded('ERR_INVALID_URL_SCHEME', 'The URL must be of scheme file')
  if (url.hostname) throw coded('ERR_INVALID_FILE_URL_HOST', 'File URL host must be "localhost" or empty')
  if (/%2f/i.test(url.pathname)) {
    throw coded('ERR_INVALID_FILE_URL_PATH', 'File URL path must not include encoded / characters')
  }
  return decodeURIComponent(url.pathname)
}

function pathToFileURL(path: string): URL {
  const absolute = resolve(path)
  const whole = path.endsWith('/') && absolute !== '/' ? `${absolute}/` : absolute
  const escaped = encodeURI(whole.toWellFormed()).replaceAll('#', '%23').replaceAll('?', '%3F').replaceAll('~', '%7E')
  return new URL(`file://${escaped}`)
}

function format(url: unknown, options?: object): string {
  if (url instanceof URL && !options) return url.href
  throw unavailable('url.format of anything but a URL, or with options')
}

export default {
  URL,
  URLSearchParams,
  fileURLToPath,
  pathToFileURL,
  format,
  domainToASCII: (domain: unknown): string => now('url', { toAscii: String(domain) }),
  domainToUnicode: (domain: unknown): string => now('url', { toUnicode: String(domain) }),
}
