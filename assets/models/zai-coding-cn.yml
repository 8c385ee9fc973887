# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: glm-5.3, contextWindow: 1000000, reasoningEfforts: [low, high, max] }
- { id: glm-5.3-flash, contextWindow: 1000000, input: [text, image], reasoningEfforts: [low, high, max] }
- { id: glm-5.4, contextWindow: 1000000, input: [text, image], reasoningEfforts: [low, high, max] }
