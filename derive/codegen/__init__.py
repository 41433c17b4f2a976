"""Generated NumPy: a sheet is translated to array terms, which are rewritten and then written out as Python."""
