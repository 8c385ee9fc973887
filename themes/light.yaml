# For light backgrounds.
inherits: _palette
background: light
palette:
  accent: blue
  red: "#c0262d"
  orange: "#b04f00"
  yellow: "#856400"
  green: "#1c7a35"
  cyan: "#0b7285"
  blue: "#1a5fc8"
  magenta: "#8338c2"
  grey: "#6a707a"
