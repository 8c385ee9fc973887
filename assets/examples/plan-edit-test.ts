// A loop in place of the default one. The script, not the model, decides what comes next: a plan
// with tools that only read, then edits, then the tests, and more edits for as long as those fail.
//
//   - { id: agent-loop, disabled: true }
//   - insert:
//       - { id: plan-edit-test, name: ./plan-edit-test.ts, config: { test: make test } }

import type { Context, Permissions, Turn } from '@deepseek-ai/cordis'
import Schema from '@deepseek-ai/schemastery'

const TESTS = ['make test', 'cargo test', 'npm test', 'go test ./...', 'pytest']
const READING = ['read', 'grep', 'glob']
const MOST_STEPS = 30

export const name = 'plan-edit-test'
export const inject = ['shell', 'display']
export const permissions: Permissions = { commands: TESTS }

export interface Config {
  test: string
  attempts: number
}

export const Config: Schema<Config> = Schema.object({
  test: Schema.union(TESTS).required(),
  attempts: Schema.natural().min(1).default(3),
})

/** Takes steps until the model makes no more calls and the user has nothing to add. */
async function phase(turn: Turn, say: string, tools: string[]) {
  for (let steps = 0; steps < MOST_STEPS; steps++) {
    const { calls } = await turn.step({ say: steps === 0 ? say : undefined, tools })
    if (calls.length === 0 && !(await turn.owed())) return
  }
  throw new Error(`a phase took more than ${MOST_STEPS} steps`)
}

export function apply(ctx: Context, config: Config) {
  ctx.provide('agentLoop', {
    async run(turn: Turn) {
      await phase(turn, 'First read what you need, and reply with a short plan. Change nothing yet.', READING)
      let task = 'Now carry out the plan. The tests are run for you afterwards.'
      for (let attempt = 1; attempt <= config.attempts; attempt++) {
        await phase(turn, task, [...READING, 'edit', 'write'])
        const { exitCode, stdout, stderr } = await ctx.shell.run({ command: config.test, timeoutMs: 600_000 })
        ctx.display.say(`${config.test} ${exitCode === 0 ? 'passed' : 'failed'}`)
        if (exitCode === 0) return
        task = `\`${config.test}\` failed. Mend the cause.\n\n${stdout.text}\n${stderr.text}`
      }
      throw new Error(`\`${config.test}\` still fails after ${config.attempts} attempts`)
    },
  })
}
