# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: k3.1-pro, contextWindow: 1048576, maxTokens: 64000, input: [text, image] }
- { id: k3, contextWindow: 1048576, maxTokens: 64000, input: [text, image] }
- { id: kimi-for-coding, contextWindow: 1048576, maxTokens: 32768, input: [text, image] }
