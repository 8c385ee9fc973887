# The Gruvbox palette, for dark backgrounds.
inherits: _palette
background: dark
palette:
  accent: orange
  red: "#fb4934"
  orange: "#fe8019"
  yellow: "#fabd2f"
  green: "#b8bb26"
  cyan: "#8ec07c"
  blue: "#83a598"
  magenta: "#d3869b"
  grey: "#928374"
