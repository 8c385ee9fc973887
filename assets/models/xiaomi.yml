# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: mimo-v2.6-pro, contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high],
    cost: { input: 0.435, output: 0.87, cacheRead: 0.0036 } }
- { id: mimo-v2.6-flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high],
    cost: { input: 0.14, output: 0.28, cacheRead: 0.0028 } }
