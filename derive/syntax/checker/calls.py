"""Checks calls: of the sheet's own functions, and of the built-in ones."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, reduce
from typing import NamedTuple

from derive.core import build
from derive.core.errors import Place, SheetError
from derive.core.functions import FUNCTIONS
from derive.core.names import did_you_mean
from derive.core.operations import SINGULAR
from derive.core.sheet import Function
from derive.core.tree import UNKNOWN, Node, Shape, Size
from derive.syntax.checker import (
    analysis_calls,
    binders,
    comprehensions,
    function_values,
    matrix_calls,
    random_variables,
    search_calls,
)
from derive.syntax.checker.checking import Context, Rule
from derive.syntax.checker.literals import joined
from derive.syntax.checker.masks import is_mask
from derive.syntax.checker.operators import spread
from derive.syntax.checker.resizing import refuse_varied_size
from derive.syntax.checker.unknowns import with_results_hidden
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Define, parse_statements

# Built-in functions that need no primitive of their own.
_LIBRARY = """
mean(x) = sum(x)/length(x)
median(x) = (sort(x)[floor((length(x) + 1)/2)] + sort(x)[ceil((length(x) + 1)/2)])/2
softmax(u) = exp(u)/sum(exp(u))
softplus(u) = log(1 + exp(u))
dot(u, v) = u'*v
eigenspaces(M) = hcat(nullspace(M + t*eye(rows(M))) for t in solutions(det(M + s*eye(rows(M))) = 0, s))
binomial(n, k) = factorial(n) ./ (factorial(k) .* factorial(n - k))
"""
_SYNONYMS = {"trace": "tr"} | {word: name for name, record in FUNCTIONS.items() for word in record.synonyms}
_ELSEWHERE = {
    "eig": "eigenvalues(S) or eigenvectors(S)",
    "chol": "cholesky(S)",
    "sqrtm": "S^(1/2)",
    "size": "rows(A) or cols(A)",
    "len": "length(v)",
    "psi": "digamma(x)",
    "lgamma": "log(Gamma(x))",
    "gammaln": "log(Gamma(x))",
    "polygamma": "trigamma(x) or polygamma2(x)",
    "logistic": "sigmoid(u)",
    "sigma": "sigmoid(u)",
    "range": "1..n",
    "inverse": "inv(A)",
    "identity": "eye(n)",
}
PREDICATES = {"psd": 1, "symmetric": 1, "convex": 2, "concave": 2, "minimizes": 3, "maximizes": 3, "separable": 2}
PREDICATES |= dict.fromkeys(("pd", "invertible", "diagonalizable", "diagonalisable"), 1)
_FOLDS = ("sum", "prod", "mean", "max", "min", "hcat", "vcat")
_ANY = 10**9


class BuiltIn(NamedTuple):
    rule: Rule
    least: int = 1
    most: int = 1


@cache
def _library() -> dict[str, Define]:
    return {line.name: line for line in parse_statements(_LIBRARY, "built-in") if isinstance(line, Define)}


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN or name in _SYNONYMS or name in _library()


def call(context: Context, syntax: Syntax) -> Node:
    name, place = syntax.text, syntax.place
    arity = None if context.in_library else context.table.arity(name)
    if arity is None:
        name = _SYNONYMS.get(name, name)
        syntax = syntax._replace(text=name)
    if syntax.args and syntax.args[-1].kind == "for" and (arity or name not in ("iterate", "iterates")):
        if name in _FOLDS and arity is None:
            return comprehensions.folded(context, syntax)
        syntax = syntax._replace(args=(Syntax("list", place, "", syntax.args),))
    if arity is not None or name in _library():
        count = arity or len(_library()[name].parameters or ())
        _count_arguments(syntax, count, count)
        return apply_function(context, name, [context.check(arg) for arg in syntax.args], place)
    if name not in _BUILT_IN:
        raise SheetError(_unknown_function(context, name), place)
    rule, least, most = _BUILT_IN[name]
    _count_arguments(syntax, least, most)
    first_measure = len(context.table.measured)
    node = rule(with_results_hidden(context, syntax), syntax)
    refuse_varied_size(context, node, context.table.measured[first_measure:], place)
    return node


def _unknown_function(context: Context, name: str) -> str:
    if name in context.names():
        return f"{name} is not a function; write {name}*(…) for a product, or {name}[…] for an entry"
    if name == "independent":
        return "independent(…) stands alone after 'prove' or 'assume'"
    if name in PREDICATES or name == "kernel":
        return f"{name}(…) is a claim, so it stands alone after 'prove'"
    if name in _ELSEWHERE:
        return f"there is no function {name}; did you mean {_ELSEWHERE[name]}?"
    return f"there is no function {name}{did_you_mean(name, [*context.functions(), *_BUILT_IN, *_library()])}"


def _count_arguments(syntax: Syntax, least: int, most: int) -> None:
    if not least <= len(syntax.args) <= most:
        wanted = f"{least}" if least == most else f"at least {least}" if most == _ANY else f"{least} to {most}"
        hint = "; A*ones(cols(A)) sums each row" if syntax.text in ("sum", "mean") and len(syntax.args) == 2 else ""
        plural = "" if wanted.endswith(" 1") or wanted == "1" else "s"
        raise SheetError(f"{syntax.text} takes {wanted} argument{plural}, not {len(syntax.args)}{hint}", syntax.place)


def apply_function(context: Context, name: str, args: Sequence[Node], place: Place) -> Node:
    """A call of one of the sheet's functions, defined or declared, or of one in `_LIBRARY`."""
    table = context.table
    if context.in_library or table.arity(name) is None:
        return _defined(context, _library()[name], args, place, built_in=True)
    entry = table.entries[name]
    definition, declaration = entry.definition, entry.declaration
    if not definition:
        assert declaration
        return function_values.of_declared(context, declaration, args, place)

    def value(*points: Node) -> Node:
        return _defined(context, definition, points, place, built_in=False)

    if declaration and declaration.parameters and not declaration.sizes and not any(declaration.parameters):
        return function_values.on_each_entry(context, name, value, args, place)
    return value(*args)


