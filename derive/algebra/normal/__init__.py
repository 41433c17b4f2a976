"""One normal form for scalars, indexed sums and matrices of every size.

An entry of an expression is a polynomial in atoms: symbols, entries of matrices, functions of polynomials, and sums
over canonically named indices. Each rewrite holds wherever the expression that it came from is defined.

The modules form layers, lowest first: poly, context, signs, scalars, sums, matrices, words, inverses, determinants,
rebuild, completion, matching, reduction, zero, normaliser. A rule calls a higher layer only through its `Context`.
"""
