// `@deepseek-ai/dsh-typert-protocol`. Only upstream's web page calls a remote method, so none is marked here.

export { Service as TypertRemoteService } from '../cordis.ts'

/** It is a decorator, or makes one. */
export function Remote(first: unknown): unknown {
  return typeof first === 'function' ? undefined : () => {}
}

export { Remote as RemoteScope }
