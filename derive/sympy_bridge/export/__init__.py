"""Formulas that are safe in SymPy's `lambdify`, `diff`, `subs` and `doit`. Importing a module here imports SymPy."""
