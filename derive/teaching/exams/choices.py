"""Multiple choice: the right value among the values that likely slips lead to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from derive.answers.found import Answer
from derive.core.categories import texts_in
from derive.core.errors import Place, SheetError
from derive.core.sheet import Claim
from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.numbers.value import Value
from derive.teaching.causes import result_slips
from derive.teaching.causes.budget import Budget
from derive.teaching.causes.formula_slips import formula_slips, query_slips
from derive.teaching.causes.route import Route
from derive.teaching.causes.slip import Slip, plain_text
from derive.teaching.causes.update_slips import miscounts
from derive.teaching.exams.chance import shuffled
from derive.teaching.solution import Solution

LETTERS = "abcdefghijklmnopqrstuvwxyz"
# An option this many times larger or smaller than the answer gives itself away, so it is a last resort.
_PLAUSIBLE_RATIO = 30


class Option(NamedTuple):
    value: Node
    # The slip that leads to it, completing 'This follows if …'; None for the right answer.
    slip: Slip | None

    @property
    def feedback(self) -> Phrase:
        return ("This follows if ", *self.slip.clause, ".") if self.slip else ("Right.",)

    def record(self) -> dict[str, Any]:
        kind, feedback = self.slip and self.slip.kind, plain_text(self.feedback)
        return {"value": unparse(self.value), "right": not self.slip, "kind": kind, "feedback": feedback}


def right_letter(options: list[Option]) -> str:
    return next(letter for letter, option in zip(LETTERS, options) if option.slip is None)


def multiple_choice(solution: Solution, answer: Answer, count: int, key: str) -> list[Option]:
    """`count` options, all different as printed, in an order that `key` seeds."""
    route = Route(solution, answer.node, Budget(solution.derived, solution.evaluator))
    right = _option_node(answer.value, solution)
    if right is None:
        raise SheetError(f"{answer.name} has no form short enough to offer as a choice")
    options, taken = [Option(right, None)], [answer.value]
    # An option that is the answer to another part would give that part away.
    printed = {_option_node(other.value, solution) for other in solution.answers}
    implausible: list[Option] = []
    for slip in _distractors(route, key):
        value = route.value_with(slip)
        if value is None or _shape_and_kind(value) != _shape_and_kind(answer.value):
            continue
        if (node := _option_node(value, solution)) is None or node in printed:
            continue
        if value.is_formula and not route.sheet.may_match(node.shape, right.shape):
            continue
        if value.is_formula and not all(_differ(value, other, solution) for other in taken):
            continue
        printed.add(node)
        taken.append(value)
        (options if _is_plausible(value, answer.value) else implausible).append(Option(node, slip))
        if len(options) == count:
            break
    options = (options + implausible)[:count]
    if len(options) < count:
        raise SheetError(
            f"the slips lead to only {len(options) - 1} other values of {answer.name}, too few for {count} choices"
        )
    return shuffled(options, key)


def _distractors(route: Route, key: str) -> Iterator[Slip]:
    """The slips to try: those of method first, varied in site and kind. None is of rounding.

    Were the options always x, -x and 2x, the one that the others are built around would be plain to see; so the slips
    of equal likelihood are shuffled, and the plain multiples of the answer come late.
    """
    yield from sorted(shuffled(list(query_slips(route)), key), key=lambda slip: -slip.likelihood)
    sites, edits = Counter[str | None](), Counter[str]()
    ranked = []
    for slip in sorted(shuffled(formula_slips(route), key), key=lambda slip: -slip.likelihood):
        sites[slip.site] += 1
        edits[slip.edit] += 1
        ranked.append((slip.likelihood**2 / (sites[slip.site] * edits[slip.edit]), slip))
    varied = [slip for _, slip in sorted(ranked, key=lambda pair: -pair[0])]
    yield from (slip for pair in zip_longest(varied, miscounts(route)) for slip in pair if slip)
    yield from chain(result_slips.reversals(route), result_slips.common_factors(route))
    yield from result_slips.other_quantities(route, route.subject)
    yield from result_slips.rare_factors(route)


def _differ(first: Value, second: Value, solution: Solution) -> bool:
    """Whether two formulas certainly differ. For matrices of any size, that takes a counterexample."""
    if (is_equal := first.equals(second)) is not None:
        return not is_equal
    from derive.prove.verdicts import decide

    sides = tuple(side for value in (first, second) if (side := value.exact()))
    return decide(solution.derived, Claim("chain", sides, Place(solution.sheet.file, 1), ("=",))).verdict == "refuted"


def _shape_and_kind(value: Value) -> tuple[int, int, bool, list[bool]]:
    return value.rows, value.cols, value.is_formula, list(map(bool, texts_in(value)))


def _option_node(value: Value, solution: Solution) -> Node | None:
    """The value as an option shows it. All options have the same number of digits, so that none stands out."""
    return value.exact() if value.is_formula else value.numerals(solution.precision)


def _is_plausible(value: Value, answer: Value) -> bool:
    if value.is_formula:
        return True
    size, right = (max(map(abs, side.floats())) for side in (value, answer))
    return not right or right / _PLAUSIBLE_RATIO <= size <= right * _PLAUSIBLE_RATIO
