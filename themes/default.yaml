# Only the terminal's own colours, so it reads on any background. Blue is too dark on many
# black screens and yellow too pale on white ones, so no text relies on them; bright black is
# invisible in some schemes, so quiet text is dim. Every other theme builds on this one.
palette:
  accent: cyan

styles:
  accent: accent
  muted: dim
  error: red
  warning: yellow bold
  success: green
  user: bold
  reasoning: dim italic
  tool.name: bold
  tool.output: dim

  ui.rule: dim
  ui.title: bold
  ui.selected: accent bold
  ui.match: bold underline
  ui.key: accent
  ui.hint: dim
  ui.status: plain
  ui.placeholder: dim
  ui.fold: dim

  markup.heading: bold
  markup.heading.1: accent bold underline
  markup.heading.2: accent bold
  markup.bold: bold
  markup.italic: italic
  markup.strikethrough: strikethrough
  markup.code: accent
  markup.link: underline
  markup.list: accent
  markup.quote: italic
  markup.label: dim
  markup.rule: dim

  syntax.comment: dim italic
  syntax.keyword: magenta
  syntax.string: green
  syntax.escape: cyan
  syntax.number: cyan
  syntax.boolean: cyan
  syntax.constant: cyan
  syntax.type: cyan
  syntax.function: bold
  syntax.attribute: cyan
  syntax.tag: magenta
  syntax.key: cyan

  diff.added: green
  diff.added.word: green bold underline
  diff.removed: red
  diff.removed.word: red bold underline
  diff.gutter: dim
