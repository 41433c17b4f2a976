"""The captions, and the reasons beside lines, that several kinds of proof share."""

from __future__ import annotations

from collections.abc import Iterable

from derive.core.steps import Phrase, enumerated, listed
from derive.core.tree import Node

PROOF: Phrase = ("Proof",)
DIFFERENCE: Phrase = ("Take the difference of the sides",)
SIMPLIFY: Phrase = ("simplify",)
_BACKWARDS = {
    "expand": "collect",
    "simplify": "rewrite",
    "expand the square": "a perfect square",
    "write out the inner product": "an inner product",
    "put over a common denominator": "split the fraction",
    "work out the entries": "read off the entries",
}


def read_backwards(reason: Phrase) -> Phrase:
    """The reason for the same step, taken from its second line to its first."""
    return next(((back,) for forth, back in _BACKWARDS.items() if reason == (forth,)), reason)


def definitions_of(names: Iterable[str | Node]) -> Phrase:
    each = enumerated(names)
    return (f"the definition{'s' * (len(each) > 1)} of ", *each)


def merged(reasons: Iterable[Phrase]) -> Phrase:
    """Several reasons as one, each once."""
    kept = [reason for reason in dict.fromkeys(reasons) if reason]
    if len(kept) > 1 and all(reason[0] == "the definition of " for reason in kept):
        return definitions_of(reason[1] for reason in kept)
    return listed(kept, "; ", "; ")
