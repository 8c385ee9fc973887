# Figures of 2026-12-21T22:00:08Z, generated from @earendil-works/pi-ai (MIT licence).
- {"id":"MiniMax-M4","contextWindow":1000000,"maxTokens":262144,"input":["text","image"],"reasoningEfforts":["low","medium","high","xhigh","max"],"compat":{"forceAdaptiveThinking":true}}
- {"id":"DeepSeek-Flash","contextWindow":1000000,"maxTokens":393216,"input":["text","image"],"reasoningEfforts":["low","high","max"],"compat":{"forceAdaptiveThinking":true}}
- {"id":"MiniMax-M2.7","contextWindow":204800,"maxTokens":131072,"reasoningEfforts":["off","minimal","low","medium","high"]}
- {"id":"MiniMax-M2.7-highspeed","contextWindow":204800,"maxTokens":131072,"reasoningEfforts":["off","minimal","low","medium","high"]}
- {"id":"MiniMax-M3","contextWindow":1000000,"maxTokens":524288,"input":["text","image"],"reasoningEfforts":["off","minimal","low","medium","high"]}
- {"id":"MiniMax-M3.1-Flash","contextWindow":1000000,"maxTokens":524288,"input":["text","image"],"reasoningEfforts":["low","medium","high","xhigh","max"],"compat":{"forceAdaptiveThinking":true}}
- {"id":"MiniMax-M4-Highspeed","contextWindow":1000000,"maxTokens":262144,"input":["text","image"],"reasoningEfforts":["low","medium","high","xhigh","max"],"compat":{"forceAdaptiveThinking":true}}
