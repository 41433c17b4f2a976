"""Searches worked as a student works them, on formulas: differentiate, set to zero, solve and check."""
