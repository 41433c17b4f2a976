"""What can be shown of a formula: its sign, degree, convexity, definiteness, and where it has a value."""
