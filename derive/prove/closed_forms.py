"""Puts argmin, solve and short iterations in closed form, each equal to it wherever it has a value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from derive.algebra.normal import differentiation, factoring, inverses, matrices, scalars, signs, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import ONE, ZERO, Atom, GiveUp, Poly, magnitude, ratio
from derive.algebra.normal.readback import Writer
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions, existence
from derive.algebra.properties.conditions import Requirement
from derive.algebra.simplify import simplify
from derive.algebra.simplify.terms import filled
from derive.algebra.written import joined, key, product_of
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.dependencies import rebound_names
from derive.core.errors import SheetError
from derive.core.operations import FACTORS, POINT_SEARCHES, SPECTRAL
from derive.core.sheet import Sheet
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_name, substitute, transform
from derive.core.tree import Node
from derive.solve.evaluator import Evaluator

MOST_STEPS = 8
LARGEST_WRITTEN_OUT = 6
_COMPUTED = (
    *POINT_SEARCHES,
    "iterate",
    "pinv",
    "inv",
    "det",
    "rank",
    *SPECTRAL,
    *FACTORS,
    "nullspace",
    "table",
    "sort",
)
# The conditions under which a search has the value found. They are computed only when a proof is shown.
Existence = Callable[[], Iterator[Node]]


class SolvedSearch(NamedTuple):
    step: Step
    # What the search needs to have a value, beyond what its closed form needs.
    conditions: Callable[[], list[Requirement]]


def fold_constants(derived: Derived, node: Node) -> Node:
    """The tree with each search, iteration or matrix function of constants replaced by its exact value."""
    evaluator = Evaluator(derived)

    def rule(part: Node) -> Node:
        if part.op in _COMPUTED and not part.free:
            with suppress(SheetError):
                exact = evaluator.value(part).exact()
                if exact is not None and exact.is_scalar == part.is_scalar:
                    return exact
        return part

    return transform(node, rule)


def solve_searches(sheet: Sheet, node: Node, assumptions: Sequence[Node], solved: list[SolvedSearch]) -> Node:
    """The tree with its searches and iterations replaced where they can be. Each search is added to `solved`."""

    # An assumption about a name does not hold where the name is rebound.
    rebound = {arg for part in node.walk() for arg, scope in zip(part.args, part.scopes()) if scope is None}

    def rule(part: Node) -> Node:
        if part.op == "iterate":
            found = _with_input(sheet, part, rebound)
            solved.extend([SolvedSearch(found, list)] if found and all(found != own.step for own in solved) else [])
            return found.links[0].node if found else _unroll(part)
        if part.op not in POINT_SEARCHES:
            return part
        still_valid = [known for known in assumptions if rebound.isdisjoint(known.free)]
        value, needs = _solution(sheet, part, still_valid, rebound)

        def closed() -> list[Requirement]:
            """A condition on what a loop around the search changes would mean nothing outside that loop."""
            found = needs()
            return [Requirement(existence.has_value(node))] if found and not rebound.isdisjoint(part.free) else found

        caption = "Solve the equation" if part.op == "solve" else "The optimum is where the gradient is zero"
        step = Step((caption,), part, (Link("=", value),))
        if all(step != found.step for found in solved):
            solved.append(SolvedSearch(step, closed))
        return value

    return transform(node, rule)


def with_conditions(sheet: Sheet, formula: Node) -> Node:
    """The formula with its searches in closed form, each divided by a 0/1 test of the conditions that it needs."""
    # What the sheet declares of a name does not hold where a loop around the search binds it anew.
    rebound = {name for part in formula.walk() for name in rebound_names(part) if sheet.properties(name)}

    def rule(part: Node) -> Node:
        if part.op not in POINT_SEARCHES or any(free.name in rebound for free in part.free):
            return part
        solved: list[SolvedSearch] = []
        try:
            value = solve_searches(sheet, part, (), solved)
        except GiveUp:
            return part
        needs = [need.test for search in solved for need in search.conditions() if not need.loops]
        # Rounding would break an equation, so it cannot be tested. With too many equations, all rests on that one.
        tests = [test for test in needs if test.relation != "=" or test.args[0].op == "rank"]
        if part.op == "solve" and tests != needs and build.sub(*part.args[1:]).shape != part.shape:
            return part
        return build.div(value, build.make("logic", *tests, kind="and")) if tests else value

    return transform(formula, rule)


def _unroll(node: Node) -> Node:
    ranges = []
    for _, source, condition in node.loops:
        if condition is not build.ALWAYS or source.op not in ("span", "matrix") or source.free:
            return node
        count = source.shape.rows.fixed
        if count is None or count > MOST_STEPS or any(arg.op != "number" for arg in source.args):
            return node
        is_list = source.op == "matrix"
        ranges.append(source.args if is_list else [build.number(source.args[0].value + k) for k in range(count)])
    iterations = list(product(*ranges))
    if len(iterations) > MOST_STEPS:
        return node
    state = {variable: start for variable, start, _ in node.states}
    for indices in iterations:
        values = {**state, **{index: value for (index, _, _), value in zip(node.loops, indices)}}
        state = {variable: substitute(update, values) for variable, _, update in node.states}
    return state[node.args[0]]


def _with_input(sheet: Sheet, node: Node, rebound: set[Node]) -> Step | None:
    """x ← ax + bₜ, where bₜ reads the data, as aⁿx + Σ aⁿ⁻ᵗbₜ. The sub-steps are the induction that shows it."""
    if len(node.states) > 1 or len(node.loops) > 1 or node.reads_locals:
        return None
    ((x, start, update),), ((t, source, condition),) = node.states, node.loops
    has_input = any(part.op == "index" and t in part.free for part in update.walk())
    if source.op != "span" or source.kind or not source.free or condition is not build.ALWAYS or not has_input:
        return None
    reader = Translator(sheet, Normaliser())
    reader.declared = {**dict.fromkeys(rebound, frozenset()), t: frozenset({"integer"})}
    ctx, writer = reader.ctx, Writer(reader.ctx)
    b = simplify(substitute(update, {x: filled("zeros", x)}))
    try:
        moved = reader.matrix(build.sub(update, b))
        if x.is_scalar:
            a = writer.scalar(differentiation.derivative(ctx, moved.at(), reader.atom(x)))
        elif len(terms := words.read(moved)) == 1 and terms.keys() == words.read(reader.matrix(x)).keys():
            a = writer.scalar(Poly.total(terms.values()))
        else:
            a = writer.matrix(differentiation.linear_system(ctx, moved, reader.atom(x))[0])
        if {x, t} & set(a.free) or not (moved - reader.matrix(build.times(a, x))).is_zero():
            return None
    except GiveUp:
        return None
    first, last = source.args
    k = build.local(fresh_name("k", {*sheet.symbols, *sheet.definitions, *[part.name for part in node.walk()]}))

    def after(end: Node) -> Node:
        count = build.size_node(build.span_length(first, end))
        total = build.fold("sum", t, build.span(first, end), product_of([raised(a, build.sub(end, t)), b]).node())
        return joined([(1, product_of([raised(a, count), start]).node()), (1, total)], x)

    before, one_step = after(build.sub(k, build.ONE)), build.add(build.times(a, x), b)
    given = (existence.is_whole(k), build.compare(">=", k, first))
    opening = (
        "At the start the sum is empty. If the formula holds before step ",
        k,
        ", that step gives",
    )
    lines = (Link("=", after(k), ("multiply out, and take the new term into the sum",)),)
    induction = Step(opening, substitute(one_step, {x: before, t: k}), lines, supposes=given)
    linear = Step(("Each step is linear in ", x), update, (Link("=", one_step, ("collect",)),))
    substeps = (induction,) if key(update) == key(one_step) else (linear, induction)
    return Step(("By induction on the number of steps",), node, (Link("=", after(last)),), substeps)


def raised(a: Node, exponent: Node) -> Node:
    if a is build.ONE or exponent in (build.ZERO, build.ONE):
        return a if exponent is build.ONE else build.ONE
    return build.power(a, exponent) if a.is_scalar else build.make("matpow", a, exponent)


def _solution(
    sheet: Sheet, node: Node, assumptions: Sequence[Node], rebound: set[Node]
) -> tuple[Node, Callable[[], list[Requirement]]]:
    variable = node.args[0]
    if node.domain not in ("", "positive"):
        raise GiveUp
    body = build.sub(*node.args[1:]) if node.op == "solve" else node.args[1]
    has_list = body.contains("matrix")
    ctx = Normaliser(written_out=LARGEST_WRITTEN_OUT * has_list)
    reader = Translator(sheet, ctx)
    reader.declared = dict.fromkeys(rebound, frozenset())
    reader.declared[variable] = frozenset(node.domain.split())
    # An optimum inside an open domain is stationary; one on the edge of a closed domain need not be.
    needs = conditions.establish(reader, [body], assumptions)
    others = [need for need in existence.requirements([body]) if not existence.is_evident(reader, need)]
    closed = [need for need in needs if need.test.relation in (">=", "<=")]
    if any(variable in need.test.free for need in others + closed):
        raise GiveUp
    unknown = reader.atom(variable)
    is_solve = node.op == "solve"
    equations = reader.matrix(body) if is_solve else differentiation.gradient(ctx, reader.scalar(body), unknown)
    writer = Writer(ctx, [free.name for free in node.free])
    if node.op == "argmax":
        equations = equations * -ONE
    if variable.is_scalar and (equations.rows, equations.cols) == (ONE, ONE):
        value, exists = _scalar_root(writer, node, equations.at(), unknown)
    else:
        value, exists = _linear_root(writer, node, equations, unknown, is_unique=is_solve or not (node.domain or needs))

    def open_conditions() -> list[Requirement]:
        fixed = [need for need in (*needs, *others) if variable not in need.test.free]
        # A root need only lie in the domain. An optimum may be lost where the domain has a gap.
        narrowing = [need for need in needs if need not in fixed]
        tests = [existence.has_value(node)]
        if not narrowing or (is_solve and not any(need.loops for need in narrowing)):
            with suppress(GiveUp):
                inside = [substitute(need.test, {variable: value}) for need in narrowing]
                tests = [*inside, *exists(), *[build.compare(">", value, build.ZERO)] * bool(node.domain)]
        return [*fixed, *[need for need in map(Requirement, tests) if not existence.is_evident(reader, need)]]

    return value, open_conditions


def _linear_root(
    writer: Writer, search: Node, equations: Matrix, unknown: Atom, is_unique: bool
) -> tuple[Node, Existence]:
    """The solution of least norm of Hx = b."""
    ctx = writer.ctx
    if unknown.kind == "symbol" or equations.cols != unknown.args[1]:
        raise GiveUp
    x = matrices.view(ctx, unknown)
    left, right = differentiation.linear_system(ctx, equations, unknown)
    if any(p.mentions(unknown) for p in left.entries()) or not (left @ x - right - equations).is_zero():
        raise GiveUp
    scale = next(iter(words.read(left).values()), ONE)
    hessian = left
    if signs.holds(ctx, scale, signs.NONZERO):
        left, right = (m * scalars.power(ctx, scale, -1) for m in (left, right))
    is_invertible = inverses.is_invertible(left)
    if not (is_invertible or is_unique):
        raise GiveUp
    h, b = writer.matrix(left), writer.matrix(right)
    value = build.times(build.make("inv" if is_invertible else "pinv", h), b)

    def exists() -> Iterator[Node]:
        if search.op != "solve":
            yield existence.is_semidefinite(h if signs.holds(ctx, scale, signs.POSITIVE) else writer.matrix(hessian))
        elif not is_invertible:
            yield build.compare("=", build.make("rank", h), build.cols(h))
        if not is_invertible:
            yield build.compare("=", build.times(h, value), b)

    return value, exists


def _scalar_root(writer: Writer, search: Node, p: Poly, unknown: Atom) -> tuple[Node, Existence]:
    """The only root of p, which is the difference of an equation's sides or the derivative of an objective."""
    ctx, line = writer.ctx, p.linear_in(unknown)
    if search.op != "solve" and not search.domain and line and not signs.holds(ctx, line[0], signs.NONZERO):
        a, b = (writer.scalar(part / magnitude(line[0].lead)) for part in (line[0], -line[1]))
        least = build.mul(build.make("pinv", a), b)
        return least, lambda: iter([existence.is_semidefinite(a), build.compare("=", build.mul(a, least), b)])
    _, factors = factoring.factor(ctx, p)
    may_vanish = [part for part, k in factors.items() if k > 0 and not signs.holds(ctx, part, signs.NONZERO)]
    values = roots(ctx, may_vanish[0], unknown) if len(may_vanish) == 1 else []
    if len(values) != 1:
        raise GiveUp
    value = writer.factored(values[0])

    def exists() -> Iterator[Node]:
        if search.op == "solve":
            yield build.compare("=", *[substitute(side, {search.args[0]: value}) for side in search.args[1:]])
        elif line:
            yield existence.is_semidefinite(writer.scalar(line[0] / magnitude(line[0].lead)))
        # The root is the minimum if the objective falls before the root and rises after it.
        elif not signs.holds(ctx, p * (unknown.poly - values[0]), signs.NONNEGATIVE):
            yield existence.has_value(search)

    return value, exists


def roots(ctx: Context, p: Poly, unknown: Atom) -> list[Poly]:
    """The only value of the unknown at which p can be zero, where p is linear in a one-to-one function of it."""
    holders = [atom for atom in p.atoms if unknown in atom.support]
    if len(holders) != 1:
        return []
    (holder,) = holders
    powers = p.by_powers(holder)
    top = max(powers, key=magnitude)
    if not top or set(powers) - {0, top} or (top != 1 and not signs.holds(ctx, holder.poly, signs.NONNEGATIVE)):
        return []
    value = scalars.power(ctx, scalars.divide(ctx, -powers.get(0, ZERO), powers[top]), ratio(1, top))
    if holder is unknown:
        return [value]
    if holder.kind == "exp" and value:
        return roots(ctx, holder.arg - scalars.log(ctx, value), unknown)
    if holder.kind == "log" and signs.holds(ctx, holder.arg, signs.POSITIVE):
        return roots(ctx, holder.arg - scalars.exp(ctx, value), unknown)
    return roots(ctx, holder.arg - value, unknown) if holder.kind == "base" else []
