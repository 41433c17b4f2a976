from pathlib import Path

import pytest

import derive
from derive.core.document import Figure

PROBLEMS = Path(__file__).parents[2] / "problems"


@pytest.fixture(scope="session")
def problem_reports():
    """The worked solution of every problem, without the figures, which are slow to draw."""
    reports = [derive.load(path).solve().report() for path in sorted(PROBLEMS.rglob("*.drv"))]
    assert len(reports) > 20
    return [
        report._replace(blocks=tuple(block for block in report.blocks if not isinstance(block, Figure)))
        for report in reports
    ]
