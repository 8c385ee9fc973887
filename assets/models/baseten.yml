# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: deepseek-ai/DeepSeek-V4.1-Flash-1017, contextWindow: 1048576, input: [text, image], reasoningEfforts: { off: none, low: low, high: high, max: max },
    cost: { input: 0.3, output: 1.2, cacheRead: 0.007 } }
- { id: moonshotai/Kimi-K3.1-Pro, contextWindow: 1048576, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, max: max },
    cost: { input: 2, output: 10, cacheRead: 0.2 } }
- { id: zai-org/GLM-5.4, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 1.4, output: 4.4, cacheRead: 0.18 } }
- { id: openai/gpt-oss-120b, contextWindow: 128072, reasoningEfforts: { off: none, minimal: minimal, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 0.1, output: 0.5, cacheRead: 0.1 } }
