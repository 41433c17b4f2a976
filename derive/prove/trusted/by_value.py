"""Claims about the givens alone, settled by certified arithmetic."""

from __future__ import annotations

from derive.core import build
from derive.exact.linalg.declarations import missing_property
from derive.prove.setting import Setting
from derive.prove.trusted.proof import Proof, sealed
from derive.solve.evaluator import Evaluator

_PROPERTIES = {"psd": "positive semidefinite", "pd": "positive definite", "symmetric": "symmetric"}


def by_value(setting: Setting) -> Proof | None:
    evaluator = Evaluator(setting.derived)
    values = [evaluator.value(part) for part in setting.stated]
    if any(value.is_formula for value in values):
        return None
    if setting.kind == "chain":
        sizes = {(value.rows, value.cols) for value, part in zip(values, setting.stated) if not part.is_scalar}
        holds = len(sizes) < 2 and evaluator.holds(build.as_a_whole(build.compare(setting.relation, *setting.stated)))
    else:
        wanted = _PROPERTIES.get(setting.kind)
        holds = wanted is not None and missing_property(values[0], ["symmetric", wanted]) is None
    return sealed(setting, "value", *values) if holds else None
