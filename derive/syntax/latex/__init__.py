"""Reads mathematics typed or pasted as LaTeX."""
