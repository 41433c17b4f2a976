from pathlib import Path

import pytest

from derive.calculus.derived import Derived
from derive.core.document import Figure
from derive.syntax.reader import load
from derive.teaching.solution import Solution

PROBLEMS = Path(__file__).parents[2] / "problems"


@pytest.fixture(scope="session")
def problem_reports():
    """The worked solution of every problem, without the figures, which are slow to draw."""
    reports = [Solution(Derived(load(path))).report() for path in sorted(PROBLEMS.rglob("*.drv"))]
    assert len(reports) > 20
    return [
        report._replace(blocks=tuple(block for block in report.blocks if not isinstance(block, Figure)))
        for report in reports
    ]
