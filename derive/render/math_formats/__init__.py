"""A layout tree in each format's syntax for mathematics."""
