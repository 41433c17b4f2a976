"""What the `~` lines state: the random variables, their parents and their distributions."""
