// What `node:fs` tells of a file, and its constants.

export const constants = {
  F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1,
  O_RDONLY: 0, O_WRONLY: 1, O_RDWR: 2, O_CREAT: 0o100, O_EXCL: 0o200, O_TRUNC: 0o1000, O_APPEND: 0o2000,
  S_IFMT: 0o170000, S_IFREG: 0o100000, S_IFDIR: 0o40000, S_IFCHR: 0o20000, S_IFBLK: 0o60000,
  S_IFIFO: 0o10000, S_IFLNK: 0o120000, S_IFSOCK: 0o140000,
  S_IRWXU: 0o700, S_IRUSR: 0o400, S_IWUSR: 0o200, S_IXUSR: 0o100,
  S_IRWXG: 0o70, S_IRGRP: 0o40, S_IWGRP: 0o20, S_IXGRP: 0o10,
  S_IRWXO: 0o7, S_IROTH: 0o4, S_IWOTH: 0o2, S_IXOTH: 0o1,
  COPYFILE_EXCL: 1, COPYFILE_FICLONE: 2,
}

class Entry {
  #kind: number

  constructor(mode: number) {
    this.#kind = mode & constants.S_IFMT
  }

  isFile(): boolean { return this.#kind === constants.S_IFREG }
  isDirectory(): boolean { return this.#kind === constants.S_IFDIR }
  isSymbolicLink(): boolean { return this.#kind === constants.S_IFLNK }
  isBlockDevice(): boolean { return this.#kind === constants.S_IFBLK }
  isCharacterDevice(): boolean { return this.#kind === constants.S_IFCHR }
  isFIFO(): boolean { return this.#kind === constants.S_IFIFO }
  isSocket(): boolean { return this.#kind === constants.S_IFSOCK }
}

export class Dirent extends Entry {
  constructor(public name: string, public parentPath: string, mode: number) {
    super(mode)
  }
}

export class Stats extends Entry {
  [field: string]: any

  /** As on a system that does not record it, the time of birth is that of the last change of status. */
  constructor(fields: Record<string, number>, isBig = false) {
    super(fields.mode)
    for (const [name, value] of Object.entries({ ...fields, birthtimeMs: fields.ctimeMs })) {
      this[name] = isBig ? BigInt(Math.floor(value)) : value
      if (isBig && name.endsWith('Ms')) this[name.replace('Ms', 'Ns')] = BigInt(Math.round(value * 1e3)) * 1000n
    }
  }

  get atime(): Date { return new Date(Math.round(Number(this.atimeMs))) }
  get mtime(): Date { return new Date(Math.round(Number(this.mtimeMs))) }
  get ctime(): Date { return new Date(Math.round(Number(this.ctimeMs))) }
  get birthtime(): Date { return this.ctime }
}
