"""From an expression, or from LaTeX that a user typed, to a layout tree."""
