"""SymPy's own reading of a sheet at explicit sizes, with which the audit checks a verdict."""
