// `node:os`.

import { machine, variable } from './machine.ts'

export default {
  EOL: '\n',
  devNull: '/dev/null',
  arch: () => machine.arch,
  availableParallelism: () => machine.cores,
  cpus: () => Array.from({ length: machine.cores }, () => ({ model: 'unknown', speed: 0 })),
  endianness: () => (new Uint8Array(Uint16Array.of(1).buffer)[0] ? 'LE' : 'BE'),
  homedir: () => machine.home,
  hostname: () => machine.hostname,
  machine: () => machine.machine,
  platform: () => machine.platform,
  release: () => machine.release,
  tmpdir: () => (variable('TMPDIR') ?? '/tmp').replace(/(?<=.)\/$/, ''),
  type: () => machine.type,
  userInfo: () => ({
    uid: machine.uid,
    gid: machine.gid,
    username: variable('USER') ?? variable('LOGNAME') ?? String(machine.uid),
    homedir: machine.home,
    shell: variable('SHELL') ?? null,
  }),
}
