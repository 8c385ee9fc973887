// `ctx.storage` and `ctx.storageDomain`. Unless a plugin adds a backend, what it stores is in its data folder.

import type { Context } from '../cordis.ts'
import { dshHomePath } from '../packages/home-paths.ts'
import { BackendRegistry, DomainFacility, JsonStorageBackend, StorageError } from '../packages/storage.ts'

const forms = new Map<string, unknown>()
let backend: BackendRegistry | undefined

function form(name: string): any {
  if (!forms.has(name)) throw new StorageError('form-not-mounted', `no form \`${name}\` is mounted`)
  return forms.get(name)
}

function mount(name: string, facility: unknown): () => void {
  if (forms.has(name)) throw new StorageError('duplicate-mount', `a form \`${name}\` is already mounted`)
  forms.set(name, facility)
  return () => forms.delete(name)
}

export function storage(ctx: Context): object {
  if (!backend) {
    backend = new BackendRegistry()
    backend.register('json', new JsonStorageBackend(dshHomePath('storages')))
    mount('domain', new DomainFacility(ctx.root, { backend: 'json' }))
  }
  return { backend, form, mount, domain: form('domain') }
}

export const storageDomain = (ctx: Context): object => ctx.get('storage').domain
