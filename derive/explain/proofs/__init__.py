"""Writes a proof as a textbook would: steps in the sheet's own names, each with its rule."""
