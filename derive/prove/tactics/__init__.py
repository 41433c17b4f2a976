"""The search for proofs of inequalities. Nothing here is trusted: it only calls the rules of the core."""
