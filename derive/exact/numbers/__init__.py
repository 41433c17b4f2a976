"""Real numbers, exact or enclosed, with certain signs, digits and closed forms."""
