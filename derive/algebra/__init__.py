"""Tidying of trees, the bridge to SymPy, and the canonical forms that proofs rest on."""
