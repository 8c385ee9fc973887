# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: Ling-3.1-flash, contextWindow: 1000000, reasoningEfforts: [off, high],
    cost: { input: 0.3, output: 0.9, cacheRead: 0.06 } }
- { id: Ling-3.0-flash, contextWindow: 262144, reasoningEfforts: [off, high],
    cost: { input: 0.075, output: 0.224, cacheRead: 0.015 } }
