- insert:
    - { id: acp, name: acp }
    - { id: acp-commands, name: acp-commands }

# A turn that no prompt began has no place in the protocol.
- id: jobs
  config: { wake: false }
- { id: schedule, disabled: true }
