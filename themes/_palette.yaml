# The base of the themes that bring their own colours. They set the palette and nothing else.
palette:
  accent: blue
  orange: yellow
  grey: gray

styles:
  muted: grey
  warning: yellow
  reasoning: grey italic
  tool.output: grey

  ui.rule: grey
  ui.hint: grey
  ui.placeholder: grey
  ui.fold: grey

  markup.code: cyan
  markup.link: blue underline
  markup.label: grey
  markup.rule: grey

  syntax.comment: grey italic
  syntax.number: orange
  syntax.boolean: orange
  syntax.constant: orange
  syntax.type: yellow
  syntax.constructor: yellow
  syntax.function: blue
  syntax.key: blue

  diff.gutter: grey
