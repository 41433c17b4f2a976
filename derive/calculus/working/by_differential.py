"""A derivative read off its differential, once that has the form J dx, gᵀdx or tr(G dX)."""

from __future__ import annotations

from derive.algebra.simplify.as_written import (
    letters_of,
    negative,
    plus,
    product,
    rebuilt,
    regrouped,
    summands,
    transposed,
)
from derive.algebra.simplify.terms import filled
from derive.calculus.chain import ROOT, as_change, entry_count
from derive.calculus.jacobian import Jacobian
from derive.calculus.lowering import Lowering
from derive.calculus.pullback import Pullback
from derive.calculus.working.hand_operator import Operator
from derive.calculus.working.rule_lines import chain_of, equalities, lines_of
from derive.core import build
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import replaced
from derive.core.tree import DIFFERENTIAL, Node, reachable

_MOST_TERMS = 6
_LONGEST_RESTATED = 6


class Differentials(Operator):
    """For an array X: d(e) is the change in e, to first order, when X changes by dX."""

    is_asked = False

    def open(self, node: Node) -> Node:
        change = build.local(f"∂{self.variable.name}", self.variable.shape)
        found = self.lowering.chain(node, self.variable).forwards(change, as_change)
        body = found.get(ROOT) or filled("zeros", node)
        return build.make("call", body, build.local("of", node.shape), node, name=DIFFERENTIAL)

    def by_rule(self, node: Node, out: Node) -> Node | None:
        """The rules that are quoted for a part are derived where that part is all that is asked for."""
        is_logarithm = node.function == "log"
        determinant = node.args[0] if is_logarithm else node
        if determinant.op == "det" and determinant.args[0] is self.variable and self.is_asked:
            if is_logarithm:
                return self.chained(build.div(build.ONE, determinant), determinant, "chain rule")
            if line := super().by_rule(node, out):
                self.reasons.popitem()
                cofactors = product(node, build.transpose(build.make("inv", self.variable)))
                self.because("in Laplace's expansion the factor of each entry is its cofactor")
                self.because("by Cramer's rule the cofactors are ", cofactors)
            return line
        if node.op == "inv" and node.args[0] is not self.variable:
            self.because("d(M⁻¹) = −M⁻¹ dM M⁻¹")
            return negative(product(node, self.left_open(node.args[0]), node))
        if node.op == "matmul" and len(letters := letters_of(node)) > 2:
            self.because("product rule")
            varying = [place for place, letter in enumerate(letters) if self.varies(letter)]
            return plus(product(*letters[:k], self.later(letters[k]), *letters[k + 1 :]) for k in varying)
        return super().by_rule(node, out)

    def is_affine(self, node: Node) -> bool:
        return self.is_affine(node.args[0]) if node.op == "diag" else super().is_affine(node)

    def value(self, node: Node) -> Node:
        if node is self.variable:
            return self.open(node)
        found = self.lowering.chain(node, self.variable).forwards(self.open(self.variable), as_change)
        return found.get(ROOT) or filled("zeros", node)


def by_differential(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...] | None:
    """By a vector. None where a part has no rule of its own, or the terms are too many to follow."""
    expression, variable = map(lowering.lower, node.args)
    d = Differentials(lowering, expression, variable)
    start, dx = d.open(expression), d.open(variable)
    links = list(lines_of(d, expression))
    if d.is_stuck or not links or links[-1].node.contains("fold", "index", "matrix", "reduce"):
        return None
    terms = _linear_terms(last := links[-1].node, dx)
    if len(terms) > _MOST_TERMS or not all(dx in term.walk() for term in terms):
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
    return chain_of(start, links), _reading_off(d, form, node, result)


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


