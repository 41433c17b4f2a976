"""A case of a proof, as a comparison."""

from __future__ import annotations

from derive.algebra.normal import signs
from derive.algebra.normal.poly import Poly
from derive.algebra.normal.readback import Writer
from derive.core import build
from derive.core.steps import FLIPPED
from derive.core.tree import Node

_RELATIONS = {allowed: relation for relation, allowed in signs.OF_RELATION.items()}


def case_text(writer: Writer, subject: Poly, allowed: int) -> Node:
    """A case, in which `subject` has one of the `allowed` signs, as a comparison with no minus on either side."""
    relation = _RELATIONS[allowed]
    plus = Poly.total(part for part in subject.parts() if part.lead > 0)
    if plus.is_number:
        return build.compare(FLIPPED[relation], writer.scalar(plus - subject), writer.scalar(plus))
    return build.compare(relation, writer.scalar(plus), writer.scalar(plus - subject))
