- insert:
    - { id: sdk-jsonrpc-server, name: sdk-jsonrpc-server }

- id: changes
  config: { every: turn }
