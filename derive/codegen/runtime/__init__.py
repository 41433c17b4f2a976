"""What generated code calls. `derive code` copies these functions, so they use only NumPy, SciPy and each other."""
