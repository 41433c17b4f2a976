"""Entropy, mutual information and the KL divergence."""
