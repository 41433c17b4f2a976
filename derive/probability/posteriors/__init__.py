"""Posteriors of parameters, and the queries that rest on them."""
