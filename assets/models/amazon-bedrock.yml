# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: global.anthropic.claude-sonnet-5-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 } }
- { id: global.anthropic.claude-opus-5-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5 } }
- { id: global.anthropic.claude-fable-5-2, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 8, output: 40, cacheRead: 0.2, cacheWrite: 10 } }
- { id: global.anthropic.claude-haiku-5-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 0.1, output: 0.5, cacheRead: 0.01, cacheWrite: 0.125, long: { above: 100000, input: 5, output: 5 } } }
- { id: global.anthropic.claude-sonnet-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.2, cacheWrite: 2.5 } }
- { id: global.anthropic.claude-opus-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }
- { id: global.anthropic.claude-opus-4-8, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }
- { id: "global.amazon.nova-2-lite-v1:0", contextWindow: 1000000, maxTokens: 64000, input: [text, image],
    cost: { input: 0.3, output: 2.5, cacheRead: 0.075 } }
