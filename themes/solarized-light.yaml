# The Solarized palette, for light backgrounds.
inherits: solarized-dark
palette:
  grey: "#839496"
