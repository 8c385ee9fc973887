// Commands, databases, digests, events, streams and `util`.

import assert from 'node:assert'
import { exec, execFile, execFileSync, execSync, spawn, spawnSync } from 'node:child_process'
import { createHash, createHmac, randomBytes, randomInt, randomUUID, timingSafeEqual } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { isIP } from 'node:net'
import os from 'node:os'
import { DatabaseSync } from 'node:sqlite'
import { PassThrough, Readable, Transform, Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import util from 'node:util'
import zlib from 'node:zlib'

async function commands(check, folder) {
  const outcome = ({ status, signal, stdout, stderr, error }) => [status, signal, stdout, stderr, error]
  await check(() => execSync('printf a; printf b | tr b c'))
  await check(() => execSync('exit 3'))
  await check(() => execFileSync('pwd', { cwd: folder, encoding: 'utf8' }))
  await check(() => execFileSync('cat', [], { input: 'é' }))
  await check(() => execSync('echo "$WORD"', { env: { ...process.env, WORD: 'a b' }, encoding: 'utf8' }))
  await check(() => outcome(spawnSync('sh', ['-c', 'echo a; echo b >&2; kill -9 $$'], { encoding: 'utf8' })))
  await check(() => spawnSync('no-such-program').error)
  await check(() => outcome(spawnSync('sleep', ['100'], { timeout: 50 })))
  await check(() => spawnSync('yes', { maxBuffer: 10 }).error)
  await check(() => util.promisify(exec)('echo a; echo b >&2'))
  await check(() => util.promisify(exec)('echo a; exit 2').catch(error => [error, error.stdout, error.cmd, error.message]))
  await check(() => util.promisify(execFile)('no-such-program'))
  await check(() => util.promisify(execFile)('sleep', ['100'], { timeout: 50 }))
  await check(async () => {
    const child = spawn('tr', ['a', 'b'])
    const heard = []
    for (const name of ['spawn', 'exit']) child.on(name, (...args) => heard.push([name, ...args]))
    const closed = once(child, 'close')
    child.stdin.end('banana')
    return [Buffer.concat(await child.stdout.toArray()), await closed, heard]
  })
  await check(async () => {
    const child = spawn('sleep', ['100'], { stdio: 'ignore' })
    await once(child, 'spawn')
    return [child.kill(), await once(child, 'close'), child.stdout, child.killed]
  })
}

async function databases(check, folder) {
  for (const path of [':memory:', `${folder}/a.db`]) {
    const db = new DatabaseSync(path)
    await check(() => db.exec('PRAGMA journal_mode = WAL; CREATE TABLE t(id INTEGER PRIMARY KEY, v UNIQUE); CREATE VIRTUAL TABLE f USING fts5(x)'))
    for (const value of ['é\0', 1, 1.5, 2n ** 40n, null, Buffer.of(0, 255), 1, true, undefined, 2n ** 60n]) {
      await check(it => db.prepare('INSERT INTO t(v) VALUES (?)').run(it), value)
    }
    await check(() => db.prepare('SELECT id, v, typeof(v) AS kind FROM t WHERE id < 7').all())
    await check(() => db.prepare('SELECT v FROM t WHERE id = 7').get())
    await check(() => db.prepare('SELECT :a AS a, ? AS b, $c AS c, ? AS d').get({ a: 1, $c: 'c' }, 'b'))
    await check(() => db.prepare('SELECT :a').get({ b: 1 }))
    await check(() => db.prepare('SELECT ?').get(1, 2))
    await check(() => [db.prepare('SELECT 1 WHERE 0').get(), [...db.prepare('SELECT id FROM t LIMIT ?').iterate(2)]])
    await check(() => db.prepare('SELEC 1'))
    await check(() => db.exec('SELECT "no column"'))
    await check(() => [db.exec('BEGIN; DELETE FROM t'), db.isTransaction, db.exec('ROLLBACK; VACUUM'), db.prepare('SELECT count(*) AS n FROM t').get()])
    await check(() => [db.exec("INSERT INTO f VALUES ('one two')"), db.prepare('SELECT x FROM f WHERE f MATCH ?').all('two')])
    await check(() => [db.close(), db.isOpen])
    await check(() => db.exec('SELECT 1'))
  }
  await check(() => new DatabaseSync(`${folder}/a.db`, { readOnly: true }).exec('DELETE FROM t'))
  await check(() => Promise.try(() => new DatabaseSync(`${folder}/none/a.db`)).catch(error => error.errcode))
}

async function streams(check) {
  await check(() => {
    const heard = []
    const emitter = new EventEmitter().on('a', it => heard.push(`on ${it}`)).prependOnceListener('a', it => heard.push(`once ${it}`))
    return [emitter.listenerCount('a'), emitter.emit('a', 1), emitter.emit('a', 2), emitter.removeAllListeners().emit('a'), heard]
  })
  await check(() => new EventEmitter().emit('error', new RangeError('a')))
  await check(() => once(new EventEmitter(), 'a', { signal: AbortSignal.abort() }))
  await check(() => sleep(100_000, 0, { signal: AbortSignal.timeout(1) }))
  await check(async () => {
    const written = []
    const upper = new Transform({ transform: (chunk, _, done) => done(null, String(chunk).toUpperCase()), flush: done => done(null, '!') })
    const slow = new Writable({ highWaterMark: 1, write: (chunk, _, done) => setImmediate(done, null, written.push(chunk)) })
    await pipeline(Readable.from(['a', 'b']), upper, new PassThrough(), slow)
    return [written.join(''), slow.writableFinished, upper instanceof Writable]
  })
  await check(() => pipeline(Readable.from(['a']), new Writable({ write: (...args) => args[2](new RangeError('a')) })))
  await check(() => pipeline([1, 2], async function* (all) { for await (const it of all) yield it * 2 }, all => Array.fromAsync(all)))
  await check(async () => {
    const response = new Response('{"é":1}', { status: 404, headers: [['B', '1'], ['b', '2'], ['a', '3']] })
    return [response.ok, [...response.headers], await response.clone().bytes(), await response.json(), response.bodyUsed]
  })
}

export async function others(check, folder) {
  await commands(check, folder)
  await databases(check, folder)
  await streams(check)
  for (const name of ['md5', 'sha1', 'sha256', 'SHA384', 'sha512']) await check(it => createHash(it).update('é').update('ff', 'hex').digest('base64url'), name)
  await check(() => [createHmac('sha256', 'key').update(Buffer.of(1)).digest(), timingSafeEqual(Buffer.of(1), Buffer.of(2))])
  await check(async () => new Uint8Array(await crypto.subtle.digest('SHA-1', Buffer.of(1))))
  await check(() => [randomBytes(3).length, randomInt(5, 6), /^[\da-f-]{14}4[\da-f-]{4}[89ab][\da-f-]{16}$/.test(randomUUID())])
  for (const [pack, unpack] of [['gzip', 'unzip'], ['deflate', 'inflate'], ['deflateRaw', 'inflateRaw'], ['zstdCompress', 'zstdDecompress']]) {
    await check((a, b) => zlib[`${b}Sync`](zlib[`${a}Sync`]('é')), pack, unpack)
  }
  await check(() => zlib.gunzipSync(Buffer.from('H4sIAAAAAAAAA0tMAgBtSIOeAgAAAA==', 'base64')))
  await check(() => [os.homedir(), os.tmpdir(), os.platform(), os.arch(), os.type(), os.EOL, process.cwd(), process.env.NOT_SET, process.getuid()])
  await check(() => ['1.2.3.4', '1.2.3.256', '01.2.3.4', '::1', 'fe80::1%eth0', ':::', 'a'].map(isIP))
  const circular = { a: [1, 'it\'s'], 'b-c': new Map([[1, new Set([2n])]]), d: { e: { f: { g: 1 } } } }
  circular.self = circular
  await check(() => [circular, [], Buffer.of(1, 2), new Date(0), Object.create(null), -0, class A {}, /a/g].map(it => util.inspect(it)))
  await check(() => [util.format('%s %d %i %j %% %s', 'a', '1.5', 2.5, { a: 1 }), util.format(1, 'a', { b: 'c' }), util.stripVTControlCharacters('\x1b[1ma\x1b[0m')])
  const pairs = [[{ a: [1] }, { a: [1] }], [[1], ['1']], [new Set([{}]), new Set([{}])], [{}, Object.create(null)], [0, -0], [circular, structuredClone(circular)]]
  await check(() => pairs.map(pair => util.isDeepStrictEqual(...pair)))
  await check(() => assert.deepEqual([1], ['1']) ?? assert(false))
  await check(() => structuredClone({ a() {} }))
}
