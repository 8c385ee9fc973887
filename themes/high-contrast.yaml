# Nothing is dimmed, and what matters is marked by weight or reversal, on any background.
styles:
  accent: bold
  muted: italic
  error: red bold
  warning: bold reversed
  success: green bold
  reasoning: italic
  tool.output: plain

  ui.rule: plain
  ui.selected: bold reversed
  ui.key: bold
  ui.hint: plain
  ui.placeholder: italic
  ui.fold: italic

  markup.heading.1: bold underline
  markup.heading.2: bold
  markup.code: bold
  markup.list: bold
  markup.label: italic
  markup.rule: plain

  syntax.comment: italic
  syntax.keyword: bold
  syntax.string: plain
  syntax.escape: plain
  syntax.number: plain
  syntax.boolean: bold
  syntax.constant: plain
  syntax.type: plain
  syntax.function: plain
  syntax.attribute: plain
  syntax.tag: bold
  syntax.key: bold

  diff.added: green bold
  diff.added.word: green bold reversed
  diff.removed: red bold
  diff.removed.word: red bold reversed
  diff.gutter: plain
