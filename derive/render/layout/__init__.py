"""The layout tree, and how formulas and steps are fitted to a width."""
