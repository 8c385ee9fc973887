# The Solarized palette, for dark backgrounds.
inherits: _palette
background: dark
palette:
  accent: blue
  red: "#dc322f"
  orange: "#cb4b16"
  yellow: "#b58900"
  green: "#859900"
  cyan: "#2aa198"
  blue: "#268bd2"
  magenta: "#d33682"
  grey: "#657b83"
