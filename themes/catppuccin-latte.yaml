# The Catppuccin Latte palette, for light backgrounds.
inherits: _palette
background: light
palette:
  accent: magenta
  red: "#d20f39"
  orange: "#fe640b"
  yellow: "#df8e1d"
  green: "#40a02b"
  cyan: "#179299"
  blue: "#1e66f5"
  magenta: "#8839ef"
  grey: "#7c7f93"
