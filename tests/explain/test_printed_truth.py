"""Every printed = is true, every ≈ is a right rounding, and each line follows from the digits above it."""

from collections import Counter
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest

from derive import loading
from derive.explain.worked import entry_by_entry, lines
from derive.teaching.solution import Solution
from tests.explain.audit import Audit
from tests.fuzz.routes import ordinary_sheets
from tests.internals import Derived, Precision, reader

PROBLEMS = Path(__file__).parents[2] / "problems"
PRECISIONS = [Precision(), Precision(2), Precision(3, significant=True)]


def audit(sheet, precision=PRECISIONS[0]):
    # Proofs, causes and figures have tests of their own, and take most of the time.
    solution = Solution(Derived(replace(sheet, claims=(), plots=())), precision)
    solution.causes = [None] * len(solution.checks)
    return Audit(solution)


@pytest.mark.parametrize("path", sorted(PROBLEMS.rglob("*.drv")), ids=lambda path: path.stem)
def test_the_problems(path):
    assert audit(loading.parse(path.read_text(encoding="utf-8"), folder=path.parent)).faults == []


def test_random_sheets():
    counts = Counter()
    texts = [*ordinary_sheets(250), *ordinary_sheets(60, ["rank", "inv", "nullspace", "solve linear"], depth=1)]
    for text, precision in zip(texts, cycle(PRECISIONS)):
        result = audit(reader.parse(f"{text}find answer"), precision)
        assert result.faults == [], text
        counts += result.counts
    assert min(counts[kind] for kind in ("equal", "rounded", "reachable", "quoted", "row-equivalent")) > 0


def test_the_audit_notices_a_false_line(monkeypatch):
    monkeypatch.setitem(
        entry_by_entry.RULES, "transpose", lambda expander, node, *at: expander.entry(node.args[0], *at)
    )
    assert "not equal" in audit(reader.parse("A = [[1, 2], [3, 4]]\nB = A' + A\nfind B")).faults[0]


def test_the_audit_notices_a_line_out_of_reach(monkeypatch):
    monkeypatch.setattr(lines.Slots, "settle", lambda *_: None)
    assert "not reachable" in audit(reader.parse("u = 1\nz = sigmoid(u)\ns = 1000*z\nfind s")).faults[0]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_an_exact_result_is_reached_to_its_last_digit(precision):
    assert audit(reader.parse("a = 2.71853\nb = a^2\nc = 7.97721 - b\nd = b + c\nfind d"), precision).faults == []
