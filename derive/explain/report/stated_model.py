"""The `~` lines as a question states them: one a line, and a law by cases as a table or as a line for each case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, product

from derive.algebra.properties.sign import constant
from derive.core import build
from derive.core.dependencies import parts_reached
from derive.core.document import Block, Equations, Grid, Paragraph
from derive.core.queries import Draw, Query, bases_of, whole
from derive.core.sheet import Sheet
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node, reachable
from derive.probability.finite.specialising import specialised

_MOST_CASES, _MOST_VALUES = 9, 6
# Values of the parents, and the law that they give.
_Case = tuple[dict[Node, Node], Node]


def read_by(sheet: Sheet, draws: Sequence[Draw]) -> set[str]:
    laws = Node("roots", tuple(draw.law for draw in draws))
    return {part.name for part in parts_reached(laws, sheet.formula_or_given) if part.op == "name"}


def model_blocks(sheet: Sheet) -> Iterator[Block]:
    drawn = {whole(target).name for draw in sheet.draws for target in draw.targets}
    blocks = [block for draw in sheet.draws for block in _stated(sheet, draw, drawn)]
    if isinstance(first := blocks[0], Equations) and blocks[1:]:
        # A page would make a sentence of them, and end it before the rest.
        blocks[:1] = first.steps
    is_several = len(sheet.draws) > 1 or bool(sheet.draws[0].loops)
    are_free = all(draw.law.name != "Empirical" for draw in sheet.draws) and drawn.isdisjoint(
        read_by(sheet, sheet.draws)
    )
    yield Paragraph(("The random variables are independent, with" if is_several and are_free else "The model is",))
    for is_line, run in groupby(blocks, key=lambda block: isinstance(block, Step)):
        alike = list(run)
        yield from [Step((), substeps=tuple(step for step in alike if isinstance(step, Step)))] if is_line else alike
    closing: list[Phrase] = []
    if binary := [(draw.targets[0],) for draw in sheet.draws if _is_binary(draw) and _cases(sheet, draw, drawn)]:
        closing.append(("The values of ", *listed(binary), " are 0 and 1."))
    if not are_free and (len(sheet.draws) > 2 or any(draw.loops for draw in sheet.draws)):
        closing.append(("The variables depend on one another only as shown.",))
    if len(bases := bases_of(sheet.labels.values())) == 1:
        (base,) = bases
        unit = ("nats.",) if base is None else ("bits.",) if base is build.TWO else ("units of base ", base, ".")
        closing.append(("Information is measured in ", *unit))
    if closing:
        yield Paragraph(listed(closing, last=" "))


def _is_binary(draw: Draw) -> bool:
    return draw.law.name == "Bernoulli" and not draw.loops


def _stated(sheet: Sheet, draw: Draw, drawn: set[str]) -> Iterator[Block]:
    targets, ranges = draw.targets, [Node("declared", loop, "∈") for loop in draw.loops]
    target = targets[0] if len(targets) == 1 else build.matrix(targets, len(targets))
    cases = _cases(sheet, draw, drawn) or [({}, draw.law)]
    parents, rows = tuple(cases[0][0]), [_chances(law) for _, law in cases]
    is_settled = drawn.isdisjoint(read_by(sheet, [draw._replace(law=law) for _, law in cases]))
    is_table = is_settled and not ranges and len({tuple(row) for row in rows}) == 1 and bool(rows[0])

    def events(values: dict[Node, Node]) -> tuple[Node, ...]:
        return tuple(build.compare("=", *pair) for pair in values.items())

    def chance(outcome: Node, conditions: tuple[Node, ...]) -> Node:
        return Query("P", events({target: outcome}), conditions).node

    if draw.law.name == "Any":
        yield Step((), build.make("drawn", target, Query("distribution", (target,), draw.law.args).node, *ranges))
    elif not is_table or (not parents and draw.law.name == "Bernoulli"):
        for values, law in cases:
            subject = Query("variable", (target,), events(values)).node if values else target
            yield Step((), build.make("drawn", subject, law, *ranges))
    elif not parents or len(parents) == len(rows[0]) == 1:
        lines = {chance(outcome, events(at)): p for (at, _), row in zip(cases, rows) for outcome, p in row.items()}
        yield Equations(tuple(Step((), line) for line in events(lines)))
    else:
        header = (*parents, *[chance(outcome, parents) for outcome in rows[0]])
        cells = [(*at.values(), *row.values()) for (at, _), row in zip(cases, rows)]
        yield Grid(tuple(zip(header)), tuple(tuple(zip(row)) for row in cells))


def _chances(law: Node) -> dict[Node, Node]:
    """The probability of each value, if they are few and written out; of a Bernoulli variable, that of 1."""
    if law.name == "Bernoulli":
        return {build.ONE: law.args[0]}
    if law.name != "Categorical" or any(part.op != "matrix" or part.args[_MOST_VALUES:] for part in law.args):
        return {}
    chances = law.args[0].args
    outcomes = law.args[1].args if law.args[1:] else [build.number(k + 1) for k in range(len(chances))]
    # A value that is listed twice has the sum of its probabilities.
    are_apart = len(set(map(constant, outcomes)) - {None}) == len(chances)
    return dict(zip(outcomes, chances)) if are_apart else {}


def _cases(sheet: Sheet, draw: Draw, drawn: set[str]) -> list[_Case]:
    """Empty unless the law is by cases on a few values of its parents."""

    def is_parent(part: Node) -> bool:
        return whole(part).op == "name" and whole(part).name in drawn

    tests = [part.args[0] for part in draw.law.walk() if part.op == "cases"]
    parents = list(filter(is_parent, reachable(tests, lambda part: () if is_parent(part) else part.args)))
    lines = {whole(target): place for place, line in enumerate(sheet.draws) for target in line.targets}
    parents.sort(key=lambda parent: lines[whole(parent)])
    if not parents or draw.law.name == "Density" or not all(parent.is_scalar for parent in parents):
        return []
    cases: list[_Case] = []
    for values in product(*[_values(sheet, whole(parent)) for parent in parents]):
        law = specialised(draw.law, dict(zip(parents, values)))
        is_open = law.contains("cases") or (_is_binary(draw) and any(map(is_parent, law.walk())))
        if is_open or len(cases) == _MOST_CASES:
            return []
        cases.append((dict(zip(parents, values)), law))
    return cases


def _values(sheet: Sheet, name: Node) -> tuple[Node, ...]:
    """The few numbers that the variable, or each of its entries, may be; none if they are not plain to see."""

    def of(law: Node) -> tuple[Node, ...]:
        if law.name == "Categorical" and law.args[1:]:
            return law.args[1].args if law.args[1].op == "matrix" and not law.args[1].free else ()
        count = sheet.bound_size(law.args[0].shape.rows) if law.name == "Categorical" else None
        numbers = range(2) if law.name == "Bernoulli" else range(1, min(count or 0, _MOST_CASES + 1) + 1)
        return tuple(map(build.number, numbers))

    found = {of(draw.law) for draw in sheet.draws if name in map(whole, draw.targets)}
    return found.pop() if len(found) == 1 else ()
