"""What a tactic is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import Poly
from derive.algebra.normal.translate import Translator
from derive.core.tree import Node
from derive.prove.trusted.facts import Prove


class Goal(NamedTuple):
    reader: Translator
    # The claim as it was written, for hints.
    trees: Sequence[Node]
    p: Poly
    is_strict: bool
    # For the goals that a real step leaves, and for those that only restate this one.
    deeper: Prove
    level: Prove

    @property
    def ctx(self) -> Context:
        return self.reader.ctx
