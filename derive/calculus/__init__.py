"""Derivatives, taken through the definitions of a sheet and written in its own names."""
