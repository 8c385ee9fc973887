// `node:net`: only the tests of addresses. A plugin has no sockets.

import { URL } from '../web/url.ts'

const OCTET = String.raw`(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
const IPV4 = new RegExp(String.raw`^${OCTET}(?:\.${OCTET}){3}$`)

const isIPv4 = (text: string) => IPV4.test(text)

function isIPv6(text: string): boolean {
  const address = /^([\da-f:.]+)(?:%[\da-z.:-]+)?$/i.exec(text)?.[1]
  return address !== undefined && URL.canParse(`http://[${address}]`)
}

export default { isIP: (text: string) => (isIPv4(text) ? 4 : isIPv6(text) ? 6 : 0), isIPv4, isIPv6 }
