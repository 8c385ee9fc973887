# Figures of 2026-12-21T22:00:08Z, generated from @earendil-works/pi-ai (MIT licence).
- {"id":"openai/gpt-oss-120b","contextWindow":131072,"maxTokens":65536,"reasoningEfforts":["low","medium","high"],"cost":{"input":0.33,"output":0.71,"cacheRead":0.17}}
- {"id":"openai/gpt-oss-20b","contextWindow":131072,"maxTokens":65536,"reasoningEfforts":["low","medium","high"],"cost":{"input":0.17,"output":0.36,"cacheRead":0.09}}
- {"id":"openai/gpt-oss-safeguard-20b","contextWindow":131072,"maxTokens":65536,"reasoningEfforts":["low","medium","high"],"cost":{"input":0.17,"output":0.36,"cacheRead":0.09}}
- {"id":"qwen/qwen3.8-27b","contextWindow":131072,"maxTokens":16384,"input":["text","image"],"reasoningEfforts":{"off":"none","low":"low","medium":"medium","high":"high"},"cost":{"input":0.8,"output":4.0},"compat":{"supportsThinkingOff":true}}
