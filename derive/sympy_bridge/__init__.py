"""Trees to SymPy and back. Importing a module here imports SymPy, so do it only where it is needed."""
