# The Tokyo Night palette, for dark backgrounds.
inherits: _palette
background: dark
palette:
  accent: blue
  red: "#f7768e"
  orange: "#ff9e64"
  yellow: "#e0af68"
  green: "#9ece6a"
  cyan: "#7dcfff"
  blue: "#7aa2f7"
  magenta: "#bb9af7"
  grey: "#737aa2"
