"""The working that a slip leads to.

A name means its true value in every printed step, so an arrow, which claims nothing, leads from it to what the slip
makes of it. Only lines that hold numbers alone are joined by = or ≈.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

from derive.answers.expectation import Expectation
from derive.core import build
from derive.core.errors import SheetError
from derive.core.operations import REBINDERS
from derive.core.steps import Link, Step
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.explain.worked.numerals import tree_size
from derive.teaching.causes.route import Route, SlippedRoute
from derive.teaching.causes.slip import Slip

_MOST_LINES = 8
_MOST_ENTRIES = 36
# Numbers are put into a formula only if they are this few.
_MOST_SUBSTITUTED = 24
_SPARE_PLACES = 4
# In nodes. The cause is named in words, so a longer formula adds nothing.
_LONGEST_FORMULA, _LONGEST_WITH_MATRICES = 36, 16


def working_steps(route: Route, slip: Slip, stated: Expectation) -> tuple[Step, ...]:
    slipped = SlippedRoute(route, slip)
    precision = _precision(stated)
    if slip.site is None and not slip.values:
        return _result_steps(route, slip, precision)
    changed = [route.sheet.node(name) for name in dict.fromkeys(_changed_names(slipped, slipped.subject))]
    if len(changed) > _MOST_LINES:
        changed = changed[: _MOST_LINES // 2] + changed[-_MOST_LINES // 2 :]
    working = Precision(max(precision.count, 4), precision.significant)
    steps = []
    for node in changed:
        formula = None if node.name in slipped.values_used else slipped.meaning(node.name)
        step = _line(slipped, node, formula, node, precision if node is route.subject else working)
        if node.name in slip.shown:
            step = step._replace(links=(Link("→", slip.shown[node.name]), *step.links))
        steps.append(step)
    if route.subject not in changed:
        steps.append(_line(slipped, route.subject, slipped.subject, slipped.subject, precision))
    return tuple(step for step in steps if step.links)


def _result_steps(route: Route, slip: Slip, precision: Precision) -> tuple[Step, ...]:
    """The true value and what becomes of it; or the other quantity and its value."""
    value = route.evaluator.value(slip.subject)
    if (result := _literal(value, precision, is_padded=slip.kind == "truncated")) is None:
        return ()
    if slip.kind == "other-quantity":
        return (Step((), route.subject, (Link("→", slip.subject), _equal_to(route, value, result))),)
    true = _literal(route.value, precision._replace(count=max(precision.count + 2 * (slip.kind == "truncated"), 4)))
    first = (_equal_to(route, route.value, true),) if true else ()
    return (Step((), route.subject, (*first, Link("→", result))),)


def _equal_to(route: Route, value: Value, numbers: Node) -> Link:
    return Link("=" if value.is_formula or value.equals(route.evaluator.value(numbers)) else "≈", numbers)


def _changed_names(slipped: SlippedRoute, node: Node, seen: set[Node] | None = None) -> Iterator[str]:
    """The names that the node reads and the slip reaches, dependencies first."""
    seen = set() if seen is None else seen
    for free in node.free:
        if free.op == "name" and free not in seen and slipped.expand(free) is not free:
            seen.add(free)
            if free.name not in slipped.values and (meaning := slipped.meaning(free.name)):
                yield from _changed_names(slipped, meaning, seen)
            yield free.name


def _line(slipped: SlippedRoute, name: Node, formula: Node | None, source: Node, precision: Precision) -> Step:
    route = slipped.route
    formula = formula if formula and tree_size(formula, _LONGEST_FORMULA) <= _LONGEST_FORMULA else None
    links = [Link("→", formula)] if formula else []
    if source.op == "name" and source.name in slipped.values:
        return Step((), name, (Link("→", slipped.values[source.name]),))
    try:
        value = route.evaluator.value(slipped.expand(route.derived.lower(source)))
        result = _literal(value, precision)
        worked = _with_numbers(slipped, formula, value, precision) if formula and result else None
    except SheetError:
        # A name that is read only inside a loop or a search may have no value outside it.
        return Step((), name, tuple(links))
    if result and worked and worked is not result:
        links += [Link("→", worked)] * (worked is not formula)
        links.append(_equal_to(route, route.evaluator.value(worked), result))
    elif result and result is not formula:
        links.append(Link("→", result))
    return Step((), name, tuple(links))


def _with_numbers(slipped: SlippedRoute, formula: Node, value: Value, precision: Precision) -> Node | None:
    """The formula in numbers, with as many digits as it takes to give the printed result."""
    if value.is_formula or formula.contains(*REBINDERS, "fold") or formula.op == "index":
        return None
    formula, evaluate = transform(formula, _inline_call), slipped.route.evaluator.value
    values = {free: evaluate(slipped.expand(free)) for free in formula.free}
    if any(part.is_formula for part in values.values()):
        return None
    has_matrices = any(part.rows * part.cols > 1 for part in values.values())
    if sum(part.rows * part.cols for part in values.values()) > _MOST_SUBSTITUTED:
        return None
    if has_matrices and tree_size(formula) > _LONGEST_WITH_MATRICES:
        return None
    for spare in range(_SPARE_PLACES + 1):
        finer = precision._replace(count=precision.count + spare)
        numbers = {free: number for free, part in values.items() if (number := _literal(part, finer))}
        worked = substitute(formula, numbers)
        with suppress(SheetError):
            if evaluate(worked).decimal(precision) == value.decimal(precision):
                return worked
    return None


def _inline_call(node: Node) -> Node:
    """A call that reads the sheet's names would hide the numbers put in for them, so its body is written out."""
    reads_names = node.op == "call" and any(free.op == "name" for free in node.args[0].free)
    return substitute(node.args[0], dict(node.bindings)) if reads_names else node


def _literal(value: Value, precision: Precision, is_padded: bool = False) -> Node | None:
    """The value in numbers, an exact one without trailing zeros unless it `is_padded`. None if it is too large."""
    if value.is_formula:
        return value.exact()
    digits = value.decimal(precision)
    if not digits or len(digits) > _MOST_ENTRIES:
        return None
    entries = []
    for text, entry in zip(digits, value.entries()):
        number = Decimal(text)
        if is_padded or entry.fractions() != [Fraction(number)] or "e" in text:
            entries.append(build.decimal(text))
        else:
            entries.append(build.number(int(number)) if number == int(number) else build.decimal(text.rstrip("0")))
    return build.scalar_or_matrix(entries, value.cols)


def _precision(stated: Expectation) -> Precision:
    if stated.check.figures:
        return Precision(stated.check.figures, significant=True)
    units = [target.unit for target in stated.targets if target.unit]
    return Precision(len(str(min(units).denominator)) - 1) if units else Precision()
