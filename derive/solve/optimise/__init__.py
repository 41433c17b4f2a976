"""Certified global minimisers of objectives that are not quadratic."""
