"""The parts of `trips`: tasks, the model that plays them, and the bill."""
