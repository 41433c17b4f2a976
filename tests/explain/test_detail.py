"""`--detail` changes how much is shown, and nothing that is claimed."""

from itertools import product
from pathlib import Path

import pytest

import derive
from derive.core.steps import Link, Step
from derive.core.tree import RELATIONS
from derive.explain.report.abridging import brief_proof
from tests.explain.audit import Audit, tables, worked_steps
from tests.fuzz.routes import ordinary_sheets
from tests.internals import build
from tests.sheets import command, one_line, parse, solve

PROBLEMS = Path(__file__).parents[2] / "problems"
NUMERIC = [
    path for folder in ("descent", "kernels", "neuron", "regression") for path in (PROBLEMS / folder).glob("*.drv")
]
STEP = "X = [[1, -1], [2, 4]] | y = [1, 5] | w = [1, 0.5] | L = norm(X'*w - y)^2 | v = w - 0.1*grad(L, w) | find v"


def made_up_symbols(step):
    parts = [part for part in (*step.caption, step.start, *[link.node for link in step.links]) if hasattr(part, "free")]
    return {free.name for part in parts for free in part.free if "^" in free.name}


@pytest.mark.parametrize("path", sorted(NUMERIC)[::3], ids=lambda path: path.stem)
def test_every_detail_is_true_and_gives_the_same_answers(path):
    text = "\n".join(line for line in path.read_text("utf-8").splitlines() if not line.startswith("plot"))
    text = text.replace('read("', f'read("{path.parent.as_posix()}/')
    brief, normal, full = (
        derive.parse(text, allow=path.parent).solve(detail=each) for each in ("brief", "normal", "full")
    )
    assert brief.record() == normal.record() == full.record()
    assert Audit(brief).faults == Audit(full).faults == []
    assert len(str(brief)) < len(str(normal)) <= len(str(full))
    introduced = [
        made_up_symbols(step) for step in worked_steps(brief.report()) if step.start is None or step.start.name
    ]
    assert set().union(*map(made_up_symbols, worked_steps(brief.report()))) == set().union(*introduced)


@pytest.mark.parametrize("detail", ["brief", "full"])
def test_random_sheets_stay_true(detail):
    for text in ordinary_sheets(40):
        assert Audit(derive.parse(f"{text}find answer").solve(detail=detail)).faults == [], text


def test_a_shortened_chain_follows_from_the_whole():
    """Every chain of three relations, on all values that satisfy it."""
    names = [build.name(name) for name in "abcd"]
    merged = 0
    for relations in product(RELATIONS, repeat=3):
        short = brief_proof(Step((), names[0], tuple(map(Link, relations, names[1:]))))
        merged += len(short.links) < 3
        assert short.links[-1].node is names[-1]
        for values in product(range(3), repeat=4):
            if all(RELATIONS[sign](a, b) for sign, a, b in zip(relations, values, values[1:])):
                kept = [values[0], *[values[names.index(link.node)] for link in short.links]]
                assert all(RELATIONS[link.relation](a, b) for link, a, b in zip(short.links, kept, kept[1:]))
    assert merged


def test_brief_keeps_the_formula_and_the_result_but_not_the_arithmetic():
    assert "·" in str(solve(STEP))
    brief = one_line(solve(STEP, detail="brief"))
    assert "·" not in brief
    assert "Xᵀw − y" in brief.partition("Solution")[2]


def test_a_brief_proof_keeps_the_claim_whole():
    sheet = parse("x : real | a = x + 1 | b = a^2 | prove b - 1 = a^2 - 1 = x*(x + 2)")
    brief, normal = (str(sheet.verify(detail=detail)) for detail in ("brief", "normal"))
    assert brief.partition("Proved")[0] == normal.partition("Proved")[0]
    assert len(brief) <= len(normal)


def test_full_works_every_entry():
    text = "v = [1, 2, 3] | k(a, b) = (a*b + 1)^2 | K = [k(v[i], v[j]) for i in 1..3, j in 1..3] | find K"
    assert "K₃₂" not in str(solve(text))
    assert "K₃₂" in str(solve(text, detail="full"))


@pytest.mark.parametrize(("steps", "rows"), [(40, 41), (300, 203)])
def test_full_has_a_row_for_each_step_up_to_its_limit(steps, rows):
    (table,) = tables(solve(f"x = 1 | find iterate(x = x/2 + 1 for t in 1..{steps})", detail="full").report())
    assert len(table.rows) == rows


def test_full_works_each_step_of_a_short_iteration():
    text = "x = 1 | find iterate(x = x/2 + 1 for t in 1..6)"
    assert "Sixth iterate" not in str(solve(text))
    assert "Sixth iterate" in str(solve(text, detail="full"))
    assert Audit(solve(text, detail="full")).faults == []


def test_the_commands_take_it():
    sheet = STEP.replace(" | ", "\n")
    assert len(command("solve", sheet, detail="brief").output) < len(command("solve", sheet).output)
    brief, normal = (
        command("exam", sheet, written="out", format="txt", detail=each).output for each in ("brief", "normal")
    )
    assert len(brief["solutions/solutions-1.txt"]) < len(normal["solutions/solutions-1.txt"])
    assert brief["papers/paper-1.txt"] == normal["papers/paper-1.txt"]
    assert brief["key.csv"] == normal["key.csv"]


def test_an_unknown_detail_is_refused():
    with pytest.raises(ValueError, match="brief, normal, full"):
        solve(STEP, detail="short")
