"""The results of searches, and the wording for minima and maxima."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.numbers.reals import Number
from derive.exact.numbers.value import Value


class Wording(NamedTuple):
    """The wording for argmin or argmax. A maximum is found as a minimum of the negative, and `sign` is then -1."""

    sign: int
    optimiser: str
    least: str
    convex: str
    falls: str
    rises: str
    # What is being optimised: a search may go on with only a part of the objective.
    subject: str = "objective"


WORDINGS = {
    "argmin": Wording(1, "minimiser", "least", "convex", "falls", "rises"),
    "argmax": Wording(-1, "maximiser", "greatest", "concave", "rises", "falls"),
}
# The steps are written only if someone asks for them.
Explanation = Callable[[], Iterable[Step]]


class Optimum(NamedTuple):
    point: dict[Node, Number]
    explain: Explanation

    def after(self, step: Step, more: dict[Node, Number] | None = None) -> Optimum:
        """As the optimum of a larger problem, which the step reduces to this one."""
        return Optimum({**self.point, **(more or {})}, lambda: (step, *self.explain()))


class Found(NamedTuple):
    value: Value
    explain: Explanation
    # False for solutions whose number or order depends on symbols: they can be listed, but not computed with.
    is_certain: bool = True


class NoOptimum(Exception):
    """There certainly is no optimum. The argument says why."""


class ManyOptima(Exception):
    """The optimum is not unique. The argument says which optima there are."""
