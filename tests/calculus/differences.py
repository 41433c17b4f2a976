"""Judges derivatives by central differences of the undifferentiated expression, with steps of 2^-70."""

from itertools import product

from flint import arb, fmpq

from derive.core.operations import DERIVATIVES
from derive.exact.numbers.balls import working_precision
from tests.explain.audit import worked_steps
from tests.internals import Evaluator, Value, build, opened

STEP = fmpq(1, 2**70)
BITS = 512
PLACES = [Value(1, 1, [fmpq(place)]) for place in (1, 2)]


def are_close(left, right):
    with working_precision(BITS):
        return len(left) == len(right) and all(abs(a - b) < 1e-20 * (1 + abs(b)) for a, b in zip(left, right))


def assert_lines_true(solution, numbers):
    """Each line of the working in symbols holds of these givens."""
    givens, _ = opened("1", numbers)
    values = {name: givens.value(givens.sheet.node(name)) for name in givens.sheet.definitions}
    evaluator = Evaluator(solution.derived, values)
    for step in worked_steps(solution.report()):
        free = [free for free in step.start.free if free.op == "local"] if step.start else []
        # A differential may be any change, and an index any place.
        choices = [[values[part.name[1:]]] if part.name[0] == "∂" else PLACES for part in free]
        for link, choice in product(step.links, product(*choices)):
            sides = [evaluator.value(side, dict(zip(free, choice))).balls(BITS) for side in (step.start, link.node)]
            assert are_close(*sides), link


def by_differences(evaluator, node):
    """Row by row, with a row for each entry of the expression."""
    expression, variable = node.args
    if node.op == "hessian":
        expression = build.make("grad", expression, variable)
    whole = variable
    while not whole.is_variable:
        whole = whole.args[0]
    here = evaluator.value(whole)
    numbered = Value(here.rows, here.cols, [fmpq(place) for place in range(len(here.cells))])
    columns = []
    for place in evaluator.value(variable, {whole: numbered}).cells:
        sides = []
        for step in (STEP, -STEP):
            moved = [x + step if place == other else x for other, x in enumerate(here.cells)]
            sides.append(evaluator.value(expression, {whole: Value(here.rows, here.cols, moved)}).balls(BITS))
        with working_precision(BITS):
            columns.append([(a - b) / (2 * arb(STEP)) for a, b in zip(*sides)])
    return [entry for row in zip(*columns) for entry in row]


def assert_right(givens, expression):
    """The derivative has the right size and value, and each line of its derivation is true."""
    evaluator, node = opened(expression, givens)
    lowered = evaluator.derived.lower(node)
    assert not any(part.op in DERIVATIVES for part in lowered.walk())
    value = evaluator.value(node)
    sides = [evaluator.value(side(node)).cells[0] for side in (build.rows, build.cols)]
    assert [value.rows, value.cols] == sides, lowered
    assert are_close(value.balls(BITS), by_differences(evaluator, node)), lowered
    steps = evaluator.derived.derivation(node)
    assert steps and all(step.links[0].rule for step in steps)
    for step in steps:
        # A line with a differential in it holds for every change in the variable, so one is made up.
        changes = {free: _some_change(evaluator, node.args[1]) for free in step.start.free if free.op == "local"}
        for link in step.links:
            sides = [evaluator.value(side, changes).balls(BITS) for side in (link.node, step.start)]
            assert are_close(*sides), step


def _some_change(evaluator, variable):
    here = evaluator.value(variable)
    return Value(here.rows, here.cols, [fmpq(place * place % 7 - 2, 3) for place in range(1, len(here.cells) + 1)])
