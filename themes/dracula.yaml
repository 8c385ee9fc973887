# The Dracula palette, for dark backgrounds. Its purple stands in for blue.
inherits: _palette
background: dark
palette:
  accent: blue
  red: "#ff5555"
  orange: "#ffb86c"
  yellow: "#f1fa8c"
  green: "#50fa7b"
  cyan: "#8be9fd"
  blue: "#bd93f9"
  magenta: "#ff79c6"
  grey: "#6272a4"
