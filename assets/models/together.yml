# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: deepseek-ai/DeepSeek-V4.1-Flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high],
    cost: { input: 0.3, output: 1.2, cacheRead: 0.006 } }
- { id: moonshotai/Kimi-K3.1-Pro, contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high],
    cost: { input: 2, output: 10, cacheRead: 0.2 } }
- { id: zai-org/GLM-5.3, contextWindow: 1048575, reasoningEfforts: [off, high],
    cost: { input: 1.26, output: 3.96, cacheRead: 0.234 } }
- { id: Qwen/Qwen4-Max, contextWindow: 1000000, input: [text, image], reasoningEfforts: [off, high],
    cost: { input: 1.5, output: 4.5, cacheRead: 0.075 } }
- { id: MiniMaxAI/MiniMax-M3.1-Flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high],
    cost: { input: 0.15, output: 0.6, cacheRead: 0.015 } }
