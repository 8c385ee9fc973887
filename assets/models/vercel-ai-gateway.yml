# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: anthropic/claude-sonnet-5.5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    compat: { allowEmptySignature: true }, cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 } }
- { id: anthropic/claude-opus-5.5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    compat: { allowEmptySignature: true }, cost: { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5 } }
- { id: deepseek/deepseek-v4.1-flash, contextWindow: 1048576, maxTokens: 32768, input: [text, image],
    compat: { allowEmptySignature: true }, cost: { input: 0.3, output: 1.2, cacheRead: 0.007 } }
- { id: openai/gpt-6.2-sol, contextWindow: 1050000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh],
    compat: { allowEmptySignature: true }, cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
