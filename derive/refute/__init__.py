"""Finds counterexamples, certifies and shrinks them, and suggests repairs."""
