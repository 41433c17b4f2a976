"""The checked tree and what every reading of it shares: the records of operations, binding, errors and steps."""
