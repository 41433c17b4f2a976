"""Lists and claims in words."""

from __future__ import annotations

from collections.abc import Iterable

from derive.core.sheet import Claim
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import Node


def claim_step(caption: Phrase, claim: Claim) -> Step:
    """The statement of a claim: a chain of relations, or a sentence such as 'A is symmetric'."""
    first, *rest = claim.parts
    if claim.kind == "chain" and not claim.predicate:
        return Step(caption, first, tuple(map(Link, claim.relations, rest)))
    opening, *words = _predicate(claim)
    if not caption and isinstance(opening, str):
        opening = opening.capitalize()
    return Step((*caption, *[": "] * bool(caption), opening, *words, "."))


def _predicate(claim: Claim) -> Phrase:
    if claim.predicate:
        return (claim.predicate[0], f" is {claim.predicate[1]}")
    match claim.kind, claim.parts:
        case "psd", (matrix,):
            return (matrix, " is positive semidefinite")
        case "symmetric", (matrix,):
            return (matrix, " is symmetric")
        case "convex", (objective, variable) if claim.is_negated:
            return (objective.args[0], " is concave in ", variable)
        case "minimizes", (point, objective, variable) if claim.is_negated:
            return (point, " maximises ", objective.args[0], " over ", variable)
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
    phrases: list[Phrase] = [(item,) for item in dict.fromkeys(items)]
    are_clauses = any(isinstance(item, str) and len(item) > 12 for (item,) in phrases)
    return listed(phrases, "; ", "; ") if are_clauses else listed(phrases)


def with_commas(phrases: Iterable[Phrase]) -> Phrase:
    return listed(list(phrases), last=", ")
