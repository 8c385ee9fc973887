# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: deepseek/deepseek-v4.1-flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: { off: none, low: low, high: high, max: max },
    cost: { input: 0.05, output: 0.48, cacheRead: 0.018 } }
- { id: deepseek/deepseek-v4-pro, contextWindow: 1048576, reasoningEfforts: { off: none, high: high, xhigh: xhigh },
    cost: { input: 0.50207, output: 1.5862, cacheRead: 0.23 } }
- { id: anthropic/claude-sonnet-5.5, contextWindow: 1000000, input: [text, image],
    cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 } }
- { id: anthropic/claude-opus-5.5, contextWindow: 1000000, input: [text, image],
    cost: { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5 } }
- { id: openai/gpt-6.2-sol, contextWindow: 1050000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: google/gemini-4-neon, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, medium, high, xhigh],
    cost: { input: 3, output: 15, cacheRead: 0.15, cacheWrite: 0.083333 } }
- { id: moonshotai/kimi-k3.1-pro, contextWindow: 770000, input: [text, image], reasoningEfforts: { off: none, low: low, high: high, max: max },
    cost: { input: 0.253, output: 8.1, cacheRead: 0.18 } }
- { id: z-ai/glm-5.4, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, high, max],
    cost: { input: 1.4, output: 4.4, cacheRead: 0.26 } }
