# What every app stands on. The model's tools are rows of each mode, under ../presets.
- insert:
    # The first to listen is the outermost, and so sees all that the others add.
    - { id: secrets, name: secrets }
    - { id: session, name: session }
    - { id: session-persistence-jsonl, name: session-persistence-jsonl }
    - { id: session-persistence-sqlite, name: session-persistence-sqlite, disabled: true }
    - { id: session-query-sqlite, name: session-query-sqlite }
    - { id: agent, name: agent }
    - { id: agent-loop, name: agent-loop }
    - { id: agent-steps, name: agent-steps }
    - { id: commands, name: commands }
    - { id: script-engine, name: script-engine }
    - { id: agent-presets, name: agent-presets }
    - { id: system-prompt, name: system-prompt }
    - { id: runtime-context, name: runtime-context }
    - { id: tools, name: tools }
    - { id: tool-presentation, name: agent-tool-presentation }
    - { id: settings, name: settings-file }
    - { id: loader, name: loader }
    - { id: cordis-workshop, name: cordis-workshop }
    - { id: credentials, name: credentials-local }

    - { id: llm, name: llm }
    - { id: llm-openai-completions, name: llm-openai-completions }
    - { id: llm-openai-responses, name: llm-openai-responses }
    - { id: llm-azure-openai-responses, name: llm-azure-openai-responses }
    - { id: llm-anthropic-messages, name: llm-anthropic-messages }
    - { id: llm-google-generative-ai, name: llm-google-generative-ai }
    - { id: llm-google-vertex, name: llm-google-vertex }
    - { id: llm-bedrock-converse-stream, name: llm-bedrock-converse-stream }
    - id: agent-default-model
      name: agent-default-model
      config: { model: deepseek-flash }
    - { id: llm-deepseek, name: llm-deepseek }
    - { id: llm-pi-ai, name: llm-pi-ai }
    - { id: sign-in-chatgpt, name: sign-in-chatgpt }
    - { id: sign-in-openrouter, name: sign-in-openrouter }
    - { id: llm-advice, name: llm-advice }
    - { id: llm-truncation, name: llm-truncation }
    - { id: llm-retry, name: llm-retry }
    - { id: llm-replay, name: llm-replay }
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
    - { id: working-directory, name: working-directory }
    - { id: bash-sandbox, name: bash-sandbox }
    - { id: pwsh-sandbox, name: pwsh-sandbox, disabled: true }
    - { id: jobs, name: jobs-local }
    - { id: terminals, name: terminals-local }
    - { id: attachment-local, name: attachment-local }
    - { id: attachment-mentions, name: attachment-mentions }
    - { id: fs-observation-policy, name: fs-observation-policy }
    - { id: spill-policy, name: spill-policy }
    - { id: changes, name: changes-git }
    - { id: worktrees, name: worktrees }
    - { id: retention, name: retention }

    - { id: mcp, name: mcp }
    - { id: hooks, name: hooks }
    # These follow the hooks: a script is put back before the next hook runs it.
    - { id: sandbox-inspection, name: sandbox-inspection }
    - { id: broken-guards, name: broken-guards }
    - { id: skill-filesystem, name: skill-filesystem }
    - { id: command-prompts, name: command-prompts }
    - { id: session-export, name: session-export }
    - { id: traces, name: traces }

    - { id: subagent, name: subagent }
    - { id: subagent-spawn-in-process, name: subagent-spawn-in-process }
    - { id: subagent-fork-in-process, name: subagent-fork-in-process }
    - { id: subagent-claude-code, name: subagent-claude-code }
    - { id: subagent-codex, name: subagent-codex }

    - { id: plan-mode, name: plan-mode }
    - { id: goal, name: goal }
    - { id: command-goal, name: command-goal }
    - { id: schedule, name: schedule }
    - { id: repeat-tool-reminder, name: repeat-tool-reminder }
    - { id: continue-cut-reply, name: continue-cut-reply }
    - { id: command-btw, name: command-btw }

    - { id: web, name: web }
    - { id: web-fetch-http, name: web-fetch-http }
    - { id: web-search-deepseek, name: web-search-deepseek }
    - { id: web-search-exa, name: web-search-exa }
    - { id: web-search-perplexity, name: web-search-perplexity }
    - { id: web-search-searxng, name: web-search-searxng }
    - { id: syntax-note, name: syntax-note }
    - { id: lsp-stdio, name: lsp-stdio }
    - { id: lsp-diagnostics, name: lsp-diagnostics }

    # Rows unload from the last to the first, and a race needs those above to remove its worktrees.
    - { id: race, name: race }
