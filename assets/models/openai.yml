# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: gpt-6.2-sol, contextWindow: 272000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6.3-astra, contextWindow: 272000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6.1-terra, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 1, output: 5, cacheRead: 0.05, cacheWrite: 1.25, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6-luna, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 0.1, output: 0.5, cacheRead: 0.01, cacheWrite: 0.125, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6.2-astra, contextWindow: 272000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6.1-sol, contextWindow: 272000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6-astra, contextWindow: 272000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    cost: { input: 10, output: 50, cacheRead: 1, cacheWrite: 12.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-6-sol, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 2, output: 10, cacheRead: 0.2, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.6-sol, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 4, output: 20, cacheRead: 0.4, cacheWrite: 5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.6-terra, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 2, output: 12, cacheRead: 0.2, cacheWrite: 2.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.6-luna, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max },
    cost: { input: 0.2, output: 1.2, cacheRead: 0.02, cacheWrite: 0.25, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.5, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh },
    cost: { input: 5, output: 30, cacheRead: 0.5, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.4, contextWindow: 272000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh },
    cost: { input: 2.5, output: 15, cacheRead: 0.25, long: { above: 272000, input: 2, output: 1.5 } } }
- { id: gpt-5.4-mini, contextWindow: 400000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh },
    cost: { input: 0.75, output: 4.5, cacheRead: 0.075 } }
- { id: gpt-5.3-codex, contextWindow: 400000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh },
    cost: { input: 1.75, output: 14, cacheRead: 0.175 } }
- { id: gpt-5.2, contextWindow: 400000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh },
    cost: { input: 1.75, output: 14, cacheRead: 0.175 } }
- { id: gpt-5, contextWindow: 400000, input: [text, image], reasoningEfforts: [minimal, low, medium, high],
    cost: { input: 1.25, output: 10, cacheRead: 0.125 } }
- { id: gpt-5-mini, contextWindow: 400000, input: [text, image], reasoningEfforts: [minimal, low, medium, high],
    cost: { input: 0.25, output: 2, cacheRead: 0.025 } }
- { id: gpt-4.1, contextWindow: 1047576, input: [text, image], reasoningEfforts: false,
    cost: { input: 2, output: 8, cacheRead: 0.5 } }
- { id: gpt-4o, contextWindow: 128000, input: [text, image], reasoningEfforts: false,
    cost: { input: 2.5, output: 10, cacheRead: 1.25 } }
- { id: gpt-4o-mini, contextWindow: 128000, input: [text, image], reasoningEfforts: false,
    cost: { input: 0.15, output: 0.6, cacheRead: 0.075 } }
- { id: o3, contextWindow: 200000, input: [text, image], reasoningEfforts: [low, medium, high],
    cost: { input: 2, output: 8, cacheRead: 0.5 } }
