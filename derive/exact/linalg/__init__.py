"""Products, ranks, inverses and eigenvalues of exact or enclosed matrices."""
