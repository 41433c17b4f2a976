"""The last steps of a counterexample, which show how the claim fails: one ending for each kind of failure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.errors import Undefined
from derive.core.steps import Assertion, Link, Step
from derive.core.substitute import substitute
from derive.core.tree import Node, Shape, Size
from derive.core.unparse import unparse
from derive.exact.numbers.value import Value
from derive.refute.goals import Relation, Separation, unused_name
from derive.refute.shown_values import FIGURES, fits_a_sentence, links_to_value, under_caption
from derive.syntax.assertions import asserted, sentence

if TYPE_CHECKING:
    from derive.refute.exhibit import Exhibit

CONCLUSIONS = {
    "convex": (("above its chord", " is not convex."), ("below its chord", " is not concave.")),
    "minimizes": (
        ("beaten", " is not a minimiser."),
        ("topped", " is not a maximiser."),
    ),
}


def _sides(exhibit: Exhibit) -> Iterator[Step]:
    # With nothing to choose, the working has the arithmetic and the last sentence has the values.
    if exhibit.values or exhibit.claim.kind != "chain":
        steps = [
            step
            for side in exhibit.as_stated
            if side not in dict(exhibit.chosen) and side.op != "zeros"
            for step in exhibit.working(side)
        ]
        yield from under_caption(("Then" if exhibit.values else "Here",), steps)


def _shape(exhibit: Exhibit) -> Iterator[Step]:
    yield from _sides(exhibit)
    left, right = (
        asserted("shape", part, build.number(value.rows), build.number(value.cols))
        for part, value in zip(exhibit.parts, map(exhibit.scene.value, exhibit.parts))
    )
    yield sentence("The left side ", left, ", but the right side ", right, ".")


def _value(exhibit: Exhibit) -> Iterator[Step]:
    yield from _sides(exhibit)
    goal, position = exhibit.trials.goal, exhibit.failure.position
    assert isinstance(goal, Relation)
    values = [exhibit.scene.value(part) for part in exhibit.parts]
    wide = max(values, key=lambda value: len(value.cells))
    if goal.relation == "!=":
        yield sentence(asserted("equal sides", *exhibit.parts), ".")
        return
    left, right = (value.entries()[position if len(value.cells) > 1 else 0] for value in values)
    sign = left.compare(right)
    found = "!=" if goal.relation == "=" else "<=>"[(sign or 0) + 1]
    if sign and left.numerals(FIGURES) is right.numerals(FIGURES):
        yield exhibit.evaluated("Their difference", build.sub(*exhibit.parts))
    if exhibit.claim.kind in CONCLUSIONS:
        kind, ending = CONCLUSIONS[exhibit.claim.kind][exhibit.claim.is_negated]
        subject = exhibit.objective if exhibit.claim.kind == "convex" else exhibit.claim.parts[0]
        yield _contrast(exhibit, "<" if exhibit.claim.is_negated else ">")
        yield sentence(asserted(kind, *exhibit.as_stated), ", so ", subject, ending)
    elif len(wide.cells) > 1:
        place = [build.number(count + 1) for count in divmod(position, wide.cols)][: min(wide.cols, 2)]
        kind = "fails in a row" if wide.cols == 1 else "fails in an entry"
        ending = (": they differ." if goal.relation == "=" else ".") if sign else ": they are equal."
        said: list[str | Assertion] = [ending]
        numbers = [link.node for entry in (left, right) for link in links_to_value(entry)[:1] if link.relation == "="]
        if sign and numbers[1:]:
            said = [": ", asserted("compared", build.compare(found, *numbers)), "."]
        yield sentence(asserted(kind, build.compare(goal.relation, *exhibit.parts), *place), *said)
    else:
        yield _contrast(exhibit, found)
        if (
            exhibit.parts[0].op == "rank"
            and (sign or 0) < 0
            and exhibit.scene.holds(build.compare("=", exhibit.parts[1], build.cols(exhibit.parts[0].args[0])))
        ):
            yield Step(("So the columns of ", exhibit.parts[0].args[0], " are linearly dependent."))


def _contrast(exhibit: Exhibit, relation: str) -> Step:
    """So a = 0 ≠ 1 = b."""
    left, right = exhibit.as_stated
    numbers = [next(iter(links_to_value(exhibit.scene.value(side))), Link("≈", side)) for side in (left, right)]
    if any(number.relation != "=" for number in numbers):
        return sentence("So ", asserted("compared", build.compare(relation, left, right)), ".")
    # The working above has fractions, unless it started from decimals.
    if not any(part.digits for tree in (left, right, *dict(exhibit.chosen).values()) for part in tree.walk()):
        numbers = [Link("=", build.number(link.node.value)) if link.node.digits else link for link in numbers]
    lines = [numbers[0], Link(relation, numbers[1].node), Link("=", right)]
    befores = [left, *[line.node for line in lines]]
    links = [new for old, new in zip(befores, lines) if new is lines[1] or unparse(old) != unparse(new.node)]
    return Step(("Comparing the two",), left, tuple(links))


def shown_matrix(exhibit: Exhibit) -> tuple[Node, Value, list[Step]]:
    """The matrix's name, its value, and the step that shows it unless the report has it as a given."""
    matrix, value = exhibit.parts[0], exhibit.scene.value(exhibit.parts[0])
    if exhibit.claim.kind != "kernel":
        is_plain = matrix.op == "matrix" or (matrix.op == "name" and exhibit.derived.formula(matrix.name) is None)
        return (
            matrix,
            value,
            [] if is_plain else under_caption(("Then" if exhibit.values else "Here",), exhibit.working(matrix)),
        )
    side = Size(value.rows)
    name = build.name(unused_name(exhibit.derived, "K"), Shape(side, side))
    u, v, kernel = exhibit.claim.parts
    links, points = links_to_value(value), exhibit.kernel_points
    if 1 < len(points) <= 3 and kernel.op == "call":
        entries = [substitute(kernel, {u: first, v: second}) for first in points for second in points]
        links.insert(0, Link("=", build.matrix(entries, len(points))))
    return name, value, [Step(("The Gram matrix",), name, tuple(links))]


