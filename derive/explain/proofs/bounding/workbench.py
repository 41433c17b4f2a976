"""The bench with what only a page needs: the named laws and the assumptions behind an equality."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from derive.algebra.normal import spectral
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions
from derive.algebra.written import printed_size
from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs import identity_steps
from derive.explain.proofs.rewriting.rewrite_search import route
from derive.prove.bounding.bench import Bench
from derive.prove.bounding.reshaping import with_indices, with_means_written
from derive.prove.refolding import Names
from derive.prove.setting import Setting

MOST_REWRITES = 3
STEPS_TO_WRITE = 12_000


class Workbench(Bench):
    @cached_property
    def _bare(self) -> Translator:
        """A reader that knows every assumption but the equations."""
        reader = self.setting.new_reader()
        known = [node for node in self.setting.assumptions if node.relation != "="]
        with suppress(GiveUp):
            spectral.decompose(reader, list(self.setting.trees), assumed=self.setting.assumptions)
            conditions.establish(reader, self.setting.trees, known)
        return reader

    def equations_for(self, a: Node, b: Node) -> Phrase:
        """The assumed equations that bear on a = b; nothing if it holds without them."""
        equations = [node for node in self.assumed() if node.relation == "="]
        gap = self.unfolded(build.sub(a, b))
        if not equations or self._bare.matrix(gap).is_zero():
            return ()
        if len(equations) > 1:
            left = self._bare.matrix(gap)
            names = {
                self._bare.ctx.variables.get(atom) for p in left.entries() for atom in p.nested("letter", "symbol")
            }
            equations = [node for node in equations if names & set(self.unfolded(node).free)] or equations
        return listed([(node,) for node in equations])

    def rewrites(self, a: Node, b: Node) -> list[Link]:
        """The lines from a to b by a few named laws; none if there are none."""
        with suppress(GiveUp):
            found = None if a.reads_locals or b.reads_locals or a is b else route(self.setting, a, b)
            if found and not found.unmotivated_steps and len(links := found.links()) <= MOST_REWRITES:
                return links
        return []

    def equalities(self, a: Node, b: Node, reason: Phrase = ("simplify",)) -> list[Link]:
        """The lines from a to b, which are equal, with no more said than which assumptions that takes."""
        links: list[Link] = []
        if assumed := self.equations_for(a, b):
            # An assumption is no reason for the algebra that follows it.
            found = (
                None if a.reads_locals or b.reads_locals or not b.free.keys() - a.free else route(self.setting, a, b)
            )
            if found:
                return found.links()
            tidy = with_indices(self.tidy(a))
            if printed_size(tidy) < printed_size(a) and unparse(tidy) != unparse(b) and self.same(tidy, a):
                links.append(Link("=", tidy, reason))
        return [] if unparse(a) == unparse(b) else [*links, Link("=", b, ("as ", *assumed) if assumed else reason)]

    def equation(self, a: Node, b: Node, caption: Phrase) -> list[Step]:
        """The steps that show a = b."""
        left, right = [
            identity_steps.opened(self.setting, side, self.unfolded(side)) for side in map(with_means_written, (a, b))
        ]
        return identity_steps.chain(self.setting, left, right, caption)


def attempt(setting: Setting, write: Callable[[Workbench], list[Step] | None]) -> list[Step] | None:
    """The steps in the sheet's own notation, or None if there are none within the budget."""
    with setting.writing(), suppress(GiveUp, SheetError, RecursionError):
        setting.ctx.steps = STEPS_TO_WRITE
        return write(Workbench(setting))
    setting.ctx.steps = STEPS_TO_WRITE
    return None


def in_own_names(setting: Setting, steps: Iterable[Step]) -> list[Step]:
    """The steps, with the sheet's names put back where they were written out."""
    return list(map(Names(setting).step, steps))
