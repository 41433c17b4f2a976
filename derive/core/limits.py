"""The stated limits on input. docs/limits.md lists them for users."""

SHEET_BYTES = 2_000_000
BRACKET_DEPTH = 100
# Operations one inside another, counted through the definitions that an expression names.
EXPRESSION_DEPTH = 2_000
EXPRESSION_NODES = 500_000
EXPANDED_CALLS = 50_000
LATEX_CHARACTERS = 50_000
USE_DEPTH = 20
LITERAL_DIGITS = 4_000
LITERAL_EXPONENT = 100_000

TABLE_BYTES = 1_000_000_000
WORKBOOK_BYTES = 200_000_000
WORKBOOK_CELLS = 5_000_000

# Steps of an `iterate`, with those of the iterations nested in it.
STEPS = 1_000_000
# Entries of one matrix, or terms of one sum, in exact arithmetic.
ENTRIES = 4_000_000
# Decimal digits before the point, or zeros after it.
MAGNITUDE_DIGITS = 1_000_000
# How far below zero the argument of trigamma or a higher derivative may be. Each library takes a step for each unit.
POLYGAMMA_DEPTH = 10_000
PRINTED_DIGITS = 1_000
VARIANTS = 100_000
PLOTTED_VALUES = 4_000_000
# For one sheet of several, so that it does not hold up the others.
SHEET_SECONDS = 120

# The working precision of an enclosure. A large system or a long iteration gets less.
PRECISION_BITS = 2**17
# The shorter side of a matrix that is inverted, or whose rank or determinant is taken.
FACTORISED_SIDE = 600
EIGENVALUE_SIDE = 200
# Of one matrix product.
MULTIPLICATIONS = 400_000_000
# Entries worked out in all the steps of an iteration, and terms of all the sums in them.
ITERATION_WORK = 100_000_000
# Entries of one table in variable elimination, and of all the tables of one query.
FACTOR_ENTRIES = 2**16
ELIMINATION_ENTRIES = 2**19
# Steps of an iteration whose state is a formula.
FORMULA_STEPS = 1_000
