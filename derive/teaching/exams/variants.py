"""Draws different variants of a sheet from a seed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from typing import TypeVar

from derive.calculus.derived import Derived
from derive.core import limits, progress
from derive.core.errors import BrokenAssumption, Place, SheetError, TooLarge
from derive.core.sheet import Remark, Sheet
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.solve.evaluator import Evaluator
from derive.teaching.exams.chance import permutation
from derive.teaching.exams.prose_check import refuse_typed_values
from derive.teaching.exams.space import VariantSpace

# The search gives up after so many failed draws in a row. A draw that fails only once it is solved costs more.
_MOST_FAILURES = 10_000
_SOLVING_COST = 20
_Posed = TypeVar("_Posed")


def draw_variants(
    derived: Derived, count: int, seed: int, pose: Callable[[Derived, int, dict[str, Node]], _Posed]
) -> list[_Posed]:
    """The results of `pose` on `count` different draws. A larger count keeps the first ones the same.

    `pose` gets a drawn sheet, its number and the values drawn. It raises SheetError to have the draw thrown away.
    """
    sheet = derived.sheet
    place = sheet.varies[0].place if sheet.varies else Place(sheet.file, 1)
    if not 1 <= count <= limits.VARIANTS:
        raise TooLarge(f"the number of variants must be from 1 up to the limit of {limits.VARIANTS:,}", place)
    if not sheet.varies and count > 1:
        raise SheetError(f"nothing varies, so there is only 1 variant, not {count}; add a vary line", place)
    space = VariantSpace(derived)
    if space.size < count:
        raise SheetError(f"too few variants: the vary lines allow only {space.size}, not {count}; widen them", place)
    refuse_typed_values(derived, space.typed_entries(), place)
    template = _without_typed_results(derived, set(space.names))
    variants: list[_Posed] = []
    failures: Counter[Remark] = Counter()
    wasted = 0
    for givens in _draws(space, seed):
        drawn = template.with_givens(givens)
        try:
            if not (failure := _unmet_requirement(drawn, on_queries=False)):
                wasted += _SOLVING_COST
                drawn = _answered_afresh(drawn)
                failure = _unmet_requirement(drawn, on_queries=True)
            if not failure:
                variants.append(pose(drawn, len(variants) + 1, givens))
                progress.advance("variants", len(variants), count)
                wasted = 0
        except TooLarge:
            raise
        except SheetError as error:
            if isinstance(error, BrokenAssumption) and error.node not in drawn.sheet.failures:
                # To pass over the draw would silently change the variants of a seed that has been used.
                message = f"in a variant, {error.message}; state it in a require line too"
                raise SheetError(message, error.place) from None
            failure = Remark(error.message, error.place or place)
        if len(variants) == count:
            return variants
        if failure:
            failures[failure] += 1
            wasted += 1
        if wasted >= _MOST_FAILURES:
            break
    raise _too_few(len(variants), count, failures, wasted < _MOST_FAILURES, place)


def _answered_afresh(drawn: Derived) -> Derived:
    """The answer to a query may rest on the values of the givens, as a support does."""
    if drawn.sheet.as_typed is None:
        return drawn
    from derive.probability.lowered_sheet import lowered

    return Derived(lowered(drawn.sheet.as_typed))


def _draws(space: VariantSpace, seed: int) -> Iterator[dict[str, Node]]:
    # The file's name is no part of the key, so a sheet keeps its variants when it is moved or renumbered.
    seen = set()
    for number in permutation(space.size, f"{seed}/{' '.join(space.names)}"):
        givens = space.givens(number)
        # Two numbers give the same values only where one vary line overrides part of another's whole values.
        if (values := tuple(givens.values())) not in seen:
            seen.add(values)
            yield givens


def _without_typed_results(derived: Derived, varied: set[str]) -> Derived:
    """The sheet without the results that it states for its own numbers, which a variant's numbers would contradict."""
    sheet = derived.sheet

    def varies(*nodes: Node | None) -> bool:
        read = {name for node in nodes if node for name in derived.depends_on(node)}
        return not varied.isdisjoint(read | sheet.behind_queries(read))

    kept = [varies(check.stated, check.upper) or not varies(check.subject) for check in sheet.checks]
    names = [name for name in derived.compared_givens if varies(sheet.node(name))]

    def without(own: Sheet) -> Sheet:
        cleared = {name: own.definitions[name]._replace(given=None, given_place=None) for name in names}
        checks, typed = tuple(compress(own.checks, kept)), own.as_typed and without(own.as_typed)
        return replace(own, checks=checks, definitions={**own.definitions, **cleared}, as_typed=typed)

    return Derived(without(sheet))


def omitted_checks(derived: Derived, drawn: Derived) -> Derived | None:
    """The sheet as typed, asking only for the checks and comparisons that a variant leaves out."""
    kept = {check.place for check in drawn.sheet.checks}
    checks = tuple(check for check in derived.sheet.checks if check.place not in kept)
    if not checks and derived.compared_givens == drawn.compared_givens:
        return None
    return Derived(replace(derived.sheet, finds=(), claims=(), plots=(), warnings=(), checks=checks))


def _unmet_requirement(drawn: Derived, on_queries: bool) -> Remark | None:
    if not drawn.sheet.requirements:
        return None
    evaluator = Evaluator(drawn)
    for node, place in drawn.sheet.requirements:
        has_query = not drawn.sheet.labels.keys().isdisjoint(drawn.depends_on(node))
        if has_query == on_queries and not drawn.sheet.located(place, evaluator.holds, node):
            return Remark(f"require {brief(node)} is not met", place)
    return None


def _too_few(found: int, count: int, failures: Counter[Remark], is_exhausted: bool, place: Place) -> SheetError:
    draws = found + failures.total()
    tried = f"of all {draws:,} possible" if is_exhausted else f"in {draws:,} draws"
    message = f"too few variants: {f'only {found}' if found else 'none'} {tried} can be used, not {count}"
    if not failures:
        return SheetError(f"{message}; widen the vary lines", place)
    ((commonest, _),) = failures.most_common(1)
    return SheetError(f"{message}; most often, {commonest.message}", commonest.place)
