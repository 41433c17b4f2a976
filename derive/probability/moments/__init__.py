"""Moments, probabilities and densities of expressions, by rules, where no descendant is observed."""
