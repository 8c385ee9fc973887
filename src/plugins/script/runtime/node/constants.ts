// `node:constants`: only those of `node:fs`.

import { constants } from './fs-entries.ts'

export default { ...constants }
