"""Checks a verdict by routes that share no mathematics with the prover: exact trials, and SymPy."""
