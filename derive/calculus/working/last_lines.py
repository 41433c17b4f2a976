"""The lines between the last rule of a derivative and its result: cancelling, tidying and putting names back."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.simplify.as_written import (
    rebuilt,
    regrouped,
)
from derive.calculus.working.hand_operator import Operator
from derive.core import build
from derive.core.steps import Link, Phrase, listed
from derive.core.substitute import transform
from derive.core.tree import Node

_LONGEST_UNFOLDED = 24


def ending(operator: Operator, links: list[Link], result: Node) -> list[Link]:
    """The lines and the result, with what a reader needs between the last of them and it."""
    if not links or result.op == "matrix":
        return [*links, Link("=", result)]
    for rewrite in (_with_softmaxes, _cancelled):
        links = [*links, *rewrite(operator, links[-1].node)]
    tidy, last = operator.tidy, links[-1].node
    tidied, written = tidy.visit(last), set(last.walk())
    if is_vectorised := last.contains("fold") and not result.contains("fold") and result.contains("matmul"):
        tidied = operator.lowering.canceller.visit(last)
    meanings = {part: operator.definition(part) or operator.defined.get(part) for part in result.walk()}
    new = {part: meaning for part, meaning in meanings.items() if meaning and part not in written}
    symmetric = [(part.args[0],) for part in last.walk() if part.op == "transpose" and tidy.visit(part) is part.args[0]]
    why: Phrase = (
        (*listed(symmetric), " is symmetric" if len(symmetric) == 1 else " are symmetric") if symmetric else ()
    )
    if tidy.terms(build.sub(tidied, result)) and tidy.weight(tidied) + (0 if new else 4) < tidy.weight(last):
        links, why = [*links, Link("=", regrouped(tidied), why)], ()
    if len(new) != 1:
        return [*links, Link("=", result, why or (("in matrix form",) if is_vectorised else ()))]

    def put_in(part: Node) -> Node:
        meaning = new.get(part, part)
        return tidy.visit(part) if part.op == "index" else operator.defined.get(meaning, meaning)

    unfolded = transform(result, put_in)
    is_worth_it = unfolded.is_scalar and tidy.weight(unfolded) <= _LONGEST_UNFOLDED
    why = why or ("regroup, to bring out ", *new)
    return [*links, *[Link("=", unfolded, why)] * is_worth_it, Link("=", result, ("the definition of ", *new))]


def _with_softmaxes(operator: Operator, line: Node) -> Iterator[Link]:
    """The line with each exp(zᵢ)/Σ exp(z) as the softmax that it is."""
    tidy = operator.tidy

    def named(part: Node, total: Node) -> Node:
        if part is total or not part.args:
            return part
        softmax, scores = operator.softmaxes[total]
        if part.function == "exp":
            picks = [pick for inner in part.walk() if inner.op == "index" for pick in inner.args[1:]]
            places = [pick for pick in picks if pick is not build.ALL and pick.is_scalar]
            entries = [(operator.entry(scores, k), build.index(softmax, k)) for k in places]
            for score, share in [(scores, softmax), *entries]:
                if tidy.visit(score) is tidy.visit(part.args[0]):
                    return build.mul(total, share)
        return build.rebuild(part, [named(arg, total) for arg in part.args])

    for total, (softmax, _) in operator.softmaxes.items():
        changed = named(line, total)
        if changed is not line and tidy.visit(total) not in set(tidy.visit(changed).walk()):
            line = tidy.visit(changed)
            yield Link("=", line, ("the definition of ", softmax if softmax.op == "name" else "softmax"))


def _cancelled(operator: Operator, line: Node) -> Iterator[Link]:
    """The line without the sigmoids that a logarithm's derivative divides by, with its terms where they were."""

    def cancelled(part: Node) -> Node:
        is_product = part.op in ("mul", "div") and not any(inner.op == "fold" for inner in part.args)
        return operator.tidy.visit(part) if is_product else rebuilt(part, [cancelled(arg) for arg in part.args])

    def divides(node: Node) -> bool:
        return any(part.op == "div" and operator.sigmoid_of(part.args[1]) for part in node.walk())

    if divides(line) and not divides(changed := cancelled(line)):
        yield Link("=", changed, ("cancel",))
