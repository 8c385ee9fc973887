// `ctx.skills`.

import type { Context, Disposer } from '../cordis.ts'
import { globals, now } from '../host.ts'
import { isSkillName } from '../packages/skill.ts'
import { add, type Options } from './shared.ts'

/** Gives the whole skills of one provider, for a workspace. */
type Source = (lookup: Options) => Promise<Options[]>

const BY_ANYONE = { modelInvocable: true, userInvocable: true }
const sources = new Set<Source>()

function checked(skill: Options): Options {
  if (!isSkillName(skill.name)) {
    throw new TypeError(`\`${skill.name}\` cannot be a skill's name; use lower-case letters, digits and \`-\``)
  }
  return { ...skill, invocation: skill.invocation ?? BY_ANYONE }
}

function offer(ctx: Context, source: Source): Disposer {
  const withdraw = add(ctx, { skills: null }, {
    list: async ({ signal }, cwd) => (await source({ cwd, signal })).map(skill => ({
      ...skill.invocation,
      name: skill.name,
      description: skill.description,
      whenToUse: skill.whenToUse,
      content: skill.content,
      folder: skill.resourceBase?.path,
    })),
  })
  sources.add(source)
  return ctx.fiber.own(() => {
    sources.delete(source)
    return withdraw()
  })
}

async function loadAll(provider: Options, lookup: Options): Promise<Options[]> {
  const listed = await provider.list(lookup)
  const candidates: Options[] = listed.candidates ?? listed
  const load = async (candidate: Options) => {
    const skill = await provider.get(candidate, lookup)
    return skill ? [checked({ ...candidate, ...skill })] : []
  }
  return (await Promise.all(candidates.map(load))).flat()
}

/** What a provider gives for a workspace is kept until it calls `invalidate`. */
function registerProvider(ctx: Context, create: (control: Options) => Options): Disposer {
  const kept = new Map<string, Options[]>()
  const lifetime = new globals.AbortController()
  const provider = create({ signal: lifetime.signal, invalidate: () => kept.clear() })
  const withdraw = offer(ctx, async lookup => {
    const all = kept.get(lookup.cwd) ?? await loadAll(provider, lookup)
    kept.set(lookup.cwd, all)
    return all
  })
  return ctx.fiber.own(() => {
    lifetime.abort()
    return withdraw()
  })
}

/** The plugin's own are as it gave them, unless a file has taken the name. */
async function everySkill(lookup: Options = {}): Promise<Options[]> {
  const all = new Map<string, Options>(now('query', 'skills').map((skill: Options) => [skill.name, skill]))
  for (const source of sources) {
    for (const skill of await source(lookup)) {
      if ((all.get(skill.name) ?? skill).content === skill.content) all.set(skill.name, skill)
    }
  }
  return [...all.values()].toSorted((a, b) => (a.name < b.name ? -1 : 1))
}

async function list(lookup?: Options): Promise<Options[]> {
  return (await everySkill(lookup)).map(skill => ({ ...skill, content: undefined }))
}

export function skills(ctx: Context): object {
  return {
    register(skill: Options) {
      const whole = checked({ provider: 'runtime', ...skill })
      return offer(ctx, async () => [whole])
    },
    registerProvider: (create: (control: Options) => Options) => registerProvider(ctx, create),
    list,
    snapshot: async (lookup?: Options) => ({ skills: await list(lookup), complete: true }),
    get: async (name: string, lookup?: Options) => (await everySkill(lookup)).find(skill => skill.name === name),
  }
}
