# For dark backgrounds.
inherits: _palette
background: dark
palette:
  accent: blue
  red: "#f2777f"
  orange: "#f0a070"
  yellow: "#e6c76e"
  green: "#8fd18a"
  cyan: "#6fd0d6"
  blue: "#78b0f5"
  magenta: "#c79bf2"
  grey: "#8b929e"
