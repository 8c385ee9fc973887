- id: persona
  name: persona
  config:
    prefix: You are a software engineer working in {{cwd}}.
    complete: true
    includeRuntimeContext: false
- { id: tool-bash-persistent, name: tool-bash-persistent }
- { id: tool-str-replace-editor, name: tool-str-replace-editor }
