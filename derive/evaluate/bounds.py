"""The limits of exact evaluation, beside those of `derive.language.limits`."""

# The working precision of an enclosure. A large system or a long iteration gets less.
PRECISION_BITS = 2**17
# The shorter side of a matrix that is inverted, or whose rank or determinant is taken.
FACTORISED_SIDE = 600
EIGENVALUE_SIDE = 200
# Of one matrix product.
MULTIPLICATIONS = 400_000_000
# Entries worked out in all the steps of an iteration, and terms of all the sums in them.
ITERATION_WORK = 100_000_000
# Steps of an iteration whose state is a formula.
FORMULA_STEPS = 1_000
