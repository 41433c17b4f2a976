"""What array terms are made of."""

from derive.core.functions import FUNCTIONS

# The operations, with their arguments and their `detail`.
OPERATIONS = {
    "constant": "`detail` is a Fraction",
    "argument": "`detail` is the name of a parameter of the generated function",
    "variable": "bound by a function or a loop; `detail` is (name, level, serial number)",
    "guarded": "(value, variable): the value, but never computed outside the variable's scope",
    "length": "(array,); `detail` is the axis",
    "range": "(first, count)",
    "identity": "(size,)",
    "map": "wired operands, entry by entry; `detail` names the function",
    "contract": "the product of one or two wired operands, summed over the axes that the result lacks",
    "arrange": "(wired operand, sizes…): its axes in another order, or with more of them",
    "slice": "(array, start, count), from 0; `detail` is the axis",
    "join": "arrays, one after another along the axis `detail`",
    "block": "(array, slices…): the part of it that one block of blocked work reads",
    "code": "`detail` is Python, with {0}, {1}, … for the arguments, which are wired where it treats rows apart",
    "function": "(checks…, result); `detail` is its parameters",
    "loop": "(source, starts…, checks…, updates…); `detail` is (index, states…)",
    "state": "(loop,): the last value of the state that `detail` counts",
    "require": "(condition, values…); `detail` is the message, with {0}, {1}, … for the values",
}
# The kinds of value.
REAL, WHOLE, TRUTH, SLICE, OTHER = "real", "whole", "truth", "slice", "other"
# Values that overflow or vanish long before the expressions that they stand in do.
EXTREME = frozenset(name for name, record in FUNCTIONS.items() if record.is_extreme)
# The pieces of code that rewrites look for.
PRODUCT, DETERMINANT = "np.prod({0}, axis=0)", "np.linalg.det({0})"
INVERSE, PSEUDO_INVERSE, EIGENPAIRS = "inverse_of({0})", "pseudo_inverse_of({0})", "eigenpairs_of({0})"
EIGENVALUES, EIGENVECTORS = "{0}.values", "{0}.vectors"
