"""A formula as it is finally stated to a reader. These forms cost more to evaluate, or need a remark beside them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import NIL, declared, of_number
from derive.algebra.simplify.as_written import negative, plus, product, regrouped, summands, unsigned
from derive.algebra.simplify.polynomial_forms import without_half_factorised
from derive.algebra.simplify.shortening import shortened
from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import atom, filled, is_jump, write
from derive.core import build
from derive.core.by_cases import cases, has_join
from derive.core.idioms import split_and
from derive.core.sheet import Sheet
from derive.core.steps import Phrase, listed
from derive.core.substitute import replaced, transform
from derive.core.tree import RELATIONS, Node


def final_form(tidy: Simplifier, node: Node) -> Node:
    """The same value wherever the node has one and the sheet's assumptions hold. See `jump_conditions`."""
    known = assumed_values(tidy)

    def restated(part: Node) -> Node:
        is_sum = (part.op, part.kind) == ("reduce", "sum") and part.args[0].op == "mul"
        if is_sum and not any(arg.shape.is_column or arg.shape.is_row for arg in part.args[0].args):
            left, right = part.args[0].args
            return build.make("tr", build.times(build.transpose(left), right))
        return known.get(part) or _inside_the_brace(tidy, part)

    node = tidy.visit(node) if node.op == "index" else node
    changed = transform(without_jumps(tidy, node), restated)
    node = counted(tidy, node if changed is node else tidy.visit(changed))
    return regrouped(_in_two_storeys(tidy, without_half_factorised(tidy, shortened(tidy, node))))


def _inside_the_brace(tidy: Simplifier, node: Node) -> Node:
    """A product with its other factors taken into its cases, if they cancel there or the cases only switch them."""
    if node.op not in ("mul", "div", "neg"):
        return node
    term = tidy.term(node)
    for base in (base for base, power in term.factors if base.op == "cases" and power == 1):
        rest = write([term.times(atom(base).raised(-1))], node)
        inside = _scaled_cases(tidy, base, rest)
        is_switch = build.ZERO in base.args[1:] or not any(branch.free for branch in base.args[1:])
        if inside.shape == node.shape and ((is_switch and base.is_scalar) or tidy.weight(inside) < tidy.weight(node)):
            return inside
    return node


def _scaled_cases(tidy: Simplifier, node: Node, factor: Node) -> Node:
    if node.op != "cases":
        return tidy.visit(build.mul(node, factor))
    return cases(node.args[0], *[_scaled_cases(tidy, branch, factor) for branch in node.args[1:3]])


def _in_two_storeys(tidy: Simplifier, node: Node) -> Node:
    """(a/b + c/d)/m as a/(bm) + c/(dm), in each term of a sum."""

    def split(term: Node) -> list[Node]:
        is_negative, rest = unsigned(term)
        parts = summands(rest.args[0]) if rest.op == "div" and rest.args[1].is_scalar else []
        if len(parts) < 2 or not all((top := unsigned(part)[1]).op == "div" and top.args[1].free for part in parts):
            return [term]
        return [tidy.visit(build.div(negative(part) if is_negative else part, rest.args[1])) for part in parts]

    terms = [part for term in summands(node) for part in split(term)]
    return node if len(terms) == len(summands(node)) else plus(terms) or node


def counted(tidy: Simplifier, node: Node) -> Node:
    """Σⱼ 1[wⱼ = wₖ] f(wⱼ) as the number of such j, times f(wₖ)."""
    if (node.op, node.kind) != ("fold", "sum"):
        return node
    index, term = node.args[0], tidy.term(node.args[2])
    for test in (base for base, power in term.factors if base.relation == "=" and base.is_scalar and power == 1):
        fixed, running = sorted(test.args, key=lambda side: index in side.free)
        body = write([term.times(atom(test).raised(-1))], node)
        if not any(None in part.scopes() for part in body.walk()) and running.args and index not in fixed.free:
            body = replaced(body, running, fixed)
            if index not in body.free and body is not build.ONE:
                return product(build.with_argument(node, 2, test), body)
    return node


def assumed_values(tidy: Simplifier) -> dict[Node, Node]:
    """The formulas in plain symbols whose values are assumed: the sum of a one-hot label, or 1[j = k] where j ≠ k."""
    conditions = [part for condition, _ in tidy.sheet.assumptions for part in split_and(condition)]
    equations = [condition.args for condition in conditions if condition.relation == "="]
    unequal = [condition.args for condition in conditions if condition.relation in ("!=", "<", ">")]
    equations += [(build.compare("=", *pair[::way]), build.ZERO) for pair in unequal for way in (1, -1)]
    return dict.fromkeys(_deviations(tidy), build.ZERO) | {
        tidy.visit(left): right
        for left, right in equations
        if left.args and left.is_scalar and right.op == "number"
        if not any(free.name in tidy.changing or free.name in tidy.sheet.definitions for free in left.free)
    }


