// `path`, `URL` and `URLSearchParams`.

import path from 'node:path'
import querystring from 'node:querystring'
import { domainToASCII, fileURLToPath, pathToFileURL } from 'node:url'

/** Every text of up to `most` of the pieces. */
function spellings(pieces, most) {
  const shorter = most > 1 ? spellings(pieces, most - 1) : ['']
  return [...new Set(['', ...shorter.flatMap(start => pieces.map(piece => start + piece))])]
}

export async function paths(check) {
  for (const text of [...spellings(['/', '.', 'a'], 5), '/é/.b.c.d/', 'a\\b.txt', ' a / b ']) {
    await check(it => ['normalize', 'dirname', 'basename', 'extname', 'isAbsolute', 'resolve'].map(name => path[name](it)), text)
    await check(it => [path.parse(it), path.format(path.parse(it))], text)
  }
  const few = [...spellings(['/', '..', 'a'], 2), '/a/b/c', '/a/bc', 'a/./b/', '.']
  for (const first of few) {
    for (const second of few) await check((a, b) => [path.join(a, b), path.resolve(a, b), path.relative(a, b)], first, second)
  }
  for (const pair of [['a.js', '.js'], ['/x/a.js/', '.js'], ['.js', '.js'], ['/.js', '.js'], ['a.js', 's'], ['a.js', '.ts'], ['a', '']]) {
    await check((a, b) => path.basename(a, b), ...pair)
  }
  for (const parts of [{}, { name: 'a', ext: 'b' }, { root: '/', base: 'a', name: 'x' }, { dir: 'd', root: '/', ext: '.c' }, null]) {
    await check(it => path.format(it), parts)
  }
  for (const name of ['join', 'resolve', 'dirname', 'extname', 'relative', 'parse']) await check(it => path[it](undefined), name)
  await check(() => [path.join(), path.sep, path.delimiter, path.posix.join('a', 'b')])
}

const PARTS = ['href', 'origin', 'protocol', 'username', 'password', 'host', 'hostname', 'port', 'pathname', 'search', 'hash']
const partsOf = url => [...PARTS.map(part => url[part]), [...url.searchParams]]

export async function urls(check) {
  const texts = [
    'http://me:p%40w@Example.COM:80/a/../b c?tag=a&tag=b#x y', 'https://h:8443', 'http://h/p?q=100%', 'http://[::1]:3/', 'http://0x7f.1/',
    'https://bücher.example/ü?ü=ü#ü', 'file:///a/b%20c', 'file://localhost/a', 'mailto:a@b.c', 'data:text/plain,a b', 'git+ssh://git@h/a.git',
    'http:\\\\h\\a', ' http://h/\t\n ', 'http://h/?', 'http://h/#', 'http://h/?a=1+2&b=%2B&&c&=d', 'blob:https://h/id', 'ws://h:80/{}`"<>',
    '', '/a', '../../x?y', '//other/x', '?q', '#f', 'http://', 'http://h:99999', 'http://a b/',
  ]
  for (const text of texts) {
    await check(it => partsOf(new URL(it)), text)
    await check(it => partsOf(new URL(it, 'https://u@base.test/a/b/c?d#e')), text)
    await check(it => [URL.canParse(it), URL.parse(it)], text)
  }
  const changes = {
    protocol: ['http', 'foo:'], username: ['a b'], password: ['@', ''], host: ['x:1', 'y', ''], hostname: ['É.test', 'a b'], port: ['443', '81x', '', 'x'],
    pathname: ['a b/../c?', ''], search: ['?a=1&a=2', 'b= #', ''], hash: ['#a b', ''], href: ['http://z/?z=1', 'nothing'],
  }
  for (const [part, values] of Object.entries(changes)) {
    for (const value of values) {
      await check((name, to) => {
        const url = new URL('https://u:p@h:8/p?q=1#f')
        const params = url.searchParams
        url[name] = to
        return [partsOf(url), String(params)]
      }, part, value)
    }
  }
  const edits = [['append', 'a', 'é &=+'], ['set', 'a', 3], ['set', 'n', null], ['delete', 'a'], ['delete', 'a', '2'], ['sort'], ['get', 'a'], ['get', 'x'],
    ['getAll', 'a'], ['has', 'a', '2'], ['has', 'a', '9'], ['append', '\uD800', "~!*'()"]]
  for (const edit of edits) {
    await check((method, ...args) => {
      const url = new URL('http://h/?b=%7E x&a=1&c&a=2#f')
      return [url.searchParams[method](...args), url.href, url.searchParams.size, [...url.searchParams.keys()], [...url.searchParams.values()]]
    }, ...edit)
  }
  for (const from of ['??a=b', 'a=%ff%zz', { a: 1, b: [2, 3] }, [['a', 'b'], ['a', 'c']], [['a']], undefined]) {
    await check(it => String(new URLSearchParams(it)), from)
  }
  for (const text of ['/a b/é#?%.txt', 'near/', '/', '/a\\b\n~[x]']) {
    await check(it => [pathToFileURL(it).href, fileURLToPath(pathToFileURL(it))], text)
  }
  for (const text of ['http://h/a', 'file://h/a', 'file:///a%2Fb', 7]) await check(it => fileURLToPath(it), text)
  await check(() => domainToASCII('Bücher.test'))
  await check(() => [querystring.parse('a=1&a=2&b=x+y%21&c&d=e=f&%'), querystring.stringify({ a: [1, 'é'], b: null, 'c d': true })])
}
