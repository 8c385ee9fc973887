# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: accounts/fireworks/models/deepseek-v4p1-flash, contextWindow: 1048576, input: [text, image],
    cost: { input: 0.3, output: 1.2, cacheRead: 0.006 } }
- { id: accounts/fireworks/models/kimi-k3p1-pro, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 2, output: 10, cacheRead: 0.2 } }
- { id: accounts/fireworks/models/glm-5p3, contextWindow: 1048573, reasoningEfforts: [low, high, max],
    cost: { input: 1.4, output: 4.4, cacheRead: 0.26 } }
- { id: accounts/fireworks/models/qwen4-max, contextWindow: 262144, input: [text, image],
    cost: { input: 1.5, output: 4.5, cacheRead: 0.075 } }