def _parameter(name: str, arg: Node) -> Node:
    # A size in the caller's indices would mean something else in the function's body.
    def inside(size: Size) -> Size:
        return UNKNOWN if any(atom.reads_locals for atom, _ in size.terms) else size

    return build.local(name, Shape(*map(inside, arg.shape)))


def _defined(context: Context, definition: Define, args: Sequence[Node], place: Place, built_in: bool) -> Node:
    name, table, bodies = definition.name, context.table, context.shared.bodies
    parameters = tuple(map(_parameter, definition.parameters or (), args))
    masks = frozenset(parameter for parameter, arg in zip(parameters, args) if is_mask(context, arg))
    key = (name, built_in, parameters, masks, context.reshaped)
    if key not in bodies:
        inner = Context(context.shared, reshaped=context.reshaped, in_library=built_in).binding(*parameters)
        try:
            with nullcontext() if built_in else table.opening(name, place), table.measuring(key):
                bodies[key] = inner.with_masks(*masks).check(definition.body)
        except SheetError as error:
            if built_in:
                error.place = place
            elif error.place and error.place[:2] == definition.place[:2] != place[:2] and "×" in error.message:
                error.message += f" (as {name} is called at {place.file}:{place.line})"
            raise
        if not built_in and all(node.op == "name" for node in context.reshaped):
            model = table.model_of(definition.place)
            table.functions.setdefault(
                name, Function(name, definition.place, parameters, bodies[key], definition.caption, model)
            )
    table.measured += table.measures[key]
    pairs = [node for pair in zip(parameters, args) for node in pair]
    return build.make("call", bodies[key], *pairs, name=name, is_built_in=built_in)


def kernel_value(context: Context, syntax: Syntax, shape: Shape) -> tuple[Node, Node, Node]:
    """(u, v, k(u, v)), where `syntax` names the function k, and u and v are new locals of the shape."""
    if syntax.kind != "name" or context.table.arity(syntax.text) != 2:
        raise SheetError("expected the name of a function of two vectors, defined as k(u, v) = …", syntax.place)
    u, v = build.local("u", shape), build.local("v", shape)
    value = apply_function(context, syntax.text, [u, v], syntax.place)
    return u, v, context.sizes.scalar(value, "the value of a kernel", syntax.place)


def _features(context: Context, syntax: Syntax) -> Node:
    point = context.check(syntax.args[1])
    return build.make("features", point, *kernel_value(context, syntax.args[0], point.shape))


def labelled_points(context: Context, syntax: Syntax) -> tuple[Node, Node]:
    points, labels = map(context.check, syntax.args)
    if not context.sizes.fit(labels.shape, Shape(points.shape.rows, Size(1))):
        raise SheetError(f"each row needs one label, but {context.sizes.both(points, labels)}", syntax.place)
    return points, labels


def _measure(context: Context, syntax: Syntax) -> Node:
    """`rows`, `cols` and `length`: read from the shape, unless a range or a slice behind it may be invalid."""
    measured = context.check(syntax.args[0])
    is_sure = context.sizes.has_sure_shape(measured, context.ranges)
    rows, cols = (
        side(measured) if is_sure else build.make(side.__name__, measured) for side in (build.rows, build.cols)
    )
    length = rows if measured.shape.is_column else cols if measured.shape.is_row else build.mul(rows, cols)
    return context.table.measure({"rows": rows, "cols": cols, "length": length}[syntax.text], measured)


def _primitive(context: Context, syntax: Syntax) -> Node:
    return build.make(syntax.text, context.check(syntax.args[0]))


