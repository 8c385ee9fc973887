# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: grok-4.7, contextWindow: 500000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh],
    compat: { supportsLongCacheRetention: false }, cost: { input: 2, output: 6, cacheRead: 0.5, long: { above: 200000, input: 2, output: 2 } } }
- { id: grok-4.6, contextWindow: 500000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh],
    compat: { supportsLongCacheRetention: false }, cost: { input: 2, output: 6, cacheRead: 0.5, long: { above: 200000, input: 2, output: 2 } } }
- { id: grok-4.5, contextWindow: 500000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh],
    compat: { supportsLongCacheRetention: false }, cost: { input: 2, output: 6, cacheRead: 0.3, long: { above: 200000, input: 2, output: 2 } } }
- { id: grok-4.3, contextWindow: 1000000, input: [text, image], reasoningEfforts: { off: none, low: low, medium: medium, high: high, xhigh: xhigh },
    compat: { supportsLongCacheRetention: false }, cost: { input: 1.25, output: 2.5, cacheRead: 0.2, long: { above: 200000, input: 2, output: 2 } } }
