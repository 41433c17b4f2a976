"""Exact values, certified enclosures and correctly rounded digits."""
