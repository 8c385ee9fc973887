# Models that the source no longer lists. They are not offered, but keep their traits and prices.
# Figures from the list in @earendil-works/pi-ai 1.10.0, and from its gateways' lists for Claude.
- {"id":"claude-sonnet-4-5","provider":"anthropic","contextWindow":200000,"maxTokens":64000,"input":["text","image"],"reasoningEfforts":["off","minimal","low","medium","high"],"cost":{"input":3,"output":15,"cacheRead":0.3,"cacheWrite":3.75}}
- {"id":"gpt-5","provider":"openai","contextWindow":400000,"input":["text","image"],"reasoningEfforts":["minimal","low","medium","high"],"cost":{"input":1.25,"output":10,"cacheRead":0.125}}
- {"id":"gpt-5-mini","provider":"openai","contextWindow":400000,"input":["text","image"],"reasoningEfforts":["minimal","low","medium","high"],"cost":{"input":0.25,"output":2,"cacheRead":0.025}}
- {"id":"o3","provider":"openai","contextWindow":200000,"input":["text","image"],"reasoningEfforts":["low","medium","high"],"cost":{"input":2,"output":8,"cacheRead":0.5}}
- {"id":"Qwen/Qwen4-Max","provider":"together","contextWindow":1000000,"input":["text","image"],"reasoningEfforts":["off","high"],"cost":{"input":1.5,"output":4.5,"cacheRead":0.075}}
- {"id":"glm-5.2","provider":"zai","contextWindow":1000000,"reasoningEfforts":{"off":"none","high":"high","max":"max"}}
- {"id":"glm-4.7","provider":"zai","contextWindow":202752}