def _asymmetric(exhibit: Exhibit) -> Iterator[Step]:
    _, value, shown = shown_matrix(exhibit)
    yield from shown
    place = [build.number(count + 1) for count in divmod(exhibit.failure.position, value.cols)]
    yield sentence(asserted("unmirrored", exhibit.parts[0], *place), ", so the matrix is not symmetric.")


def _negative(exhibit: Exhibit) -> Iterator[Step]:
    matrix, entries, shown = shown_matrix(exhibit)
    ((name, direction),) = exhibit.direction
    yield from shown
    value = exhibit.scene.value(_quadratic_form(exhibit.parts[0], direction))
    form = _quadratic_form(matrix, name)
    exact = [link.node for link in links_to_value(entries)[:1] if link.relation == "=" and fits_a_sentence(link.node)]
    links = [
        link for node in exact for link in exhibit.with_numbers(_quadratic_form(node, direction))
    ] + links_to_value(value)
    yield Step(("With ", name, " = ", direction), form, (*links, Link("<", build.ZERO)))
    ending = ", and the function is not a kernel." if exhibit.claim.kind == "kernel" else "."
    yield Step(("So ", matrix, f" is not positive {'semi' * (exhibit.claim.kind != 'pd')}definite{ending}"))


def _singular(exhibit: Exhibit) -> Iterator[Step]:
    matrix, _, shown = shown_matrix(exhibit)
    yield from shown
    is_singular = asserted("valued", build.make("det", matrix), build.ZERO)
    yield sentence("As ", is_singular, ", one eigenvalue is 0, so ", matrix, " is not positive definite.")


def _undefined(exhibit: Exhibit) -> Iterator[Step]:
    yield exhibit.evaluated("At one point", exhibit.parts[0])
    try:
        list(exhibit.scene.value(exhibit.parts[1]).cells)
    except Undefined as error:
        yield sentence("But ", asserted("no value", exhibit.parts[1]), f": {error.message}.")
    hint = " may take. A declaration or an assumption can narrow them."
    yield Step(("Convexity speaks of every value that ", exhibit.claim.parts[1], hint))


def _inseparable(exhibit: Exhibit) -> Iterator[Step]:
    assert isinstance(exhibit.trials.goal, Separation)
    yield from exhibit.trials.goal.certificate(exhibit.scene).steps


def _outside(exhibit: Exhibit) -> Iterator[Step]:
    yield exhibit.evaluated("The claimed point", exhibit.parts[0])
    variable, lacks = exhibit.claim.parts[2], exhibit.failure.lacks
    if isinstance(lacks, str):
        yield sentence(asserted("lacks", exhibit.parts[0], variable, build.words(lacks)), ".")
    else:
        yield sentence(asserted("breaks", build.at(lacks, {variable: exhibit.parts[0]}), lacks), ".")


def _quadratic_form(matrix: Node, vector: Node) -> Node:
    return build.times(build.times(build.transpose(vector), matrix), vector)


ENDINGS = {
    "shape": _shape,
    "value": _value,
    "asymmetric": _asymmetric,
    "negative": _negative,
    "singular": _singular,
    "hole": _undefined,
    "outside": _outside,
    "inseparable": _inseparable,
}
