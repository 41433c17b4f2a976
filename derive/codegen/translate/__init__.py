"""From the tree of a sheet to array terms."""
