"""Searches with several unknowns or with constraints, on numbers."""
