"""Closed forms of integrals, infinite sums and limits, with their steps. Start at `closing`."""
