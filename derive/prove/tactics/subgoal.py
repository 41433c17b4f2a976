"""What a tactic is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import Poly
from derive.algebra.normal.translate import Translator
from derive.core.tree import Node
from derive.prove.trusted.facts import Fact, Prove


class Subgoal(NamedTuple):
    """The goal p ≥ 0, or p > 0 if it is strict."""

    reader: Translator
    # The claim as it was written, for hints.
    trees: Sequence[Node]
    p: Poly
    is_strict: bool
    # Provers for a new subgoal, which uses one level of depth, and for a restatement of this one, which uses none.
    prove_step: Prove
    prove_restated: Prove
    # Facts that were made for this goal.
    given: Sequence[Fact] = ()

    @property
    def ctx(self) -> Context:
        return self.reader.ctx
