"""One record for each operation of the tree. A reading refuses an operation that its table does not list."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from derive.core.tree import Node

# For each argument, the variables that are bound in it; None where the argument is such a variable.
Scopes = list["tuple[Node, ...] | None"]


def _nothing(node: Node) -> Scopes:
    return [()] * len(node.args)


def _index(node: Node) -> Scopes:
    return [None, (), node.args[:1], node.args[:1]]


def _pairs(node: Node) -> Scopes:
    return [node.args[1::2], *[None, ()] * (len(node.args) // 2)]


def _unknown(node: Node) -> Scopes:
    return [None, *[node.args[:1]] * (len(node.args) - 1)]


def _unknowns(node: Node) -> Scopes:
    return [*[node.args[3:]] * 3, *[None] * (len(node.args) - 3)]


def _variables(node: Node) -> Scopes:
    return [node.args[1:], *[None] * (len(node.args) - 1)]


def _running(node: Node) -> Scopes:
    return [None, node.args[:1], *[()] * (len(node.args) - 2)]


def _kernel_arguments(node: Node) -> Scopes:
    return [(), None, None, node.args[1:3]]


def _states_and_indices(node: Node) -> Scopes:
    scopes: Scopes = [None, (), node.args[0::3]] * node.state_count
    indices = node.args[3 * node.state_count :: 3]
    for position in range(len(indices)):
        scopes += [None, indices[:position], indices[: position + 1]]
    return scopes


class Linear(Enum):
    """In which arguments an operation is linear."""

    NONE = "none"
    FIRST = "the first, with the others held"
    EACH = "each, with the others held"
    ALL = "all together"
    # Of `reduce` and `fold`.
    TERMS = "its terms, if its kind is sum, vcat or hcat"


class Cost(NamedTuple):
    """The time that an operation takes beyond that of its operands, in about microseconds. `core.cost` adds it up."""

    fixed: int = 12
    per_entry: int = 1
    # For each entry of the result and each column of the first operand.
    per_product: float = 0
    # For the cube of the first operand's side.
    cubic: float = 0


_FREE = Cost(0, 0)
_ELEMENTARY = Cost(per_entry=25)
_ELIMINATION = Cost(cubic=0.1)
_SEARCH = Cost(fixed=30_012)
_LIMITING: dict[str, Any] = {"binds": _running, "rebinds": True, "cost": Cost(fixed=4_000)}


class Op(NamedTuple):
    name: str
    # Its arguments, and what it means where the name does not say.
    layout: str = ""
    # The fields of `Node` that it fills: one with text, and one with a number.
    label: str = ""
    amount: str = ""
    binds: Callable[[Node], Scopes] = _nothing
    # Whether it may bind a name of the sheet, which then changes for every definition that reads it.
    rebinds: bool = False
    # Whether it works entry by entry. An operand whose static shape is a scalar is then broadcast over the entries of
    # the other; any other two operands must have the same size.
    spreads: bool = False
    linear: Linear = Linear.NONE
    # Whether each entry of the result is an entry of an operand, in a place that the shapes alone settle.
    rearranges: bool = False
    # Whether it has a value wherever its operands have, and their sizes fit and are not 0.
    is_total: bool = False
    # The places of the arguments that say how often something is repeated.
    counts: tuple[int, ...] = ()
    cost: Cost = Cost()


def _search(name: str, layout: str) -> Op:
    return Op(name, layout, "domain", binds=_unknown, rebinds=True, cost=_SEARCH)


def _iteration(name: str, layout: str) -> Op:
    return Op(name, layout, amount="state_count", binds=_states_and_indices, rebinds=True, is_total=name == "iterate")


def _rearrangement(name: str, layout: str, amount: str = "") -> Op:
    return Op(name, layout, amount=amount, linear=Linear.ALL, rearranges=True, is_total=True)


_PRIMITIVES = (
    Op("number", label="digits", amount="value", is_total=True, cost=_FREE),
    Op("pi", is_total=True),
    Op("name", "a symbol, a size or a definition of the sheet", "name"),
    Op("local", "an index or a parameter, seen only inside its binder", "name", is_total=True, cost=_FREE),
    Op("table", "its name is its key in Sheet.tables", "name", is_total=True),
    Op("add", "(a, b)", spreads=True, linear=Linear.ALL, is_total=True),
    Op("sub", "(a, b)", spreads=True, linear=Linear.ALL, is_total=True),
    Op("neg", "(a,)", spreads=True, linear=Linear.ALL, is_total=True),
    Op("mul", "(a, b): both `2*A` and `A .* B`", spreads=True, linear=Linear.EACH, is_total=True),
    Op("div", "(a, b)", spreads=True, linear=Linear.FIRST),
    Op("pow", "(a, b)", spreads=True, counts=(1,)),
    Op("map", "(a,) or (a, b): an entry-by-entry function", "function", spreads=True, cost=_ELEMENTARY),
    Op("compare", "(a, b): 1 or 0", "relation", "is_with_extreme", spreads=True, is_total=True),
    Op(
        "cases",
        "(condition, then, else): only the branch taken needs a value. A derivative may add (gap, difference, …): "
        "where the gap is 0 the pieces meet, and it has a value only if each difference is 0 and the branches agree",
        spreads=True,
    ),
    Op("sort", "(vector,), ascending", is_total=True, cost=Cost(per_entry=10)),
    Op("logic", "operands that hold when every entry is non-zero: 1 or 0; it stops early", "kind", is_total=True),
    Op("matmul", "(a, b)", linear=Linear.EACH, is_total=True, cost=Cost(per_product=0.06)),
    Op("matpow", "(square matrix, integer)", counts=(1,), cost=Cost(cubic=0.5)),
    _rearrangement("transpose", "(a,)"),
    _rearrangement("only", "(a,): a matrix that the givens make 1×1, as a scalar; else an error"),
    Op("reduce", "(a,): the sum, prod, max or min of all entries", "kind", linear=Linear.TERMS, is_total=True),
    Op("norm", "(a,): the root of the sum of the squares", is_total=True, cost=_ELEMENTARY),
    Op("inv", "(a,)", cost=_ELIMINATION),
    Op("pinv", "(a,)", is_total=True, cost=Cost(cubic=1)),
    Op("det", "(a,)", is_total=True, cost=_ELIMINATION),
    Op("tr", "(a,)", linear=Linear.ALL, is_total=True),
    Op("rank", "(a,)", is_total=True, cost=_ELIMINATION),
    Op("diag", "(vector,) to a diagonal matrix", linear=Linear.ALL, is_total=True),
    _rearrangement("diagonal", "(square matrix,) to a vector"),
    Op("eigenvalues", "(square matrix,), descending; all must be real", cost=Cost(cubic=40)),
    Op("eigenvectors", "(square matrix,): unit columns, the first non-zero entry positive", cost=Cost(cubic=160)),
    Op("kron", "(a, b): the Kronecker product, of which neither factor is a scalar", linear=Linear.EACH, is_total=True),
    _rearrangement("vec", "(a,): its columns, one under another"),
    Op("cholesky", "(definite matrix,): the lower triangular factor", cost=Cost(cubic=5)),
    Op("matroot", "(semidefinite matrix,): its semidefinite square root", cost=Cost(cubic=160)),
    Op("spectral_norm", "(a,): the largest singular value", is_total=True, cost=Cost(cubic=40)),
    Op("singular_values", "(a,), descending; as many as its shorter side", is_total=True, cost=Cost(cubic=40)),
    Op("right_singular_vectors", "(a,): the first eigenvectors of AᵀA", is_total=True, cost=Cost(cubic=160)),
    Op("left_singular_vectors", "(a,): Av/σ, and unit vectors of ker Aᵀ", is_total=True, cost=Cost(cubic=160)),
    Op("nullspace", "(a,): a basis as columns, one for each free column of the reduced row echelon form"),
    Op("eye", "(n,)", is_total=True, counts=(0,)),
    Op("ones", "(rows, cols)", is_total=True, counts=(0, 1)),
    Op("zeros", "(rows, cols)", is_total=True, counts=(0, 1)),
    Op("rows", "(a,), only where the values alone settle the size", is_total=True),
    Op("cols", "(a,), only where the values alone settle the size", is_total=True),
    _rearrangement("matrix", "scalar entries, row by row", amount="columns"),
    _rearrangement("hcat", "blocks"),
    _rearrangement("vcat", "blocks"),
    Op("span", "(first, last): the vector first..last, which may be empty", "kind", is_total=True, counts=(0, 1)),
    Op("index", "(a, rows, cols), each an integer, a vector of them or `all`; v[i] is (v, i, 1)", linear=Linear.FIRST),
    Op("all", "the selector `:`", is_total=True, cost=_FREE),
    Op(
        "fold",
        "(index, source, body, condition). The index runs over the entries of a vector, or over `groups` or `batches`. "
        "[e for i…] is a vcat, and [e for i…, j…] a vcat of hcats",
        "kind",
        binds=_index,
        linear=Linear.TERMS,
        is_total=True,
    ),
    Op("groups", "vectors that a loop takes one at a time", is_total=True),
    Op("batches", "(order, size): a loop takes `size` entries at a time; the last batch may be short", is_total=True),
    Op("apply", "the arguments of a declared function; see `core.declared`", "name", "position_count", is_total=True),
    Op("apply_each", "as apply, for a function from numbers to a number", "name", spreads=True, is_total=True),
    Op("call", "(body, parameter, argument, …): it means its body", "name", "is_built_in", _pairs, is_total=True),
    Op("at", "(body, variable, value, …)", amount="typed_count", binds=_pairs, rebinds=True, is_total=True),
    _iteration("iterate", "triples (variable, start, update), then triples (index, source, condition)"),
    _iteration("iterates", "as iterate, but the first variable at the start and after each step, one row each"),
    _search("argmin", "(variable, objective)"),
    _search("argmax", "(variable, objective)"),
    _search("solve", "(variable, left, right)"),
    _search("solutions", "as solve; a row for each solution, ascending, or one row with free parameters t1, t2, …"),
    Op(
        "joint",
        "(objective, stated, implied, unknown, …): one result of a `core.programme.Programme`",
        "goal",
        "position",
        _unknowns,
        rebinds=True,
        cost=_SEARCH,
    ),
    Op(
        "every",
        "(equation, variable, …): in a `joint`, that it holds for all their values",
        binds=_variables,
        rebinds=True,
    ),
    Op("separator", "(points as rows, labels): weights, bias last, positive just on the greater label", cost=_SEARCH),
    Op("features", "(x, u, v, k(u, v)): the feature vector at x of a polynomial kernel", binds=_kernel_arguments),
    Op("inf", "∞, which stands only as an end of the next three, with or without a minus", is_total=True, cost=_FREE),
    Op("integral", "(variable, e, from, to); each entry of a vector variable runs so", **_LIMITING),
    Op("series", "(index, term, first, ∞): an infinite sum", **_LIMITING),
    Op("limit", "(variable, e, point)", "domain", **_LIMITING),
    Op("diff", "(e, scalar variable); a variable is a name, a local or an `index` of one"),
    Op("grad", "(scalar, variable), in the shape of the variable"),
    Op("jacobian", "(vector, variable); the entries of a matrix variable count row by row"),
    Op("hessian", "(scalar, variable)"),
)
_DISPLAY_ONLY = (
    Op("query", "(base or 1, subject, …, condition, …): a `core.queries.Query`", "name", "subject_count"),
    Op("law", "the parameters of a distribution", "name"),
    Op("drawn", "(variable, law, the range of each index as a `declared`)"),
    Op("over", "(e, random variable, …): the sum, max or argmax of e over their values", "kind"),
    Op("dots", "⋯, ⋮ or ⋱", "text"),
    Op("augmented", "(left, right): a matrix with a bar"),
    Op("between", "(variable, e, from, to): [e] between its limits", binds=_running),
    Op("words", label="text"),
    Op("phrase", "words, relations and formulas in a row, which state the value of its name, if it has one", "name"),
    Op("space", "the sizes of ℝⁿ or ℤⁿ. Its text is the letter, or Z> or Z>= for the integers beyond 0", "text"),
    Op("mapping", "the spaces of a function's arguments and of its value"),
    Op("declared", "names, and the space or the bound to which its text relates them", "text"),
)
_OF_ANALYSES = (
    Op("roots", "several trees, to be walked as one"),
    Op("needs", "(formula, what must have a value for it to hold): a guard that unfolding keeps"),
    Op("needs_regular", "as needs, for a guard of a search"),
    Op("measure", "(size, what it is the size of)"),
)

# What a checked sheet is made of.
PRIMITIVES = {op.name: op for op in _PRIMITIVES}
# Printed in worked solutions, never evaluated.
DISPLAY_ONLY = {op.name: op for op in _DISPLAY_ONLY}
OPS = PRIMITIVES | DISPLAY_ONLY | {op.name: op for op in _OF_ANALYSES}
DERIVATIVES = frozenset({"diff", "grad", "jacobian", "hessian"})
APPLICATIONS = frozenset({"apply", "apply_each"})
SPECTRAL = frozenset({"eigenvalues", "eigenvectors"})
# The U, s and V of the thin singular value decomposition.
SINGULAR = ("left_singular_vectors", "singular_values", "right_singular_vectors")
# What is computed from one matrix by factorising it, and has no formula in its entries.
FACTORS = frozenset({*SINGULAR, "cholesky", "matroot", "spectral_norm"})


def _all_that(holds: Callable[[Op], bool]) -> frozenset[str]:
    return frozenset(op.name for op in _PRIMITIVES if holds(op))


SPREADING = _all_that(lambda op: op.spreads)
REBINDERS = _all_that(lambda op: op.rebinds)
ITERATIONS = _all_that(lambda op: op.binds is _states_and_indices)
# A body, and (variable, value) pairs that are put into it.
SUBSTITUTIONS = _all_that(lambda op: op.binds is _pairs)
# The searches over one unknown, with no constraints.
SEARCHES = _all_that(lambda op: op.binds is _unknown)
# The searches whose result is one value of the variable.
POINT_SEARCHES = SEARCHES - {"solutions"}
# Those too with several unknowns or with constraints. `Programme.of` reads each.
ALL_SEARCHES = SEARCHES | {"joint"}
# Integrals, infinite sums and limits.
LIMITING = _all_that(lambda op: op.binds is _running)
# What `derive.solve` answers.
SOLVED = ALL_SEARCHES | {"separator"}
