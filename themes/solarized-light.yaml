# The Solarized palette, for light backgrounds.
inherits: solarized-dark
background: light
palette:
  grey: "#839496"
