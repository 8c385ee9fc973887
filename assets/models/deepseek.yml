# Peak prices, from a copy of DeepSeek's price page made on or after 2026-11-15. China's public
# holidays are off-peak too, and are not known here.
# Not generated.
- {"id":"deepseek-flash","contextWindow":1000000,"input":["text","image"],"cost":{"input":0.3,"output":1.2,"cacheRead":0.006,"offPeak":{"factor":0.5,"peakHours":[[1,4],[6,10]]}}}
- {"id":"deepseek-v4-flash","contextWindow":1000000,"cost":{"input":0.3,"output":1.2,"cacheRead":0.006,"offPeak":{"factor":0.5,"peakHours":[[1,4],[6,10]]}}}
- {"id":"deepseek-v4-pro","contextWindow":1000000,"cost":{"input":1.32,"output":3.96,"cacheRead":0.044,"offPeak":{"factor":0.5,"peakHours":[[1,4],[6,10]]}}}
- {"id":"deepseek-v4-flash-vision-exp","contextWindow":1000000,"input":["text","image"],"cost":{"input":0.3,"output":1.2,"cacheRead":0.006,"offPeak":{"factor":0.5,"peakHours":[[1,4],[6,10]]}}}
