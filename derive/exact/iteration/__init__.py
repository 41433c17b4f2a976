"""`iterate`, with certified digits after any number of steps."""