def _deviations(tidy: Simplifier) -> Iterator[Node]:
    """Σ(xᵢ − μ) and Σ(μ − xᵢ), for each μ that is the mean of x throughout the sheet."""
    for name, entry in tidy.sheet.definitions.items():
        mean = entry.formula
        if mean and mean.is_built_in and mean.name == "mean" and not entry.given and name not in tidy.changing:
            pair = mean.bindings[0][1], entry.node
            yield from (tidy.visit(build.total(build.sub(*pair[::way]))) for way in (1, -1) if not pair[0].is_scalar)


def without_jumps(tidy: Simplifier, node: Node) -> Node:
    """The formula with 0 for each 0/g, and with a sign or an indicator for each step that a derivative brought in."""
    steps = _steps(tidy.sheet, node)
    arguments = {tidy.visit(step.args[0]) for step in steps}
    sized = {tidy.visit(part.args[0]) for part in node.walk() if part.function == "abs"}
    signed = {x for x in arguments if tidy.visit(build.neg(x)) in arguments}

    def restated(part: Node) -> Node:
        if has_join(part):
            return tidy.visit(cases(*part.args[:3]))
        if part.function != "step" or part in tidy.sheet.places:
            return filled("zeros", part) if is_jump(part) else part
        x = tidy.visit(part.args[0])
        if x not in signed:
            return build.compare(">", *sides(x))
        positive = min(x, tidy.visit(build.neg(x)), key=lambda side: (side not in sized, side.op == "neg", side.order))
        half = build.div(build.entrywise("sign", positive), build.TWO)
        return (build.add if x is positive else build.sub)(build.div(build.ONE, build.TWO), half)

    changed = transform(node, restated)
    return tidy.visit(changed) if signed or any(is_jump(part) or has_join(part) for part in node.walk()) else changed


def jump_conditions(sheet: Sheet, node: Node) -> list[Node]:
    """What must hold, in every entry and every term of a sum, for `without_jumps` to change nothing."""
    tidy, gaps = Simplifier(sheet), list[Node]()
    for gap in [
        *[part.args[1] for part in node.walk() if is_jump(part)],
        *[part.args[3] for part in node.walk() if has_join(part)],
        *[step.args[0] for step in _steps(sheet, node) if is_reached(tidy, node, step)],
    ]:
        if gap.free and not any(not tidy.terms(build.add(gap, other)) or gap is other for other in gaps):
            gaps.append(unsigned(gap)[1])
    return [build.compare("!=", *sides(gap)) for gap in gaps]


def is_reached(tidy: Simplifier, node: Node, step: Node, uses_givens: bool = True) -> bool:
    """Whether the step's kink may lie in a case in which the step stands. That of |r| does not where |r| > δ > 0."""
    kinks = {step.args[0], tidy.visit(step.args[0]), tidy.visit(build.neg(step.args[0]))}

    def known(part: Node) -> int | None:
        inner = part.args[0] if part.function == "abs" else part
        if inner in kinks or (inner is not part and tidy.visit(inner) in kinks):
            return NIL
        if part.op != "name" or part.name in tidy.changing:
            return None
        given = tidy.sheet.formula_or_given(part.name) if uses_givens else None
        return sign(given, known) if given else declared(tidy.sheet.properties(part.name))

    @cache
    def reaches(part: Node) -> bool:
        if part.op == "cases" and (test := part.args[0]).op == "compare":
            signs = sign(build.sub(*test.args), known)
            wanted = sum(of_number(side) for side in (-1, 0, 1) if RELATIONS[test.relation](side, 0))
            possible = [branch for branch, side in zip(part.args[1:], (wanted, ~wanted)) if signs & side]
            return any(map(reaches, (test, *possible)))
        return part is step or any(map(reaches, part.args))

    return reaches(node)


def _steps(sheet: Sheet, node: Node) -> list[Node]:
    return [part for part in node.walk() if part.function == "step" and part not in sheet.places]


def sides(gap: Node) -> tuple[Node, ...]:
    """Two sides that compare as the gap does with 0."""
    if gap.op == "mul" and gap.args[0].op == "number" and gap.args[0].value > 0:
        return sides(gap.args[1])
    return gap.args if gap.op == "sub" else (build.ZERO, gap.args[0]) if gap.op == "neg" else (gap, build.ZERO)


def where(conditions: list[Node]) -> Phrase:
    phrases: list[Phrase] = [
        (condition,) if condition.is_scalar else (condition, " in every entry") for condition in conditions
    ]
    return ("where ", *listed(phrases)) if conditions else ()
