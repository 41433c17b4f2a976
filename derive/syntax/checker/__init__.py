"""Turns syntax into a tree: finds what each name means, and checks shapes."""
