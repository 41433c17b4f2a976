"""Finds a short chain of named rewrites between two equal trees. It only proposes: the normal form checks each line."""
