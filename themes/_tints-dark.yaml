# The band and the tints for a dark terminal. Each brings the colours of its own text, so it can be
# read on any background. Every pair has a contrast of 4.5 or more, in 256 colours too.
styles:
  tint.prompt: "bold #eeeeee on #3a3a3a"
  tint.prompt.mark: "#87d7ff"

  tint.added: "#e4e4e4 on #12381c"
  tint.added.word: "bold #ffffff on #1a7428"
  tint.removed: "#e4e4e4 on #4a1a1e"
  tint.removed.word: "bold #ffffff on #8a2428"
  tint.gutter: "#c6c6c6"

  tint.syntax.comment: "italic #c6c6c6"
  tint.syntax.keyword: "#f0b8ff"
  tint.syntax.tag: "#f0b8ff"
  tint.syntax.string: "#c8e896"
  tint.syntax.escape: "#8fe0f0"
  tint.syntax.number: "#8fe0f0"
  tint.syntax.boolean: "#8fe0f0"
  tint.syntax.constant: "#8fe0f0"
  tint.syntax.type: "#8fe0f0"
  tint.syntax.attribute: "#8fe0f0"
  tint.syntax.key: "#8fe0f0"
  tint.syntax.function: bold