def by_traces(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...]:
    """The gradient by a matrix."""
    expression, variable = map(lowering.lower, node.args)
    operator = Differentials(lowering, expression, variable)
    operator.shows_losses = False
    start, change = operator.open(expression), operator.open(variable)
    operator.is_asked = node in lowering.asked and operator.behind(expression).op in ("det", "map")
    links = list(lines_of(operator, expression))
    trace = build.make("tr", build.times(_transposed_terms(lowering, result), change))
    last = links[-1].node if links else start
    why = "cancel" if last.contains("det") and not result.contains("det") else _why_a_trace(last, change)
    reason: Phrase = (why,)
    if apart := _each_as_a_trace(operator, last):
        links, reason = [*links, Link("=", apart, reason)], ("collect",)
    form = build.make("tr", build.times(build.transpose(node), change))
    return chain_of(start, [*links, Link("=", regrouped(trace), reason)]), _reading_off(operator, form, node, result)


def _each_as_a_trace(operator: Differentials, line: Node) -> Node | None:
    """A differential of several terms, with each as tr(G dX)."""
    change = operator.open(operator.variable)
    terms, tangent = _linear_terms(line, change), change.args[0]
    if operator.is_stuck or not 1 < len(terms) <= _MOST_TERMS or line.contains("fold", "index", "reduce"):
        return None
    back, traces = Pullback(operator.tidy, {tangent: operator.variable}), []
    for term in terms:
        shares = back.shares(replaced(term, change, tangent), build.ONE)
        if tangent not in shares:
            return None
        factor = operator.tidy.visit(build.transpose(back.assemble(operator.variable, shares[tangent])))
        traces.append(rebuilt(build.make("tr", change), [regrouped(product(factor, change))]))
    return plus(traces)


def _linear_terms(node: Node, change: Node) -> list[Node]:
    """The terms, with each bracket that holds the change multiplied out."""
    if node.op in ("add", "sub"):
        return [term for part in summands(node) for term in _linear_terms(part, change)]
    if node.op == "neg":
        return [negative(term) for term in _linear_terms(node.args[0], change)]
    places = [place for place, arg in enumerate(node.args) if change in arg.walk()]
    if node.op not in ("mul", "matmul", "div", "transpose", "tr") or len(places) != 1:
        return [node]
    (place,) = places
    terms = _linear_terms(node.args[place], change)
    if any(term.shape != node.args[place].shape for term in terms):
        return [node]
    return [rebuilt(node, [*node.args[:place], term, *node.args[place + 1 :]]) for term in terms]


def _reading_off(operator: Differentials, form: Node, node: Node, result: Node) -> Step:
    """The derivative, from the form that the differential has. That is said in words where it would be long."""
    expression = operator.chain.expression
    why: Phrase = ("since ", build.compare("=", operator.open(expression), form))
    if operator.tidy.weight(expression) > _LONGEST_RESTATED:
        is_matrix = not operator.variable.shape.is_column
        words = "the transpose of the factor of " if is_matrix else "read off from the factor of "
        why = (words, operator.open(operator.variable))
    return equalities(why, node, result)


def _why_a_trace(line: Node, change: Node) -> str:
    """What it takes to write the line as tr(G dX)."""
    parts = list(reachable([line], lambda part: () if part is change else part.args))
    ends = {part.args[0] for part in parts if part.op == "tr"}
    holders = [part for part in parts if change in part.args and part.op != "tr"]
    is_in_place = all(part in ends and part.op == "matmul" and part.args[0] is not change for part in holders)
    rules = "the trace is linear" if is_in_place else "the trace is linear and cyclic"
    rules = rules if line.contains("tr") else "a scalar is its own trace, and the trace is cyclic"
    return rules + "; tr(Mᵀ) = tr(M)" * any(part.op == "transpose" and change in part.walk() for part in parts)


def _transposed_terms(lowering: Lowering, node: Node) -> Node:
    if node.op in ("add", "sub") and not any(arg.is_scalar for arg in node.args) and node.contains("matmul"):
        return build.rebuild(node, [_transposed_terms(lowering, arg) for arg in node.args])
    return lowering.tidy.visit(build.transpose(node))
