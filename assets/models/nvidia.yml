# Figures of 2026-12-11, from the list in @earendil-works/pi-ai 1.10.0.
- { id: moonshotai/kimi-k3.1-pro, contextWindow: 1048576, input: [text, image] }
- { id: nvidia/nemotron-3-ultra-550b-a55b, contextWindow: 1000000 }
- { id: z-ai/glm-5.3-flash, contextWindow: 1000000, input: [text, image] }
