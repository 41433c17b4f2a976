"""One normal form for scalars, indexed sums and matrices of every size.

An entry of an expression is a polynomial in atoms: symbols, entries of matrices, functions of polynomials, and sums
over canonically named indices. Each rewrite holds wherever the expression that it came from is defined.
The modules call one another in a circle, as the atoms nest, so they import one another as modules.
"""
