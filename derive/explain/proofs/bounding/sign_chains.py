"""The chain from a formula to zero that shows its sign."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.signs import OF_RELATION
from derive.algebra.written import printed_size
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Phrase
from derive.core.tree import Node
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.rewriting.sheet_laws import WRITTEN_OUT
from derive.prove.bounding import reshaping
from derive.prove.bounding.bound_chains import Search
from derive.prove.bounding.evident_signs import RELATIONS, against_zero
from derive.prove.bounding.form_steps import in_eigenbasis, towards_squares
from derive.prove.bounding.reshaping import with_indices
from derive.syntax.record_formulas import formula

LONGEST_FACTORED = 45


def end_of(start: Node, links: Sequence[Link]) -> Node:
    return links[-1].node if links else start


def opened(bench: Workbench, side: Node) -> tuple[Node, list[Link]]:
    """A side with indices in its sums, and the lines that write out its definitions."""
    links = bench.with_scalars_opened(side)
    if (last := end_of(side, links)).function == "sigmoid":
        links.append(Link("=", formula(WRITTEN_OUT["sigmoid"], x=last.args[0]), ("the definition of the sigmoid",)))
    return _indexed(side), [link._replace(node=_indexed(link.node)) for link in links]


def _indexed(node: Node) -> Node:
    return with_indices(reshaping.with_means_written(node))


def visible_sign(bench: Workbench, node: Node, relation: str, given: Node | None = None) -> list[Link] | None:
    """The lines from the node to zero, if it is, or can be written as, a formula whose sign can be seen."""
    definitions = opened(bench, node)[1]
    # Definitions are written out only if they are needed, but a bare name or call shows nothing.
    is_bare = node.op in ("name", "call", "at", "index", *DERIVATIVES) or node.function == "sigmoid"
    for opening in dict.fromkeys([tuple(definitions) if is_bare else (), tuple(definitions)]):
        links = [*opening, *towards_squares(bench, _indexed(end_of(node, opening)))]
        line = _indexed(end_of(node, links))
        last = against_zero(bench, line, relation, given=given)
        if last and (line.op == "name" or last.rule != (build.compare(relation, line, build.ZERO),)):
            return [*links, last]
    with suppress(GiveUp):
        factored = with_indices(bench.setting.writer.factored(bench.value(node)))
        is_readable = printed_size(factored) <= LONGEST_FACTORED and bench.uses_notation_of(
            factored, bench.unfolded(node)
        )
        if is_readable and (last := against_zero(bench, factored, relation)):
            return [*bench.equalities(node, factored), last]
    return None


def by_eigenbasis(bench: Workbench, form: Node, relation: str) -> list[Link] | None:
    """The lines from xᵀMx to zero, where it is the sign of M's eigenvalues that is assumed."""
    whole = reshaping.matrix_factors(form)
    if (
        len(whole.matrices) != 3
        or whole.above
        or whole.below
        or "positive semidefinite" in bench.declared(whole.matrices[1])
    ):
        return None
    _, matrix, x = whole.matrices
    if build.make("eigenvalues", matrix) not in bench.reader.stand_ins or not x.shape.is_column:
        return None
    links = in_eigenbasis(bench, matrix, x)
    total = links[-1].node
    i, (value, square) = total.args[0], total.args[2].args
    own = bench.signs(value, (total,))
    if not bench.same(total, form) or own not in RELATIONS or own & ~OF_RELATION[relation]:
        return None
    reason: Phrase = (build.compare(RELATIONS[own], value, build.ZERO), " for each ", i)
    if "=" not in relation:
        if not bench.is_positive(build.make("norm", x)):
            return None
        reason += (", and some ", square.args[0], " is not zero, as ", build.compare("!=", x, build.ZERO))
    return [*links, Link(relation, build.ZERO, reason)]


def sign_shown(bench: Workbench, node: Node, relation: str) -> list[Link] | None:
    """The lines from the node to zero, by its visible sign or by bounds."""
    if links := visible_sign(bench, node, relation):
        return links
    links = opened(bench, node)[1]
    links += towards_squares(bench, _indexed(end_of(node, links)))
    rest = Search(bench, _indexed(end_of(node, links)), relation, build.ZERO).chain()
    return rest and [*links, *rest]
