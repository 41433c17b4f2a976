"""Puts argmin, solve and short iterations in closed form, each equal to it wherever it has a value."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from derive.algebra import conditions
from derive.algebra.normal import factoring, inverses, matrices, rebuild, scalars, signs, slopes, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ONE, ZERO, Atom, GiveUp, Poly, magnitude, ratio
from derive.algebra.normal.readback import Writer
from derive.algebra.normal.translate import Translator
from derive.calculus.derived import Derived
from derive.evaluate.evaluator import Evaluator
from derive.language import build
from derive.language.errors import SheetError
from derive.language.sheet import Sheet
from derive.language.steps import Link, Step
from derive.language.substitute import substitute, transform
from derive.language.tree import Node

MOST_STEPS = 8
LARGEST_WRITTEN_OUT = 6
_SEARCHES = ("argmin", "argmax", "solve")
_COMPUTED = (*_SEARCHES, "iterate", "pinv", "inv", "det", "rank", "eigenvalues", "eigenvectors", "nullspace", "table")


def evaluated(derived: Derived, node: Node) -> Node:
    """The tree with the exact value of each part that is all numbers and that arithmetic does better."""
    evaluator = Evaluator(derived)

    def rule(part: Node) -> Node:
        if part.op in _COMPUTED and not part.free:
            with suppress(SheetError):
                exact = evaluator.value(part).exact()
                if exact is not None and exact.is_scalar == part.is_scalar:
                    return exact
        return part

    return transform(node, rule)


def resolved(sheet: Sheet, node: Node, assumptions: Sequence[Node], steps: list[Step]) -> Node:
    """The tree with its searches and iterations replaced where they can be. It adds a step for each."""

    # What the sheet says of a name does not hold of it where it is bound anew.
    rebound = {arg for part in node.walk() for arg, scope in zip(part.args, part.scopes()) if scope is None}

    def rule(part: Node) -> Node:
        if part.op == "iterate":
            return _unrolled(part)
        if part.op not in _SEARCHES:
            return part
        value = _solution(sheet, part, [known for known in assumptions if rebound.isdisjoint(known.free)], rebound)
        caption = "Solve the equation" if part.op == "solve" else "The optimum is where the gradient is zero"
        step = Step((caption,), part, (Link("=", value),))
        steps.extend([step] * (step not in steps))
        return value

    return transform(node, rule)


def _unrolled(node: Node) -> Node:
    ranges = []
    for _, source, condition in node.loops:
        if condition is not build.ALWAYS or source.op not in ("span", "matrix") or source.free:
            return node
        count = source.shape.rows.fixed
        if count is None or count > MOST_STEPS or any(arg.op != "number" for arg in source.args):
            return node
        ranges.append(
            source.args if source.op == "matrix" else [build.number(source.args[0].value + k) for k in range(count)]
        )
    turns = list(product(*ranges))
    if len(turns) > MOST_STEPS:
        return node
    state = {variable: start for variable, start, _ in node.states}
    for turn in turns:
        values = {**state, **{index: value for (index, _, _), value in zip(node.loops, turn)}}
        state = {variable: substitute(update, values) for variable, _, update in node.states}
    return state[node.args[0]]


def _solution(sheet: Sheet, node: Node, assumptions: Sequence[Node], rebound: set[Node]) -> Node:
    variable = node.args[0]
    if node.name not in ("", "positive"):
        raise GiveUp
    body = build.sub(*node.args[1:]) if node.op == "solve" else node.args[1]
    has_list = any(part.op == "matrix" for part in body.walk())
    ctx = Context(written_out=LARGEST_WRITTEN_OUT * has_list)
    reader = Translator(sheet, ctx)
    reader.declared = dict.fromkeys(rebound, frozenset())
    reader.declared[variable] = frozenset(node.name.split())
    # An optimum inside an open domain is stationary; one on the edge of a closed domain need not be.
    needs = conditions.establish(reader, [body], assumptions)
    if any(variable in need.test.free and need.test.name in (">=", "<=") for need in needs):
        raise GiveUp
    unknown, x = reader.atom(variable), reader.matrix(variable)
    equations = reader.matrix(body) if node.op == "solve" else _gradient(ctx, reader.scalar(body), unknown, x)
    writer = Writer(ctx, [free.name for free in node.free])
    if variable.is_scalar and (equations.rows, equations.cols) == (ONE, ONE):
        return _scalar_root(writer, equations.at(), unknown, is_quadratic=node.op != "solve" and not node.name)
    return _linear_root(writer, equations, unknown, x, is_unique=node.op == "solve" or not (node.name or needs))


def _unit(ctx: Context, x: Matrix, row: Poly, col: Poly) -> Matrix:
    return Matrix(ctx, x.rows, x.cols, lambda i, j: scalars.delta(ctx, i - row) * scalars.delta(ctx, j - col))


def _gradient(ctx: Context, f: Poly, unknown: Atom, x: Matrix) -> Matrix:
    if unknown.kind == "symbol":
        return matrices.scalar(ctx, slopes.slope(ctx, f, unknown))
    return Matrix(ctx, x.rows, x.cols, lambda i, j: slopes.slope(ctx, f, unknown, _unit(ctx, x, i, j)))


def _linear_root(writer: Writer, equations: Matrix, unknown: Atom, x: Matrix, is_unique: bool) -> Node:
    """The solution of least norm of Hx = b."""
    ctx = writer.ctx
    if unknown.kind == "symbol" or equations.cols != x.cols:
        raise GiveUp
    origin = matrices.table(x * ZERO).poly
    right = equations.map(lambda p: -rebuild.substitute(ctx, p, {unknown: origin}))
    left = Matrix(
        ctx, equations.rows, x.rows, lambda i, k: slopes.slope(ctx, equations.at(i), unknown, _unit(ctx, x, k, ONE))
    )
    if any(p.mentions(unknown) for p in left.entries()) or not (left @ x - right - equations).is_zero():
        raise GiveUp
    scale = next(iter(words.read(left).values()), ONE)
    if signs.holds(ctx, scale, signs.NONZERO):
        left, right = (m * scalars.power(ctx, scale, -1) for m in (left, right))
    is_invertible = inverses.is_invertible(left)
    if not (is_invertible or is_unique):
        raise GiveUp
    return build.times(build.make("inv" if is_invertible else "pinv", writer.matrix(left)), writer.matrix(right))


def _scalar_root(writer: Writer, p: Poly, unknown: Atom, is_quadratic: bool) -> Node:
    ctx = writer.ctx
    if is_quadratic and (line := p.linear_in(unknown)) and not signs.holds(ctx, line[0], signs.NONZERO):
        return build.mul(build.make("pinv", writer.scalar(line[0])), writer.scalar(-line[1]))
    _, factors = factoring.factor(ctx, p)
    live = [part for part, k in factors.items() if k > 0 and not signs.holds(ctx, part, signs.NONZERO)]
    if len(live) != 1:
        raise GiveUp
    values = list(roots(ctx, live[0], unknown))
    if len(values) != 1:
        raise GiveUp
    return writer.factored(values[0])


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
