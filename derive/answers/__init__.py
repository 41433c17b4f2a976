"""The values that a sheet asks for, and the verdicts on its `check` lines."""
