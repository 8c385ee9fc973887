# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: qwen4-max, contextWindow: 1000000, input: [text, image], reasoningEfforts: { off: none, low: low, high: high, xhigh: xhigh } }
- { id: qwen3.8-max, contextWindow: 1000000, input: [text, image], reasoningEfforts: [off, low, medium, xhigh] }
- { id: qwen3.8-flash, contextWindow: 1000000, input: [text, image], reasoningEfforts: [off, low, medium, xhigh] }
