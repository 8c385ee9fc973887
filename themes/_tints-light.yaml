# The band and the tints for a light terminal. Each brings the colours of its own text, so it can be
# read on any background. Every pair has a contrast of 4.5 or more, in 256 colours too.
styles:
  tint.prompt: "bold #1c1c1c on #e4e4e4"
  tint.prompt.mark: "#005f87"

  tint.added: "#262626 on #dcf8dc"
  tint.added.word: "bold #000000 on #a8e6a8"
  tint.removed: "#262626 on #ffe2e0"
  tint.removed.word: "bold #000000 on #ffb4b4"
  tint.gutter: "#585858"

  tint.syntax.comment: "italic #585858"
  tint.syntax.keyword: "#7a1fa2"
  tint.syntax.tag: "#7a1fa2"
  tint.syntax.string: "#14600f"
  tint.syntax.escape: "#005a80"
  tint.syntax.number: "#005a80"
  tint.syntax.boolean: "#005a80"
  tint.syntax.constant: "#005a80"
  tint.syntax.type: "#005a80"
  tint.syntax.attribute: "#005a80"
  tint.syntax.key: "#005a80"
  tint.syntax.function: bold
