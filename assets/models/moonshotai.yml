# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: kimi-k3.1-pro, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 2, output: 10, cacheRead: 0.2 } }
- { id: kimi-k3, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 3, output: 15, cacheRead: 0.3 } }
- { id: kimi-k2.7-code, contextWindow: 262144, input: [text, image], reasoningEfforts: [minimal, low, medium, high],
    cost: { input: 0.95, output: 4, cacheRead: 0.19 } }
- { id: kimi-k2.6, contextWindow: 262144, input: [text, image],
    cost: { input: 0.95, output: 4, cacheRead: 0.16 } }
