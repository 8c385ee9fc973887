# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: claude-sonnet-5-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 } }
- { id: claude-opus-5-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5 } }
- { id: claude-fable-5-2, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 8, output: 40, cacheRead: 0.2, cacheWrite: 10 } }
- { id: claude-haiku-5-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, low, medium, high, xhigh, max],
    cost: { input: 0.1, output: 0.5, cacheRead: 0.01, cacheWrite: 0.125, long: { above: 100000, input: 5, output: 5 } } }
- { id: claude-fable-5-1, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 10, output: 50, cacheRead: 0.25, cacheWrite: 12.5 } }
- { id: claude-fable-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 10, output: 50, cacheRead: 1, cacheWrite: 12.5 } }
- { id: claude-sonnet-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.2, cacheWrite: 2.5 } }
- { id: claude-opus-5, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }
- { id: claude-opus-4-8, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }
- { id: claude-opus-4-7, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, xhigh, max],
    cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }
- { id: claude-opus-4-6, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, max],
    cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }
- { id: claude-sonnet-4-6, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [off, minimal, low, medium, high, max],
    cost: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 } }
- { id: claude-opus-4-5, contextWindow: 200000, maxTokens: 64000, input: [text, image],
    cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }
- { id: claude-haiku-4-5, contextWindow: 200000, maxTokens: 64000, input: [text, image],
    cost: { input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25 } }
