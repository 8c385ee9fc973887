# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: MiniMax-M4, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    compat: { forceAdaptiveThinking: true } }
- { id: MiniMax-M3.1-Flash, contextWindow: 1000000, maxTokens: 64000, input: [text, image], reasoningEfforts: [low, medium, high, xhigh, max],
    compat: { forceAdaptiveThinking: true } }
- { id: MiniMax-M3, contextWindow: 1000000, maxTokens: 64000, input: [text, image] }
- { id: MiniMax-M2.7, contextWindow: 204800, maxTokens: 64000 }
