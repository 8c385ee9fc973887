// `Buffer`, and the other ways between text and bytes.

import { StringDecoder } from 'node:string_decoder'

const ENCODINGS = ['utf8', 'UTF-8', 'utf16le', 'latin1', 'ascii', 'base64', 'base64url', 'hex', 'nonsense']
const sample = () => Buffer.from([0xef, 0xbb, 0xbf, 0x61, 0xc3, 0xa9, 0xf0, 0x9f, 0x98, 0x80, 0xff, 0x61, 0xe2, 0x82])

export async function buffers(check) {
  for (const encoding of ENCODINGS) {
    for (const text of ['', 'aé€😀', 'a\uD800b', 'YWJj', 'YW Jj\nZA==', '-_+/', 'Y', 'c0ffeeZ1', 'abc']) {
      // Node reads only the low byte of a character that is no digit of these.
      if (/base64|hex/.test(encoding) && text.includes('€')) continue
      await check((it, name) => Buffer.from(it, name), text, encoding)
    }
    await check(name => [sample().toString(name), sample().toString(name, 3, 6), sample().toString(name, -1, 99), Buffer.isEncoding(name)], encoding)
    await check(name => Buffer.byteLength('abcd', name), encoding)
    await check(name => {
      const decoder = new StringDecoder(name)
      return [...sample()].map(byte => decoder.write(Buffer.of(byte))).join('') + decoder.end()
    }, encoding)
  }
  const calls = [
    ['slice', 2, -2], ['subarray', -3], ['indexOf', 'a'], ['indexOf', 'a', 4], ['indexOf', 0x61, -4], ['indexOf', 'é'], ['indexOf', 'c3a9', 'hex'],
    ['indexOf', ''], ['indexOf', 'x'], ['lastIndexOf', 'a'], ['lastIndexOf', 'a', 5], ['lastIndexOf', 'a', -99], ['includes', '😀'],
    ['write', 'é€'], ['write', '€€', 9], ['write', 'ffff', 1, 1, 'hex'], ['write', 'ab', 'utf16le'], ['write', 'a', 15],
    ['fill', 'ab'], ['fill', 257, 2, 4], ['fill', 'é', 1, 4], ['fill', 'ff00', 'hex'], ['fill', ''], ['fill', 1, 0, 99],
    ['equals', sample()], ['equals', 'a'], ['compare', Buffer.from([0xef, 0xbc])], ['compare', Buffer.from('a'), 0, 1, 3, 4],
    ['swap16'], ['swap32'], ['toJSON'], ['readInt8'], ['readUint8', 13], ['readUInt8', 14], ['readUInt8', 1.5],
    ['writeUInt8', 256], ['writeInt8', -129], ['writeInt16LE', -1.9, 1], ['writeUInt32BE', -1], ['readIntBE', 0, 7],
  ]
  for (const order of ['LE', 'BE']) {
    for (const kind of ['Int16', 'UInt16', 'Int32', 'UInt32', 'Float', 'Double']) calls.push([`read${kind}${order}`, 1], [`write${kind}${order}`, 1234.5, 2])
    for (const kind of ['BigInt64', 'BigUInt64']) calls.push([`read${kind}${order}`, 1], [`write${kind}${order}`, -2n, 2], [`write${kind}${order}`, 2n ** 62n])
    for (const kind of ['Int', 'UInt']) calls.push([`read${kind}${order}`, 1, 5], [`write${kind}${order}`, 70000, 1, 3])
  }
  for (const call of calls) {
    await check((method, ...args) => {
      const bytes = sample()
      return [bytes[method](...args), bytes]
    }, ...call)
  }
  for (const from of [[1, 256, -1, '3'], { type: 'Buffer', data: [1] }, { length: 2 }, Uint16Array.of(1, 258), 5, null, {}]) {
    await check(it => Buffer.from(it), from)
  }
  for (const args of [[3], [3, 'ab'], [2, 7], [4, 'YQ==', 'base64'], [-1], ['3']]) await check((...all) => Buffer.alloc(...all), ...args)
  for (const length of [undefined, 1, 5]) await check(it => Buffer.concat([Buffer.from('a'), Uint8Array.of(2)], it), length)
  await check(() => Buffer.concat(['a']))
  await check(() => {
    const memory = new ArrayBuffer(4)
    const view = Buffer.from(memory, 1, 2)
    view.slice(1)[0] = 9
    return [new Uint8Array(memory), view.byteOffset, sample().copy(view, 0, 3), view, Buffer.isBuffer(view.map(it => it)), `${view}`]
  })
  await check(() => [Buffer.isBuffer(new Uint8Array()), sample() instanceof Uint8Array, sample().constructor.name, Buffer.compare(sample(), Buffer.of())])

  for (const label of ['utf-8', 'utf-16le', 'nonsense']) {
    for (const options of [{}, { fatal: true }, { ignoreBOM: true }]) await check((...all) => new TextDecoder(...all).decode(sample()), label, options)
  }
  await check(() => {
    const decoder = new TextDecoder()
    return [...sample()].map(byte => decoder.decode(Uint8Array.of(byte), { stream: true })).join('') + decoder.decode()
  })
  await check(() => [new TextEncoder().encode('é\uD800'), new TextEncoder().encodeInto('a😀', new Uint8Array(4)), new TextDecoder('latin1').decode(Buffer.of(0xe9))])
}
