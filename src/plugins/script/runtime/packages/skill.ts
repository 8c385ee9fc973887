// `@deepseek-ai/dsh-skill`.

type Skill = Record<string, any>

export const BUNDLED_SKILL_RANK = 600

export const isSkillName = (name: string): boolean => /^[a-z0-9]+(-[a-z0-9]+)*$/.test(name ?? '')
export const isModelInvocable = (skill: Skill): boolean => skill.invocation.modelInvocable
export const isUserInvocable = (skill: Skill): boolean => skill.invocation.userInvocable

export function escapeText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
}

/** A skill as the model reads it. */
export function renderSkillContent({ name, resourceBase, content }: Skill): string {
  const place = resourceBase?.path ?? resourceBase?.url ?? resourceBase?.description
  const files = place ? `(The files of this skill are in ${place})\n\n` : ''
  return `<skill name=${JSON.stringify(name)}>\n${files}${content}\n</skill>`
}
