"""Chains of bounds and visible signs, in the notation of a claim. No verdict rests on them."""
