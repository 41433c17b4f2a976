"""Certified searches (argmin and argmax, solve and solutions, separator), and the evaluator that runs them."""
