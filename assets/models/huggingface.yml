# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: deepseek-ai/DeepSeek-V4.1-Flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: { off: none, low: low, high: high, max: max },
    cost: { input: 0.15, output: 0.2, cacheRead: 0.02 } }
- { id: moonshotai/Kimi-K3, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 0.45, output: 3.5, cacheRead: 0.3 } }
- { id: zai-org/GLM-5.3, contextWindow: 1048576, reasoningEfforts: [low, high, max],
    cost: { input: 0.0698, output: 1.32 } }
- { id: openai/gpt-oss-120b, contextWindow: 131072, reasoningEfforts: [low, medium, high],
    cost: { input: 0.03, output: 0.15, cacheRead: 0.015 } }
