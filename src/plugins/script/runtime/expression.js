// Evaluates one `!!js` expression to JSON. Plain JavaScript, so that start-up strips no types.

// oxlint-disable no-unused-expressions -- the file's value is this function
/** @type {(facts: string, expression: string) => string | undefined} */
(facts, expression) => {
  const { env, platform, cwd, home, baseUrl } = JSON.parse(facts)
  const process = { env, platform, cwd: () => cwd }
  /** @type {(...parts: string[]) => string} */
  const dshHomePath = (...parts) => [home, ...parts].join('/')
  const ctx = new Proxy({}, {
    get(_, name) {
      throw new Error(`\`ctx.${String(name)}\` is not available: patches are read before any row loads`)
    },
  })
  const evaluate = new Function('process', 'dshHomePath', 'baseUrl', 'ctx', `return (${expression}\n)`)
  return JSON.stringify(evaluate(process, dshHomePath, baseUrl, ctx))
}
