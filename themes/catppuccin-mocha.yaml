# The Catppuccin Mocha palette, for dark backgrounds.
inherits: _palette
background: dark
palette:
  accent: magenta
  red: "#f38ba8"
  orange: "#fab387"
  yellow: "#f9e2af"
  green: "#a6e3a1"
  cyan: "#94e2d5"
  blue: "#89b4fa"
  magenta: "#cba6f7"
  grey: "#9399b2"
