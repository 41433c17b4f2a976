"""Lists and claims in words."""

from __future__ import annotations

from derive.core import build
from derive.core.queries import Query
from derive.core.sheet import Claim
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import fresh_local
from derive.core.tree import Node


def claim_step(caption: Phrase, claim: Claim) -> Step:
    """The statement of a claim, a chain or a sentence."""
    first, *rest = claim.parts
    if claim.kind != "chain" or claim.predicate or claim.measured:
        opening, *words = _predicate(claim)
    elif len(rest) == 1 and (each := _of_each(first, claim.relations[0], rest[0])):
        opening, *words = each
    else:
        return Step(caption, first, tuple(map(Link, claim.relations, rest)))
    if not caption and isinstance(opening, str):
        opening = opening.capitalize()
    return Step((*caption, *[": "] * bool(caption), opening, *words, "."))


def in_words(condition: Node) -> Phrase:
    """An assumption as a textbook states it."""
    if found := build.definite_matrix(condition):
        return (found[0], f" is positive {'semi' * (not found[1])}definite")
    if condition.op == "query" and condition.subject_count == 2:
        _, (a, b), given, _ = Query.of(condition)
        if "groups" not in (a.op, b.op):
            return (a, " is independent of ", b, *[" given "] * bool(given), *listed(list(zip(given))))
    if condition.op != "compare":
        return (condition,)
    return _of_each(condition.args[0], condition.relation, condition.args[1]) or (condition,)


def _of_each(left: Node, relation: str, right: Node) -> Phrase:
    """λᵢ > 0 for each i, where a number is compared with the eigenvalues or the diagonal of a matrix."""
    many = [side for side in (left, right) if not side.is_scalar]
    if len(many) != 1 or many[0].op not in ("eigenvalues", "diagonal") or relation == "!=":
        return ()
    (whole,), i = many, fresh_local("i", left, right)
    each = build.index(whole, i) if whole.op == "eigenvalues" else build.index(whole.args[0], i, i)
    return (build.compare(relation, *[each if side is whole else side for side in (left, right)]), " for each ", i)


def _predicate(claim: Claim) -> Phrase:
    if claim.predicate:
        return (claim.predicate[0], f" is {claim.predicate[1]}")
    if claim.measured:
        (a, own), (b, other) = [(array, counted(measure, array)) for measure, array in claim.measured]
        return (a, f" has as many {own} as ", b, f" has {other}" * (own != other))
    match claim.kind, claim.parts:
        case "independent", (statement,):
            return (statement,)
        case "psd", (matrix,):
            return (matrix, " is positive semidefinite")
        case "pd", (matrix,):
            return (matrix, " is positive definite")
        case "symmetric", (matrix,):
            return (matrix, " is symmetric")
        case "convex", (objective, variable) if variable.op == "groups":
            subject, word = (objective.args[0], "concave") if claim.is_negated else (objective, "convex")
            return (subject, f" is jointly {word} in ", *listed(list(zip(variable.args))))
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


def counted(measure: str, array: Node) -> str:
    """What `rows`, `cols` or `length` counts."""
    is_length = measure == "length" or (measure == "rows" and array.shape.is_column)
    return "entries" if is_length else "rows" if measure == "rows" else "columns"
