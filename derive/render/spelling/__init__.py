"""A layout tree in the mathematics of each format."""
