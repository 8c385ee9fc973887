# Figures from the list in litellm 1.114.2, read on 2026-12-26.
# Not generated.
- {"id":"deepseek-ai/DeepSeek-V4.1-Flash","contextWindow":1048576,"input":["text","image"],"reasoningEfforts":{"off":"none","low":"low","medium":"medium","high":"high"},"cost":{"input":0.14,"output":0.42,"cacheRead":0.0042}}
- {"id":"deepseek-ai/DeepSeek-V4-Pro","contextWindow":1048576,"reasoningEfforts":{"off":"none","low":"low","medium":"medium","high":"high"},"cost":{"input":1.3,"output":2.6,"cacheRead":0.1}}
- {"id":"moonshotai/Kimi-K3","contextWindow":1048576,"input":["text","image"],"reasoningEfforts":["low","medium","high"],"cost":{"input":2.85,"output":14.25,"cacheRead":0.285}}
- {"id":"zai-org/GLM-5.2","contextWindow":1048576,"reasoningEfforts":{"off":"none","low":"low","medium":"medium","high":"high"},"cost":{"input":0.75,"output":2.4,"cacheRead":0.14}}
- {"id":"Qwen/Qwen3.8-Max","contextWindow":256000,"reasoningEfforts":{"off":"none","low":"low","medium":"medium","high":"high"},"cost":{"input":1.65,"output":4.951,"cacheRead":0.206}}
- {"id":"openai/gpt-oss-120b","contextWindow":131072,"reasoningEfforts":["low","medium","high"],"cost":{"input":0.037,"output":0.17}}
