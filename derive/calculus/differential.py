"""The differential of a formula: an expression that is linear in the tangents of its variables.

This is the only table of derivatives. Gradients and Jacobians are both read off a differential (see `pullback` and
`jacobian`). A rule gets the node and `out`, the way to write its value, and gives None where the differential is 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Protocol

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.matrices import units
from derive.algebra.simplify.terms import filled, is_jump, jump
from derive.calculus.slopes import SLOPES, spelt_sigmoid, spelt_softmax
from derive.language import build
from derive.language.build import ALWAYS, ONE, add, div, entrywise, make, mul, neg, sub, times, total, transpose
from derive.language.errors import SheetError
from derive.language.substitute import fresh_local, fresh_name, substitute
from derive.language.tree import Node

# Up to this size, a determinant's gradient is written by cofactors, which a singular matrix has too.
_COFACTOR_SIZE = 6


class Calculus(Protocol):
    @property
    def tidy(self) -> Simplifier: ...

    def gradient(self, objective: Node, variable: Node) -> Node: ...
    def jacobian(self, vector: Node, variable: Node) -> Node: ...


def only_if(condition: Node, node: Node) -> Node:
    """The node where the condition holds, and no value elsewhere."""
    return div(node, condition)


def flattened(node: Node) -> Node:
    """The entries, row by row, as a column."""
    if node.shape.is_column or node.shape.is_row:
        return node if node.shape.is_column else transpose(node)
    i = fresh_local("i", node)
    return build.fold("vcat", i, build.span(ONE, build.rows(node)), transpose(build.index(node, i, build.ALL)))


def added(parts: Iterable[Node | None]) -> Node | None:
    present = [part for part in parts if part]
    return reduce(add, present) if present else None


class Differential:
    def __init__(self, calculus: Calculus, tangents: Mapping[Node, Node], nonzero: Iterable[Node] = ()) -> None:
        self.calculus = calculus
        self.tangents = tangents
        # Values that something divides by or takes the logarithm of, so that a rule may divide by them too.
        self.nonzero = set(nonzero)
        self._done: dict[tuple[Node, Node], Node | None] = {}

    def of(self, node: Node, out: Node | None = None) -> Node | None:
        if not any(variable in self.tangents for variable in node.free):
            return None
        key = (node, out or node)
        if key not in self._done:
            result = RULES[node.op](self, *key) if out is None else self._of_named(node, out)
            if result and result.is_scalar and not node.is_scalar:
                result = mul(result, filled("ones", node))
            self._done[key] = result
        return self._done[key]

    def _of_named(self, node: Node, out: Node) -> Node | None:
        """A sigmoid or a softmax that has a name has a short slope, however it is spelt."""
        if response := spelt_sigmoid(self.calculus.tidy, node):
            return self.scaled(SLOPES["sigmoid"](response, out), response)
        if scores := spelt_softmax(self.calculus.tidy, node):
            return _softmax(self, scores, out)
        return RULES[node.op](self, node, out)

    def scaled(self, slope: Node, node: Node) -> Node | None:
        change = self.of(node)
        return change and mul(slope, change)

    def or_zeros(self, node: Node) -> Node:
        return self.of(node) or filled("zeros", node)

    def within(self, tangents: Mapping[Node, Node], hidden: Iterable[Node] = ()) -> Differential:
        outer = {variable: tangent for variable, tangent in self.tangents.items() if variable not in set(hidden)}
        return Differential(self.calculus, {**outer, **tangents})

    def require_constant(self, node: Node, what: str, *parts: Node) -> None:
        if any(self.of(part) for part in parts):
            raise SheetError(f"no derivative can be taken here: {what} depends on the variable", node=node)


def _same_operation(d: Differential, node: Node, _: Node) -> Node | None:
    change = d.of(node.args[0])
    return change and build.rebuild(node, [change])


def _blocks(d: Differential, node: Node, _: Node) -> Node | None:
    return build.rebuild(node, [d.or_zeros(arg) for arg in node.args]) if any(map(d.of, node.args)) else None


def _sub(d: Differential, node: Node, _: Node) -> Node | None:
    a, b = map(d.of, node.args)
    return added([a, b and neg(b)])


def _product(d: Differential, node: Node, _: Node) -> Node | None:
    a, b = node.args
    da, db = d.of(a), d.of(b)
    combine = mul if node.op == "mul" else times
    return added([da and combine(da, b), db and combine(a, db)])


def _div(d: Differential, node: Node, _: Node) -> Node | None:
    a, b = node.args
    if is_jump(node):
        return d.scaled(node, b)
    return added([d.scaled(div(ONE, b), a), d.scaled(neg(div(a, build.power(b, build.TWO))), b)])


def _pow(d: Differential, node: Node, out: Node) -> Node | None:
    base, exponent = node.args
    lowered = sub(exponent, ONE)
    tidy = d.calculus.tidy
    if any(part.op in ("span", "matrix") or (part.op == "local" and part.is_scalar) for part in exponent.walk()) or (
        exponent.op == "name" and not exponent.is_scalar
    ):
        # Among many exponents one may be 0, as in polynomial features, and 0*x^-1 has no value at 0.
        lowered = sub(exponent, build.compare("!=", exponent, build.ZERO))
    by_base = d.scaled(mul(exponent, build.power(base, lowered)), base) if tidy.terms(exponent) else None
    return added([by_base, d.scaled(mul(out, entrywise("log", base)), exponent)])


def _map(d: Differential, node: Node, out: Node) -> Node | None:
    x = node.args[0]
    if node.name in ("max", "min"):
        a, b = node.args
        first, second = (sub(a, b), sub(b, a)) if node.name == "max" else (sub(b, a), sub(a, b))
        return added([d.scaled(entrywise("step", first), a), d.scaled(entrywise("step", second), b)])
    if node.name not in SLOPES:
        d.require_constant(node, f"the argument of {node.name}", x)
        return None
    if node.name.startswith("log"):
        inner = Differential(d.calculus, d.tangents, _factors(x))
        return inner.scaled(SLOPES[node.name](x, out), x)
    return d.scaled(SLOPES[node.name](x, out), x)


def _factors(node: Node) -> list[Node]:
    """The parts that cannot be 0 unless the node is."""
    is_product = node.op in ("mul", "div", "neg") or (node.op == "map" and node.name in ("abs", "sqrt"))
    parts = node.args if is_product else node.args[:1] if node.op == "pow" and node.args[1].value else ()
    return [node, *[factor for part in parts for factor in _factors(part)]]


def _compare(d: Differential, node: Node, _: Node) -> Node | None:
    gap = sub(*node.args)
    return d.scaled(jump(gap), gap)


def _logic(d: Differential, node: Node, _: Node) -> Node | None:
    return added(_truth_change(d, arg) for arg in node.args)


def _truth_change(d: Differential, condition: Node) -> Node | None:
    change = d.of(condition) if condition.op in ("compare", "logic") else d.scaled(jump(condition), condition)
    return change and total(change)


def _reduce(d: Differential, node: Node, out: Node) -> Node | None:
    (x,) = node.args
    change = d.of(x)
    if change is None or node.name == "sum" or x.is_scalar:
        return change and total(change)
    if node.name != "prod":
        winner = build.compare("=", x, out)
        return only_if(build.compare("=", total(winner), ONE), total(mul(winner, change)))
    if out in d.nonzero:
        return mul(out, total(div(change, x)))
    entries, i = flattened(x), fresh_local("i", x)
    return d.of(build.fold("prod", i, build.span(ONE, build.rows(entries)), build.index(entries, i)))


def _norm(d: Differential, node: Node, out: Node) -> Node | None:
    change = d.scaled(node.args[0], node.args[0])
    return change and div(total(change), out)


def _inv(d: Differential, node: Node, out: Node) -> Node | None:
    change = d.of(node.args[0])
    return change and neg(times(times(out, change), out))


def _pinv(d: Differential, node: Node, out: Node) -> Node | None:
    (a,) = node.args
    change = d.of(a)
    if change is None:
        return None
    left_over = sub(make("eye", build.rows(a)), times(a, out))
    right_over = sub(make("eye", build.cols(a)), times(out, a))
    result = add(
        sub(reduce(times, [out, transpose(out), transpose(change), left_over]), reduce(times, [out, change, out])),
        reduce(times, [right_over, transpose(change), transpose(out), out]),
    )
    if a.op == "name" and d.calculus.tidy.sheet.properties(a.name) & _FULL_RANK:
        return result
    # Where the rank can change, the pseudo-inverse jumps.
    return only_if(build.compare("=", make("rank", a), entrywise("min", build.rows(a), build.cols(a))), result)


_INVERTIBLE = frozenset({"invertible", "positive definite", "orthogonal"})
_FULL_RANK = _INVERTIBLE | {"full row rank", "full column rank"}


def _det(d: Differential, node: Node, out: Node) -> Node | None:
    (a,) = node.args
    change = d.of(a)
    if change is None or a.is_scalar:
        return change
    sheet = d.calculus.tidy.sheet
    size = sheet.bound_size(a.shape.rows)
    is_invertible = out in d.nonzero or (a.op == "name" and sheet.properties(a.name) & _INVERTIBLE)
    if is_invertible or size is None or size > _COFACTOR_SIZE:
        return mul(out, total(mul(transpose(make("inv", a)), change)))
    i, side = fresh_local("i", a, out), build.rows(a)
    j, each = fresh_local("j", a, out, i), build.span(ONE, side)
    # A determinant is linear in each entry, so adding 1 to an entry adds that entry's cofactor.
    cofactor = sub(make("det", add(a, times(units(side, i), transpose(units(side, j))))), out)
    return total(mul(build.fold("vcat", i, each, build.fold("hcat", j, each, cofactor)), change))


def _matpow(d: Differential, node: Node, _: Node) -> Node | None:
    a, exponent = node.args
    d.require_constant(node, "the power of a matrix", exponent)
    count = d.calculus.tidy.visit(exponent)
    if count.op == "number" and count.value <= 0:
        return d.of(make("matpow", make("inv", a), build.number(-count.value))) if count.value else None
    if count.op == "number" and count.value <= 4:
        return d.of(reduce(times, [a] * int(count.value)))
    change = d.of(a)
    if change is None:
        return None
    i = fresh_local("i", node)
    term = reduce(times, [make("matpow", a, sub(i, ONE)), change, make("matpow", a, sub(count, i))])
    result = build.fold("sum", i, build.span(ONE, count), term)
    is_whole = count.op == "number" or d.calculus.tidy.sheet.is_size(count.name)
    return result if is_whole else only_if(build.compare(">=", count, build.ZERO), result)


def _eigen(d: Differential, node: Node, _: Node) -> Node | None:
    (s,) = node.args
    change = d.of(s)
    if change is None or s.is_scalar:
        return change if node.op == "eigenvalues" else None
    values, vectors, eye = make("eigenvalues", s), make("eigenvectors", s), make("eye", build.rows(s))
    ones = filled("ones", values)
    gaps = add(sub(times(ones, transpose(values)), times(values, transpose(ones))), eye)
    turned = reduce(times, [transpose(vectors), div(add(change, transpose(change)), build.TWO), vectors])
    if node.op == "eigenvalues":
        return only_if(make("reduce", build.compare("!=", gaps, build.ZERO), name="min"), make("diagonal", turned))
    # A vector whose first entry is 0 may flip its sign.
    is_steady = make("reduce", build.compare("!=", build.index(vectors, ONE, build.ALL), build.ZERO), name="min")
    return only_if(is_steady, times(vectors, mul(div(sub(ONE, eye), gaps), turned)))


def _index(d: Differential, node: Node, _: Node) -> Node | None:
    whole, *selectors = node.args
    d.require_constant(node, "an index", *selectors)
    change = d.of(whole)
    return change and build.index(change, *selectors)


def _fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    if variable in d.tangents or any(variable in tangent.free for tangent in d.tangents.values()):
        other = fresh_local(variable.name, node, *d.tangents, *d.tangents.values(), variable, shape=variable.shape)
        return d.of(_refolded(node, other, source, other), out)
    if source.op == "groups" and (node.name == "prod" or d.of(source)):
        return d.of(_written_out(node))
    is_entries = source.op not in ("span", "groups", "batches")
    if is_entries and (node.name == "prod" or d.of(source)):
        entries, place = flattened(source), fresh_local("i", node)
        return d.of(_refolded(node, place, build.span(ONE, build.rows(entries)), build.index(entries, place)), out)
    d.require_constant(node, "the range of a loop", source)
    result = _FOLDS[node.name](d, node, out)
    edges = _truth_change(d, condition)
    return added([result, edges and build.fold("sum", variable, source, edges)])


def _refolded(node: Node, variable: Node, source: Node, taken: Node) -> Node:
    old, _, body, condition = node.args
    return build.fold(node.name, variable, source, substitute(body, {old: taken}), substitute(condition, {old: taken}))


def _written_out(node: Node) -> Node:
    variable, source, body, condition = node.args
    if condition is not ALWAYS:
        raise SheetError("no derivative can be taken through a filtered loop over a list of lists", node=node)
    parts = [substitute(body, {variable: group}) for group in source.args]
    if node.name in ("hcat", "vcat"):
        return make(node.name, *parts)
    return reduce({"sum": add, "prod": mul}.get(node.name) or (lambda a, b: entrywise(node.name, a, b)), parts)


def _linear_fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    is_listed = node.name == "vcat" and body.is_scalar and condition is ALWAYS and source.op == "span"
    entry = build.index(out, add(sub(variable, source.args[0]), ONE)) if is_listed and out.op == "name" else None
    change = d.of(body, entry and d.calculus.tidy.visit(entry))
    return change and build.fold(node.name, variable, source, change, condition)


def _product_fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    change = d.of(body)
    if change is None:
        return None
    if out in d.nonzero:
        return mul(out, build.fold("sum", variable, source, div(change, body), condition))
    if source.op == "batches":
        raise SheetError("no derivative can be taken through a product over batches; sum the logarithms", node=node)
    other = fresh_local("j", node, variable)
    _, _, factor, allowed = _refolded(node, other, source, other).args
    differs = build.compare("!=", other, variable)
    others = build.fold(
        "prod", other, source, factor, differs if allowed is ALWAYS else make("logic", differs, allowed, name="and")
    )
    return build.fold("sum", variable, source, mul(others, change), condition)


def _extreme_fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    change, winner = d.of(body), build.compare("=", body, out)
    is_alone = build.compare("=", build.fold("sum", variable, source, winner, condition), ONE)
    return change and only_if(is_alone, build.fold("sum", variable, source, mul(winner, change), condition))


_FOLDS = {
    **dict.fromkeys(("sum", "vcat", "hcat"), _linear_fold),
    **dict.fromkeys(("max", "min"), _extreme_fold),
    "prod": _product_fold,
}


def _softmax(d: Differential, scores: Node, out: Node) -> Node | None:
    change = d.of(scores)
    return change and sub(mul(out, change), mul(out, total(mul(change, out))))


def _iterate(d: Differential, node: Node, _: Node) -> Node | None:
    """Carries a tangent of each state along with it."""
    taken = {part.name for root in (node, *d.tangents.values()) for part in root.walk() if part.is_variable}
    carried = {}
    for variable, _, _ in node.states:
        carried[variable] = build.local(fresh_name(f"d{variable.name}", taken), variable.shape)
        taken.add(carried[variable].name)
    inner = d.within(carried, hidden=[index for index, _, _ in node.loops])
    inner.require_constant(
        node, "the range or filter of an iteration", *[part for loop in node.loops for part in loop[1:]]
    )
    tangents = [
        (carried[variable], d.or_zeros(start), inner.or_zeros(update)) for variable, start, update in node.states
    ]
    return make(node.op, *[part for triple in tangents for part in triple], *node.args, value=2 * int(node.value))


def _implicit(d: Differential, node: Node, out: Node) -> Node | None:
    """The implicit function theorem, for the equation that a solution or a minimiser satisfies."""
    variable = node.args[0]
    if node.name not in ("", "positive"):
        raise SheetError(f"no derivative can be taken through {node.op} over a {node.name} variable", node=node)
    if not variable.shape.is_column:
        raise SheetError(f"a derivative through {node.op} needs a scalar or a vector as its variable", node=node)
    equation = flattened(sub(*node.args[1:]) if node.op == "solve" else d.calculus.gradient(node.args[1], variable))
    change = d.within({}, hidden=[variable]).of(equation)
    slope = d.calculus.jacobian(equation, variable)
    inverse = div(ONE, slope) if slope.is_scalar else make("inv", slope)
    return change and substitute(neg(times(inverse, change)), {variable: out})


def _flat(*_: object) -> None:
    return None


def _no_derivative(d: Differential, node: Node, _: Node) -> None:
    what = f"the declared function {node.name}, of which nothing is known," if node.op == "apply" else node.op
    d.require_constant(
        node, f"the argument of {what}", *[arg for arg, bound in zip(node.args, node.scopes()) if bound is not None]
    )


RULES: dict[str, Callable[[Differential, Node, Node], Node | None]] = {
    **dict.fromkeys(("name", "local"), lambda d, node, _: d.tangents[node]),
    **dict.fromkeys(("number", "pi", "table", "all", "eye", "ones", "zeros", "rows", "cols"), _flat),
    **dict.fromkeys(("neg", "transpose", "only", "tr", "diag", "diagonal"), _same_operation),
    **dict.fromkeys(("matrix", "hcat", "vcat", "groups"), _blocks),
    "add": lambda d, node, _: added(map(d.of, node.args)),
    "sub": _sub,
    **dict.fromkeys(("mul", "matmul"), _product),
    "div": _div,
    "pow": _pow,
    "map": _map,
    "compare": _compare,
    "logic": _logic,
    "reduce": _reduce,
    "norm": _norm,
    "inv": _inv,
    "pinv": _pinv,
    "det": _det,
    "matpow": _matpow,
    **dict.fromkeys(("eigenvalues", "eigenvectors"), _eigen),
    "index": _index,
    "fold": _fold,
    "call": lambda d, node, out: _softmax(d, node.args[2], out),
    **dict.fromkeys(("iterate", "iterates"), _iterate),
    **dict.fromkeys(("argmin", "argmax", "solve"), _implicit),
    **dict.fromkeys(("rank", "nullspace", "span", "batches", "apply", "solutions", "separator"), _no_derivative),
}
