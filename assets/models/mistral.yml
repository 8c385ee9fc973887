# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: mistral-large-latest, contextWindow: 1048576, input: [text, image],
    cost: { input: 0.7, output: 2.1, cacheRead: 0.07 } }
- { id: mistral-medium-latest, contextWindow: 262144, input: [text, image],
    cost: { input: 1.5, output: 7.5, cacheRead: 0.15 } }
- { id: mistral-small-latest, contextWindow: 262144, input: [text, image],
    cost: { input: 0.15, output: 0.6, cacheRead: 0.015 } }
- { id: codestral-latest, contextWindow: 256000, reasoningEfforts: false,
    cost: { input: 0.3, output: 0.9, cacheRead: 0.03 } }
