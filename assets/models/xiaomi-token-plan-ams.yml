# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: mimo-v2.6-pro, contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high] }
- { id: mimo-v2.6-flash, contextWindow: 1048576, input: [text, image], reasoningEfforts: [off, high] }
