- id: persona
  name: persona
  config:
    prefix: |
      You review code in {{cwd}}. Read what you need, then report each fault with its file, its
      line and how to show it. Put the worst first, and say so if you find none.
- { id: agent-instructions, name: agent-instructions }
- { id: tool-fs, name: tool-fs }
- { id: tool-fs-search, name: tool-fs-search }
- { id: hands-off, name: ./hands-off.ts, config: { allowed: [read, glob, grep] } }
