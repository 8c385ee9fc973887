# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: gpt-6.2-sol, contextWindow: 1050000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6.3-astra, contextWindow: 272000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6.1-terra, contextWindow: 1050000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 1, output: 5, cacheRead: 0.05, cacheWrite: 1.25, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6-luna, contextWindow: 1050000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 0.1, output: 0.5, cacheRead: 0.01, cacheWrite: 0.125, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.6-sol, contextWindow: 1050000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 4, output: 20, cacheRead: 0.4, cacheWrite: 5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.6-terra, contextWindow: 1050000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 2, output: 12, cacheRead: 0.2, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.6-luna, contextWindow: 1050000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh, max],
    cost: { input: 0.2, output: 1.2, cacheRead: 0.02, cacheWrite: 0.25, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.5, contextWindow: 1050000, input: [text, image], reasoningEfforts: [minimal, low, medium, high, xhigh],
    cost: { input: 5, output: 30, cacheRead: 0.5, long: { above: 272000, input: 2, output: 1.5 } } }
