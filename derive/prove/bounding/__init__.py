"""Chains of standard bounds, in the notation of the claim. They propose proofs, and are what a page prints."""
