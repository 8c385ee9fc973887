// The translation between upstream's chunks of a reply and ours.

import type { Methods } from './callbacks.ts'
import { LlmError } from './packages/llm.ts'

export function upstreamChunk(chunk: any): unknown {
  if (chunk.type !== 'tool-call-delta') return chunk
  const { arguments: argumentsDelta, ...rest } = chunk
  return { ...rest, argumentsDelta }
}

/** Upstream numbers all blocks, and may send one whole at its end. We number calls, and send deltas. */
async function* ourChunks(chunks: AsyncIterable<any>): AsyncGenerator<unknown> {
  const calls: number[] = []
  const begun = new Set<number>()
  const call = (block: number, { id = '', name = '' }, text = '') => {
    if (!calls.includes(block)) calls.push(block)
    return { type: 'tool-call-delta', index: calls.indexOf(block), call: { id, name, arguments: text } }
  }
  for await (const chunk of chunks) {
    const { type, index, block, reason } = chunk
    if (type.endsWith('-delta')) begun.add(index)
    if (type === 'tool-call-delta') {
      yield call(index, chunk, chunk.argumentsDelta)
    } else if (type === 'block-end' && block.type === 'tool-call') {
      yield call(index, block, begun.has(index) ? '' : block.arguments)
    } else if (type === 'block-end') {
      if (!begun.has(index)) yield { type: `${block.type}-delta`, text: block.text }
    } else if (type === 'finish') {
      if (reason.failure) throw new LlmError(reason.failure.message, reason.failure.code)
      yield { type, cutOff: reason.kind === 'max-tokens', replayState: chunk.replayState }
    } else if (type !== 'block-start') {
      yield chunk
    }
  }
}

export function streaming(stream: (options: object) => any): Methods {
  return {
    async start(scene, { header, messages }) {
      const system = messages[0]?.role === 'system' ? messages.shift().content[0].text : undefined
      const options = { ...header.config, tools: header.tools, system, messages, signal: scene.signal }
      scene.kept = ourChunks(await stream(options))
    },
    pull: async scene => (await scene.kept.next()).value,
  }
}
