# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: deepseek-v4.1-flash, contextWindow: 1000000, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 0.12, output: 0.48, cacheRead: 0.0024 } }
- { id: kimi-k3.1-pro, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 2, output: 10, cacheRead: 0.2, cacheWrite: 2 } }
