"""The layout tree, and how a formula is broken to fit a width."""
