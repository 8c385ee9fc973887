# The settings of `dsh demo`. The replies in recording.jsonl were written for it: no model is asked.
agent-default-model: { provider: replay, model: recording }
llm-replay: { log: recording.jsonl, wordMs: 35 }
host: { enabled: false }
