# Figures of 2026-12-21T22:00:08Z, generated from @earendil-works/pi-ai (MIT licence).
- {"id":"glm-5.3","contextWindow":1000000,"maxTokens":131072,"reasoningEfforts":["low","high","max"],"compat":{"thinkingFormat":"zai","supportsReasoningEffort":true,"maxTokensField":"max_tokens","zaiToolStream":true}}
- {"id":"glm-5.3-flash","contextWindow":1000000,"maxTokens":131072,"input":["text","image"],"reasoningEfforts":["low","high","max"],"compat":{"thinkingFormat":"zai","supportsReasoningEffort":true,"maxTokensField":"max_tokens","zaiToolStream":true}}
- {"id":"glm-5.4","contextWindow":1000000,"maxTokens":131072,"input":["text","image"],"reasoningEfforts":["low","high","max"],"compat":{"thinkingFormat":"zai","supportsReasoningEffort":true,"maxTokensField":"max_tokens","zaiToolStream":true}}
