# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: MiniMax-M4, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    compat: { forceAdaptiveThinking: true }, cost: { input: 0.8, output: 3.1, cacheRead: 0.05 } }
- { id: MiniMax-M3.1-Flash, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    compat: { forceAdaptiveThinking: true }, cost: { input: 0.15, output: 0.6, cacheRead: 0.015 } }
- { id: MiniMax-M3, contextWindow: 1000000, maxTokens: 64000, input: [text, image],
    cost: { input: 0.3, output: 1.2, cacheRead: 0.06, long: { above: 512000, input: 2, output: 2 } } }
- { id: MiniMax-M2.7, contextWindow: 204800, maxTokens: 64000,
    cost: { input: 0.3, output: 1.2, cacheRead: 0.06, cacheWrite: 0.375 } }
