# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: gemini-4-neon, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, medium, high, xhigh],
    cost: { input: 3, output: 15, cacheRead: 0.15 } }
- { id: gemini-4-argon, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, medium, high],
    cost: { input: 4, output: 20, cacheRead: 0.2 } }
- { id: gemini-4-carbon, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, medium, high],
    cost: { input: 4, output: 20, cacheRead: 0.2 } }
- { id: gemini-4-hydrogen, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, medium, high, xhigh],
    cost: { input: 1.5, output: 7.5, cacheRead: 0.075 } }
- { id: gemini-3.8-flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, medium, high],
    cost: { input: 0.75, output: 3.75, cacheRead: 0.075 } }
- { id: gemini-3.5-flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: [minimal, low, medium, high],
    cost: { input: 1.5, output: 9, cacheRead: 0.15 } }
- { id: gemini-3.5-flash-lite, contextWindow: 1048576, input: [text, image], reasoningEfforts: [minimal, low, medium, high],
    cost: { input: 0.3, output: 2.5, cacheRead: 0.03 } }
- { id: gemini-3.1-pro-preview, contextWindow: 1048576, input: [text, image], reasoningEfforts: [low, medium, high],
    cost: { input: 2, output: 12, cacheRead: 0.2 } }
