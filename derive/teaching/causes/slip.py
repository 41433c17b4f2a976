"""A slip: one mistake that a student could make in working out a quantity."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.core.unparse import brief

_QUOTED_WIDTH = 80


class Slip(NamedTuple):
    kind: str
    # Completes 'This follows if …'.
    clause: Phrase
    # Roughly, the share of all wrong answers that this one slip accounts for.
    likelihood: float
    # What is worked out, in place of the quantity that was asked for.
    subject: Node
    # Other formulas for some names.
    formulas: Mapping[str, Node] = {}
    # Fixed values for some names. They lapse inside an `at` or a loop that changes what the name depends on.
    values: Mapping[str, Node] = {}
    # The slip is made before derivatives are taken, so they are taken again; otherwise it is made in their results.
    rederives: bool = False
    # The definition or function that holds the slip: '' for the subject's formula, None for the finished result.
    site: str | None = None
    # What sort of edit a slip in a formula is, such as 'transpose'.
    edit: str = ""
    # What the working shows for some of the other formulas, such as the query that one answers.
    shown: Mapping[str, Node] = {}


def normalised(total: float, slips: Iterable[Slip], most: float = 1) -> list[Slip]:
    """The slips, likeliest first, with `total` shared out in proportion to the likelihoods that they came with.

    So the more slips of a kind a sheet allows, the more digits it takes to blame one of them. None gets more
    than `most`, however few they are.
    """
    ranked = sorted(slips, key=lambda slip: -slip.likelihood)
    whole = sum(slip.likelihood for slip in ranked)

    def share(weight: float) -> float:
        # Among few slips even an unusual one is worth blaming, so the cap falls off slowly and keeps their order.
        return min(total * weight / whole, most * (weight / ranked[0].likelihood) ** 0.25)

    return [slip._replace(likelihood=share(slip.likelihood)) for slip in ranked]


def plain_text(phrase: Phrase) -> str:
    return "".join(part if isinstance(part, str) else brief(part, _QUOTED_WIDTH) for part in phrase)
