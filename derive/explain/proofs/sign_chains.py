"""The chain from a formula to zero that shows its sign."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from derive.algebra.normal.poly import GiveUp
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.explain.proofs.bound_chains import Search
from derive.explain.proofs.evident_signs import against_zero
from derive.explain.proofs.form_steps import towards_squares
from derive.explain.proofs.reshaping import printed_size, with_indices
from derive.explain.proofs.workbench import Workbench
from derive.syntax.assertions import asserted, sentence

LONGEST_FACTORED = 45


def end_of(start: Node, links: Sequence[Link]) -> Node:
    return links[-1].node if links else start


def opened(bench: Workbench, side: Node) -> tuple[Node, list[Link]]:
    """A side with indices in its sums, and the lines that write out its definitions."""
    return with_indices(side), [link._replace(node=with_indices(link.node)) for link in bench.with_scalars_opened(side)]


def visible_sign(bench: Workbench, node: Node, relation: str, given: Node | None = None) -> list[Link] | None:
    """The lines from the node to zero, if it is, or can be written as, a formula whose sign can be seen."""
    last = against_zero(bench, node, relation, given=given)
    if last and last.rule != (build.compare(relation, node, build.ZERO),) and not node.contains("matmul"):
        return [last]
    links = opened(bench, node)[1]
    links += towards_squares(bench, with_indices(end_of(node, links)))
    if last := against_zero(bench, with_indices(end_of(node, links)), relation, given=given):
        return [*links, last]
    with suppress(GiveUp):
        factored = with_indices(bench.setting.writer.factored(bench.value(node)))
        if printed_size(factored) <= LONGEST_FACTORED and bench.is_native(factored, bench.unfolded(node)):
            last = against_zero(bench, factored, relation)
            return last and [*bench.equalities(node, factored), last]
    return None


def sign_shown(bench: Workbench, node: Node, relation: str) -> list[Link] | None:
    """The lines from the node to zero, by its visible sign or by bounds."""
    if links := visible_sign(bench, node, relation):
        return links
    links = opened(bench, node)[1]
    links += towards_squares(bench, with_indices(end_of(node, links)))
    rest = Search(bench, with_indices(end_of(node, links)), relation, build.ZERO).chain()
    return rest and [*links, *rest]


def so(words: str, left: Node, relation: str, right: Node) -> Step:
    return sentence(words, asserted("compared", build.compare(relation, left, right)), ".")
