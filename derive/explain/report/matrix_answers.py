"""The answers to questions about a matrix, in the question's own terms."""

from __future__ import annotations

from functools import reduce
from itertools import groupby
from typing import TYPE_CHECKING

from derive.answers.found import Answer
from derive.core import build
from derive.core.sheet import Claim
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.phrases import counted
from derive.explain.report.results import value_links
from derive.explain.worked import eigen_statements as statements
from derive.explain.worked.listings import phrase
from derive.explain.worked.scope import Labels, Scope
from derive.explain.worked.worked_eigen import characteristic_forms

if TYPE_CHECKING:
    from derive.prove.verdicts import Verdict
    from derive.teaching.solution import Solution


def matrix_answer(solution: Solution, answer: Answer, in_full: bool) -> list[Step]:
    """Eigenvalues one by one, each with its vectors; a null space as a span. Nothing for any other answer."""
    if solution.use_numpy:
        return []
    scope, node = Scope(solution.derived, solution.evaluator, Labels()), answer.node
    typed = (node.op == "name" and solution.derived.typed(node.name)) or node
    if forms := characteristic_forms(scope, typed):
        return [Step((), scope.shown(node), tuple(Link("=", form) for form in forms))]
    if answer.value.is_formula:
        return []
    if typed.op == "nullspace" and (columns := statements.whole_columns(answer.value)) is not None:
        # A name that other formulas use stands for the basis, not for the space.
        label = typed if statements.is_operand(scope, typed) else node
        return [Step((), scope.shown(label), (statements.span_of(columns),))]
    if typed.op == "eigenvalues" and 1 < answer.value.rows <= statements.MOST_ROWS:
        return _values(solution, scope, typed.args[0], answer.value, in_full)
    # A key gives the unit vectors, as those are what a paper is marked against.
    if typed is not node or not statements.is_wanted_as_spaces(scope, node) or (in_full and node.op != "call"):
        return []
    matrix = statements.matrix_of(node)
    if (spaces := statements.spaces_of(scope, matrix)) == []:
        return [Step((scope.shown(matrix), " has no real eigenvalue, and so no eigenspace."))]
    steps = []
    for space in spaces or ():
        links = value_links(solution, matrix, scope.value(space.value), in_full)
        stated = statements.space_stated(scope, node, space, spaces or [])
        steps += [_value(scope, matrix, space.places, links), stated._replace(links=stated.links[-1:])]
    return steps


def _values(solution: Solution, scope: Scope, matrix: Node, values: Value, in_full: bool) -> list[Step]:
    entries, steps = values.entries(), []
    firsts = [next(k for k, other in enumerate(entries) if other is x or other.equals(x)) for x in entries]
    for first, group in groupby(firsts):
        places = range(first + 1, first + 1 + len(list(group)))
        steps.append(_value(scope, matrix, places, value_links(solution, matrix, entries[first], in_full)))
    return steps


def _value(scope: Scope, matrix: Node, places: range, links: tuple[Link, ...]) -> Step:
    is_unwieldy = links[1:] and scope.in_decimals(matrix)
    return statements.value_stated(scope, matrix, places, *(links[-1:] if is_unwieldy else links))


def is_diagonal(scope: Scope, matrix: Node) -> bool:
    return bool(scope.value(matrix).equals(scope.value(build.make("diag", build.make("diagonal", matrix)))))


def _sizes_compared(claim: Claim, counts: list[int]) -> Step:
    (first, a), (second, b) = claim.measured
    nouns = [counted(*pair) for pair in claim.measured]
    ones = {"entries": "entry", "rows": "row", "columns": "column"}
    own, other = (f" has {count} {ones[noun] if count == 1 else noun}" for count, noun in zip(counts, nouns))
    need: Phrase = ()
    if nouns == ["entries"] * 2:
        need = (" A sum or a dot product of two vectors needs these numbers to be equal.",)
    elif {first, second} == {"cols", "rows"} and a is not b:
        need = (" The product ", phrase(*(a, b)[:: 1 if first == "cols" else -1]), " needs these numbers to be equal.")
    return Step((a, own, " and " if counts[0] == counts[1] else ", but ", b, other, ".", *need))


def decision(solution: Solution, verdict: Verdict) -> Step | None:
    """The sentence that settles `invertible(A)` or `diagonalizable(A)` for a matrix of numbers."""
    claim, scope = verdict.claim, Scope(solution.derived, solution.evaluator, Labels())
    if claim.measured and verdict.verdict != "undecided" and not any(map(solution.derived.free_symbols, claim.parts)):
        return _sizes_compared(claim, [scope.integers(side)[0] for side in claim.parts])
    if not claim.predicate or verdict.verdict == "undecided" or solution.derived.free_symbols(claim.predicate[0]):
        return None
    (matrix, word), holds = claim.predicate, verdict.verdict == "proved"
    ending = (", so ", matrix, f" is {'' if holds else 'not '}{word}")
    if word == "invertible":
        link = value_links(solution, matrix, scope.value(claim.parts[0]))[0]
        return Step((claim.parts[0], f" {link.relation} ", link.node, " ≠ 0" * holds, *ending, "."))
    if is_diagonal(scope, matrix):
        return Step((matrix, " is diagonal already", *ending, "."))
    found, size = (build.number(scope.integers(side)[0]) for side in claim.parts)
    if not found.value:
        return Step(("There is no real eigenvalue", *ending, " over the real numbers."))
    spaces = statements.spaces_of(scope, matrix) or []
    total = reduce(build.add, [build.number(len(space.basis)) for space in spaces] or [found])
    counted = (total, " = ", found) if spaces[1:] else (found,)
    opening = (
        "The only eigenspace has dimension " if len(spaces) == 1 else "The dimensions of the eigenspaces add up to "
    )
    against = (", the size of ", matrix) if holds else (", which is less than ", size)
    is_real = sum(len(space.places) for space in spaces) == size.value
    field = "." if holds or is_real else " over the real numbers."
    return Step((opening, *counted, *against, *ending, field))