def _of_square(context: Context, syntax: Syntax) -> Node:
    hint = "; did you mean pinv?" if syntax.text == "inv" else ""
    return build.make(syntax.text, context.sizes.square(context.check(syntax.args[0]), syntax.text, syntax.place, hint))


def _entrywise(context: Context, syntax: Syntax) -> Node:
    return build.entrywise(syntax.text, context.check(syntax.args[0]))


def _reduce(context: Context, syntax: Syntax) -> Node:
    def pair(a: Node, b: Node) -> Node:
        return build.entrywise(syntax.text, *spread(context.sizes, a, b, syntax.text, syntax.place))

    args = [context.check(arg) for arg in syntax.args]
    return build.make("reduce", args[0], kind=syntax.text) if len(args) == 1 else reduce(pair, args)


def _diag(context: Context, syntax: Syntax) -> Node:
    arg, sizes = context.check(syntax.args[0]), context.sizes
    if arg.shape.is_column or arg.shape.is_row or (sizes.is_vector(arg) and not sizes.is_single(arg)):
        return build.make("diag", arg)
    return build.make("diagonal", sizes.square(arg, "diag", syntax.place, "; it also takes a vector"))


def _sort(context: Context, syntax: Syntax) -> Node:
    vector = context.check(syntax.args[0])
    if not context.sizes.is_vector(vector):
        raise SheetError("only a vector can be sorted or have a median; take a row or a column", syntax.place)
    return build.make("sort", vector)


def _constant_array(context: Context, syntax: Syntax) -> Node:
    sides = [context.scalar(arg, "a size", "; write rows(A) or cols(A)") for arg in syntax.args]
    return build.make(syntax.text, *(sides if syntax.text == "eye" else [*sides, build.ONE][:2]))


def _blocks(context: Context, syntax: Syntax) -> Node:
    return joined(context, syntax.text, [context.check(arg) for arg in syntax.args], syntax.place)


def _batches(_: Context, syntax: Syntax) -> Node:
    raise SheetError("batches stands in a range, as in 'for B in batches(1..n, 2)'", syntax.place)


_BUILT_IN: dict[str, BuiltIn] = {
    **{name: BuiltIn(_entrywise) for name, record in FUNCTIONS.items() if len(record.parameters) == 1},
    **dict.fromkeys(("sum", "prod"), BuiltIn(_reduce)),
    **dict.fromkeys(("max", "min"), BuiltIn(_reduce, 1, _ANY)),
    **dict.fromkeys(("pinv", "rank", "nullspace", "transpose"), BuiltIn(_primitive)),
    **dict.fromkeys(("inv", "det", "tr", "eigenvalues", "eigenvectors"), BuiltIn(_of_square)),
    **dict.fromkeys(("ones", "zeros"), BuiltIn(_constant_array, 1, 2)),
    **dict.fromkeys(("hcat", "vcat"), BuiltIn(_blocks, 1, _ANY)),
    **dict.fromkeys(("grad", "jacobian", "hessian"), BuiltIn(binders.gradient, 2, 2)),
    **dict.fromkeys(("argmin", "argmax", "solve", "solutions", "multipliers"), BuiltIn(search_calls.single, 1, _ANY)),
    **dict.fromkeys(("iterate", "iterates"), BuiltIn(comprehensions.iteration, 1, _ANY)),
    "norm": BuiltIn(matrix_calls.norm, 1, 2),
    "kron": BuiltIn(matrix_calls.kron, 2, _ANY),
    "svd": BuiltIn(matrix_calls.lone_svd, 0, _ANY),
    "cholesky": BuiltIn(_of_square),
    **dict.fromkeys(("vec", *SINGULAR), BuiltIn(_primitive)),
    "diag": BuiltIn(_diag),
    "sort": BuiltIn(_sort),
    "eye": BuiltIn(_constant_array),
    **dict.fromkeys(("rows", "cols", "length"), BuiltIn(_measure)),
    **dict.fromkeys(random_variables.QUERIES, BuiltIn(random_variables.query, 1, _ANY)),
    "array": BuiltIn(lambda context, syntax: context.check(syntax.args[0])),
    "diff": BuiltIn(binders.diff, 2, 3),
    "at": BuiltIn(binders.at, 2, _ANY),
    "integral": BuiltIn(analysis_calls.integral, 4, 4),
    "limit": BuiltIn(analysis_calls.limit, 3, 3),
    "taylor": BuiltIn(analysis_calls.taylor, 4, 4),
    "features": BuiltIn(_features, 2, 2),
    "separator": BuiltIn(lambda context, syntax: build.make("separator", *labelled_points(context, syntax)), 2, 2),
    "read": BuiltIn(lambda context, syntax: context.shared.tables.read(syntax), 1, _ANY),
    "batches": BuiltIn(_batches, 0, _ANY),
}
