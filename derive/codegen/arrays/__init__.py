"""Array terms with named axes. Each operation rewrites as it builds, for accuracy first and then for speed."""
