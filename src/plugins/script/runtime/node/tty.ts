// `node:tty`. The terminal is dsh's, so a plugin has none.

export default { isatty: () => false }
