"""Lists and claims in words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from derive.core.sheet import Claim
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node


def listed(items: Sequence[Phrase], between: str = ", ", last: str = " and ") -> Phrase:
    joints = ["", *[between] * (len(items) - 2), last]
    return tuple(part for joint, item in zip(joints, items) for part in (joint, *item) if part)


def claim_step(caption: Phrase, claim: Claim) -> Step:
    first, *rest = claim.parts
    if claim.kind == "chain":
        return Step(caption, first, tuple(map(Link, claim.relations, rest)))
    opening, *words = _predicate(claim)
    if not caption and isinstance(opening, str):
        opening = opening.capitalize()
    return Step((*caption, *[": "] * bool(caption), opening, *words, "."))


def _predicate(claim: Claim) -> Phrase:
    match claim.kind, claim.parts:
        case "psd", (matrix,):
            return (matrix, " is positive semidefinite")
        case "symmetric", (matrix,):
            return (matrix, " is symmetric")
        case "convex", (objective, variable):
            return (objective, " is convex in ", variable)
        case "minimizes", (point, objective, variable):
            return (point, " minimises ", objective, " over ", variable)
        case "kernel", (first, _, kernel):
            length = first.shape.rows.fixed
            return (kernel, " is a valid kernel" + (f" on vectors of length {length}" if length else ""))
    points, labels = claim.parts
    return ("the rows of ", points, ", with the labels ", labels, ", are linearly separable")


def enumerated(items: Iterable[str | Node]) -> Phrase:
    """Each item once: a, b and c, or with semicolons if they are clauses."""
    parts = [part for item in dict.fromkeys(items) for part in (", ", item)][1:]
    if any(isinstance(part, str) and len(part) > 12 for part in parts):
        return tuple("; " if part == ", " else part for part in parts)
    if len(parts) > 1:
        parts[-2] = " and "
    return tuple(parts)
