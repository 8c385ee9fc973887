// `node:perf_hooks`: only the clock.

import { globals } from '../host.ts'

export default { performance: globals.performance }
