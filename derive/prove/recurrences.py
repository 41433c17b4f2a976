"""The closed form of x ← ax + b after a number of steps that is a symbol: proposed, and then checked by induction."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from derive.algebra.normal.poly import GiveUp
from derive.algebra.properties import conditions, existence
from derive.algebra.simplify.as_written import negative, plus, product, unsigned
from derive.algebra.simplify.terms import filled
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.prove.closed_forms import raised
from derive.prove.setting import Setting, setting_of

_STEPS = build.local("number of steps")


class Recurrence(NamedTuple):
    """x ← factor·x + offset, where the offset may read the loop's index."""

    factor: Node
    offset: Node
    # The last iterate with a term for each step, and then as short as it can be.
    summed: Node
    closed: Node
    conditions: tuple[Node, ...]


def without_iterations(derived: Derived, form: Node) -> tuple[Node, tuple[Node, ...]]:
    """An unfolded formula with its iterations in closed form where they have one, and the conditions of that."""
    needs: list[Node] = []

    def closed(part: Node) -> Node:
        found = recurrence(derived, part)
        needs.extend(found.conditions if found else ())
        return found.closed if found else part

    solved = transform(form, closed)
    is_tidy = solved is form or form.op == "iterate"
    return solved if is_tidy else _shorter(solved, tidied(derived, solved)), tuple(dict.fromkeys(needs))


def recurrence(derived: Derived, node: Node) -> Recurrence | None:
    """`node` has its definitions put in."""
    if node.op != "iterate" or len(node.states) > 1 or len(node.loops) > 1 or node.reads_locals:
        return None
    _, source, condition = node.loops[0]
    if source.op == "span" and source.free and condition is build.ALWAYS:
        with suppress(GiveUp, SheetError):
            return _solved(derived, node)
    return None


def _solved(derived: Derived, node: Node) -> Recurrence | None:
    ((variable, start, update),), ((index, source, _),) = node.states, node.loops
    x, (first, last) = build.local("iterate", variable.shape), source.args
    update, setting = substitute(update, {variable: x}), setting_of(derived, build.ZERO)
    setting.reader.declared |= {_STEPS: frozenset(("integer", "positive")), index: frozenset(("integer",))}
    if not x.shape.is_column or update.contains("iterate"):
        return None
    a = tidied(derived, derived.lower(build.make("diff" if x.is_scalar else "jacobian", update, x)))
    scale = tidied(derived, transform(a, lambda part: build.ONE if part.op == "eye" else part))
    a, b = scale if scale.is_scalar else a, tidied(derived, substitute(update, {x: filled("zeros", x)}))
    if x in a.free or index in a.free or not setting.difference(update, build.add(build.times(a, x), b)).is_zero():
        return None
    end = tidied(derived, build.sub(build.add(first, _STEPS), build.ONE))
    is_negative, size = unsigned(b)
    series = build.fold("sum", index, build.span(first, end), product(raised(a, build.sub(end, index)), size))
    terms = [] if _is_zero(b) else [build.neg(series) if is_negative else series]
    summed = added(product(raised(a, _STEPS), start), *terms)

    def follows(form: Node) -> bool:
        base = tidied(derived, substitute(form, {_STEPS: build.ZERO}))
        step = substitute(update, {x: substitute(form, {_STEPS: build.sub(_STEPS, build.ONE)}), index: end})
        return setting.difference(base, start).is_zero() and setting.difference(form, step).is_zero()

    closed = summed
    with suppress(GiveUp):
        closed = next(filter(follows, _proposals(setting, a, b, start, series, summed) if terms else ()), summed)
    count = tidied(derived, build.add(build.sub(last, first), build.ONE))
    summed, closed = (substitute(form, {_STEPS: count}) for form in (summed, closed))
    closed = _shorter(closed, tidied(derived, closed)) if count.args else closed
    had = conditions.requirements([update, start])
    needs = [need for need in conditions.requirements([closed]) if need not in had and not need.loops]
    needs.append(conditions.Requirement(build.compare(">=", count, build.ZERO)))
    tests = tuple(need.test for need in needs if not existence.is_evident(setting.reader, need))
    return Recurrence(a, b, summed, closed, tests)


def _proposals(setting: Setting, a: Node, b: Node, start: Node, series: Node, summed: Node) -> Iterator[Node]:
    derived, power, (index, source) = setting.derived, raised(a, _STEPS), series.args[:2]

    def lowest(tree: Node) -> Node:
        form = setting.writer.factored(setting.reader.scalar(tree)) if tree.is_scalar else tidied(derived, tree)
        return _shorter(tree, form)

    if index not in b.free and a is build.ONE:
        yield added(start, product(b, _STEPS))
    elif index not in b.free:
        gap = tidied(derived, build.sub(build.ONE if a.is_scalar else build.make("eye", build.rows(a)), a))
        fixed = lowest(build.div(b, gap) if a.is_scalar else build.times(build.make("inv", gap), b))
        if _is_zero(start) and a.is_scalar:
            yield product(build.sub(build.ONE, power), fixed)
        error = added(start, negative(fixed)) if fixed.free else tidied(derived, build.sub(start, fixed))
        yield added(product(power, error), fixed)
    elif a.is_scalar:
        # A geometric series, whose ratio is the base of a power in the offset.
        for r in (part.args[0] for part in b.walk() if part.op == "pow" and index in part.args[1].free):
            if r.is_scalar and index not in r.free and not _is_zero(gap := tidied(derived, build.sub(a, r))):
                leading = tidied(derived, substitute(b, {index: source.args[0]}))
                total = build.div(build.sub(power, raised(r, _STEPS)), gap)
                yield added(product(power, start), product(leading, total))
        if a is build.ONE and b.is_scalar:
            total = setting.writer.factored(setting.reader.scalar(build.sub(summed, start)))
            yield from [added(start, total)] * (not total.contains("fold"))


def _shorter(*forms: Node) -> Node:
    return min(forms, key=lambda form: len(unparse(form)))


def tidied(derived: Derived, tree: Node) -> Node:
    return derived.final_form(derived.tidied(tree))


def added(*terms: Node) -> Node:
    return plus(term for term in terms if not _is_zero(term)) or filled("zeros", terms[-1])


def _is_zero(term: Node) -> bool:
    is_product = term.op in ("mul", "matmul", "neg")
    return term is build.ZERO or term.op == "zeros" or (is_product and any(map(_is_zero, term.args)))
