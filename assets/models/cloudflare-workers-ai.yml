# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: "@cf/deepseek-ai/deepseek-v4.1-flash-1017", contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high, max],
    cost: { input: 0.3, output: 1.2, cacheRead: 0.006 } }
- { id: "@cf/zai-org/glm-5.3", contextWindow: 1048576, reasoningEfforts: [low, high, max],
    cost: { input: 1.4, output: 4.4, cacheRead: 0.26 } }
- { id: "@cf/openai/gpt-oss-120b", contextWindow: 128000, reasoningEfforts: [low, medium, high],
    cost: { input: 0.35, output: 0.75 } }
