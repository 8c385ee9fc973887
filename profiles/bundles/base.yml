# What every app stands on. The model's tools are rows of each mode, under ../presets.
- insert:
    - { id: session, name: session }
    - { id: session-persistence-jsonl, name: session-persistence-jsonl }
    - { id: agent, name: agent }
    - { id: agent-loop, name: agent-loop }
    - { id: agent-steps, name: agent-steps }
    - { id: commands, name: commands }
    - { id: script-engine, name: script-engine }
    - { id: agent-presets, name: agent-presets }
    - { id: system-prompt, name: system-prompt }
    - { id: runtime-context, name: runtime-context }
    - { id: tools, name: tools }
    - { id: settings, name: settings-file }
    - { id: loader, name: loader }
    - { id: credentials, name: credentials-local }

    - { id: llm, name: llm }
    - { id: llm-openai-completions, name: llm-openai-completions }
    - id: agent-default-model
      name: agent-default-model
      config: { provider: deepseek-official, model: deepseek-flash }
    - { id: llm-deepseek, name: llm-deepseek }
    - { id: llm-pi-ai, name: llm-pi-ai }
    - { id: llm-retry, name: llm-retry }
    - { id: llm-fallback, name: llm-fallback }
    - { id: llm-call-markup, name: llm-call-markup }
    - { id: usage-cost, name: usage-cost }
    - { id: run-limits, name: run-limits }
    - { id: compaction-basic, name: compaction-basic }
    - { id: tool-result-pruner, name: compaction-tool-result-pruner }

    - { id: world, name: world }
    - { id: sandbox, name: sandbox-local }
    - { id: sandbox-policy, name: sandbox-policy }
    - { id: sandbox-escalation, name: sandbox-escalation }
    - { id: sandbox-egress, name: sandbox-egress }
    - { id: permission, name: permission-presets }
    - { id: approval, name: user-approval }
    - { id: approval-rules, name: approval-rules }
    - { id: subprocess, name: subprocess }
    - { id: fs-sandbox, name: fs-sandbox }
    - { id: bash-sandbox, name: bash-sandbox }
    - { id: pwsh-sandbox, name: pwsh-sandbox, disabled: true }
    - { id: jobs, name: jobs-local }
    - { id: terminals, name: terminals-local }
    - { id: fs-observation-policy, name: fs-observation-policy }
    - { id: spill-policy, name: spill-policy }
    - { id: changes, name: changes-git }
