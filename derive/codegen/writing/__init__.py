"""From array terms to Python source."""
