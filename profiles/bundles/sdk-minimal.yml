# It goes over sdk-app.
- insert:
    - { id: sdk-shell-only, name: sdk-shell-only }

- id: agent-presets
  config: { default: minimal }
- id: sandbox-policy
  config: { mode: danger-full-access }
- { id: mcp, disabled: true }
- { id: hooks, disabled: true }
