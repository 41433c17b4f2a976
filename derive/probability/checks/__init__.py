"""Refuses a model that is not a distribution."""
