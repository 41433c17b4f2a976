"""A derivative by a vector, read off its differential once that has the form J dx or gᵀdx."""

from __future__ import annotations

from derive.algebra.simplify.as_written import plus, product, regrouped, summands, transposed
from derive.calculus.chain import entry_count
from derive.calculus.jacobian import Jacobian
from derive.calculus.lowering import Lowering
from derive.calculus.pullback import Pullback
from derive.calculus.working.rewriting import (
    MOST_TERMS,
    Differentials,
    chain_of,
    linear_terms,
    lines_of,
    reading_off,
)
from derive.core import build
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import replaced
from derive.core.tree import DIFFERENTIAL, Node, reachable


def by_differential(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...] | None:
    """None where a part has no rule of its own, or the terms are too many to follow."""
    expression, variable = map(lowering.lower, node.args)
    d = Differentials(lowering, expression, variable)
    start, dx = d.open(expression), d.open(variable)
    links = list(lines_of(d, expression))
    if d.is_stuck or not links or links[-1].node.contains("fold", "index", "matrix", "reduce"):
        return None
    terms = linear_terms(last := links[-1].node, dx)
    if len(terms) > MOST_TERMS or not all(dx in term.walk() for term in terms):
        return None
    tangent = dx.args[0]
    jacobian = Jacobian(
        Pullback(d.tidy, {tangent: variable}),
        {tangent: build.make("eye", entry_count(variable))},
        entry_count(variable),
    )
    factors = [jacobian.of(replaced(term, dx, tangent)) for term in terms]
    if any(factor.contains("fold") for factor in factors):
        return None
    if len(terms) > len(summands(last)):
        links.append(Link("=", plus(terms) or last, ("multiply out",)))
    moved = plus(product(factor, dx) for factor in factors) or last
    is_gradient = node.op == "grad"
    whole = build.times(transposed(result) if is_gradient else result, dx)
    links += [
        Link("=", regrouped(moved), _why_moved(d, last, dx)),
        Link("=", regrouped(whole), ("collect",) * (len(terms) > 1)),
    ]
    form = build.times(build.transpose(node) if is_gradient else node, dx)
    return chain_of(start, links), reading_off(d, form, node, result)


def _why_moved(d: Differentials, line: Node, dx: Node) -> Phrase:
    """What it takes to bring dx to the right of each term."""
    parts = reachable([line], lambda part: () if part.name == DIFFERENTIAL else part.args)
    holders = [part for part in parts if part is not dx and dx in part.walk()]
    v = build.local("v", dx.shape)
    swapped = build.compare("=", build.times(build.make("diag", dx), v), build.times(build.make("diag", v), dx))
    rules: list[tuple[bool, Phrase]] = [
        (any(part.op == "tr" for part in holders), ("the trace is cyclic",)),
        (any(part.op == "transpose" for part in holders), ("a scalar is its own transpose",)),
        (any(part.op == "diag" for part in holders), (swapped, " for any ", v)),
        (
            any(part.op in ("mul", "div") and not any(arg.is_scalar for arg in part.args) for part in holders),
            ("a product entry by entry is one with a diagonal matrix",),
        ),
    ]
    reasons = [why for applies, why in rules if applies]
    if any(part.op == "transpose" for part in holders):
        names = [free for free in line.free if not free.is_scalar and d.tidy.is_symmetric(free)]
        reasons += [(name, " is symmetric") for name in names]
    return listed(reasons, "; ", "; ") or ("move ", dx, " to the right")
