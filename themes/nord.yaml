# The Nord palette, for dark backgrounds.
inherits: _palette
background: dark
palette:
  accent: cyan
  red: "#bf616a"
  orange: "#d08770"
  yellow: "#ebcb8b"
  green: "#a3be8c"
  cyan: "#88c0d0"
  blue: "#81a1c1"
  magenta: "#b48ead"
  grey: "#7b88a1"
