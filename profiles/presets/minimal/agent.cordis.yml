- id: persona
  name: persona
  config:
    prefix: You are a software engineer working in {{cwd}}.
    complete: true
    includeRuntimeContext: false
- { id: persistent-bash, name: tool-bash-persistent }
- { id: str-replace-editor, name: tool-str-replace-editor }
- { id: tool-apply-patch, name: tool-apply-patch }
