"""All the real solutions of equations that are not linear."""
