# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: gpt-oss-120b, contextWindow: 131072, reasoningEfforts: [low, medium, high],
    cost: { input: 0.35, output: 0.75, cacheRead: 0.35 } }
- { id: qwen-3.8-27b, contextWindow: 131072, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high },
    cost: { input: 0.99, output: 1.49, cacheRead: 0.99 } }
