"""Fills the slots of a plan with numbers, and gives each quantity the digits that later lines need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import repeat
from typing import NamedTuple

from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.explain.worked.numerals import (
    LOGARITHMS,
    has_logarithm,
    is_surd,
    laid_out,
    literal,
    negated,
    opposite,
    scaled,
    signed_sum,
    with_common_factor,
    with_literals,
    without_units,
)
from derive.explain.worked.quantity import Quantity
from derive.solve.evaluator import Evaluator

# A line that needs more digits than this, as after a cancellation, is left out.
MOST_EXTRA_DIGITS = 8


class Slot(NamedTuple):
    quantity: Quantity
    row: int
    column: int


class Line(NamedTuple):
    node: Node
    exact: bool


class Demand:
    """A requirement on digits: `template`, computed from printed numbers, rounds to `result` (at `precision`)."""

    def __init__(self, template: Node, result: Quantity, precision: Precision | None = None) -> None:
        self.template = template
        self.result = result
        self.precision = precision
        self.met = True


class Slots:
    """The placeholders in templates, each for one entry of a quantity."""

    def __init__(self, evaluator: Evaluator, precision: Precision) -> None:
        self.evaluator = evaluator
        self.precision = precision
        self._slots: dict[Node, Slot] = {}
        self._nodes: dict[Slot, Node] = {}

    def entry(self, quantity: Quantity, row: int, column: int) -> Node:
        slot = Slot(quantity, row, column)
        if slot not in self._nodes:
            node = self._nodes[slot] = build.local(f"#{len(self._nodes)}")
            self._slots[node] = slot
        return self._nodes[slot]

    def whole(self, quantity: Quantity) -> Node:
        return laid_out(*quantity.size, lambda i, j: self.entry(quantity, i, j))

    def within(self, template: Node) -> dict[Node, Slot]:
        return {node: self._slots[node] for node in template.free if node in self._slots}

    def inputs(self, templates: Iterable[Node]) -> list[Quantity]:
        return list(dict.fromkeys(slot.quantity for node in templates for slot in self.within(node).values()))

    def true_value(self, template: Node) -> Value:
        values = {node: slot.quantity.entry(slot.row, slot.column) for node, slot in self.within(template).items()}
        return self.evaluator.value(template, values)

    def fill(self, template: Node, exactly: bool = False) -> Line:
        """The template with numbers in its slots: rounded, or in closed form if `exactly`."""
        quoted = {
            node: slot.quantity.quoted(slot.row, slot.column, exactly) for node, slot in self.within(template).items()
        }
        filled = transform(template, lambda node: quoted[node][0] if node in quoted else _fold_minus(node))
        return Line(filled, all(exact for _, exact in quoted.values()))

    def settle(self, demands: Sequence[Demand]) -> None:
        """Gives each quantity its digits. If near ties drive them high, a start with one more digit may miss those."""
        rounded = [quantity for quantity in self.inputs(d.template for d in demands) if not quantity.stays_exact]
        results = [demand.result for demand in demands]
        everything, least = list(dict.fromkeys([*rounded, *results])), self.precision.count
        trials = []
        for guard in (0, 1, 2):
            self._set_digits(everything, repeat(least))
            self._set_digits(rounded, repeat(least + guard))
            self._meet_all(demands)
            counts = _digit_counts(everything)
            trials.append((max(counts, default=0), sum(counts), counts, [demand.met for demand in demands]))
            if min(trials)[0] <= least + guard + 2:
                break
        *_, counts, met = min(trials)
        self._set_digits(everything, counts)
        for demand, is_met in zip(demands, met):
            demand.met = is_met

    def _meet_all(self, demands: Sequence[Demand]) -> None:
        """Adds digits, last line first, until every demand is met. More digits in one line can upset another."""
        for demand in demands:
            demand.met = True
        seen: dict[Demand, tuple[int, ...]] = {}
        changed = True
        while changed:
            changed = False
            for demand in reversed(demands):
                inputs = [quantity for quantity in self.inputs([demand.template]) if not quantity.stays_exact]
                if inputs and demand.met and seen.get(demand) != _digit_counts([demand.result, *inputs]):
                    self._meet(demand, inputs)
                    seen[demand] = _digit_counts([demand.result, *inputs])
                    changed = True

    def _meet(self, demand: Demand, inputs: list[Quantity]) -> None:
        """Gives the inputs the digits that the demand needs, or marks it as unmet."""
        result, before = demand.result, _digit_counts(inputs)
        needed = self._digits_needed(demand, inputs)
        count = result.precision.count
        # A digit that is nearly a tie needs long inputs. Printing one more may need shorter ones.
        if needed and max(needed) > max(count + 1, *before) and not (demand.precision or result.stays_exact):
            self._set_digits([result], [count + 1])
            other = self._digits_needed(demand, inputs)
            if other and max(other) < max(needed):
                needed = other
            else:
                self._set_digits([result], [count])
        demand.met = needed is not None
        self._set_digits(inputs, needed or before)

    def _digits_needed(self, demand: Demand, inputs: list[Quantity]) -> tuple[int, ...] | None:
        """The fewest digits for each input, and no fewer than it has, with which the demand is met."""
        before = counts = _digit_counts(inputs)

        def is_enough(trial: tuple[int, ...]) -> bool:
            self._set_digits(inputs, trial)
            reaches = self._is_met(demand)
            self._set_digits(inputs, before)
            return reaches

        while not is_enough(counts):
            fewest = min(counts)
            if fewest >= self.precision.count + MOST_EXTRA_DIGITS:
                return None
            counts = tuple(max(count, fewest + 1) for count in counts)
        if counts == before:
            return counts
        # Equal numbers keep equal digits.
        kinds = [(quantity.size, quantity.entry(0, 0).decimal(self.precision)) for quantity in inputs]
        for kind in kinds if len(inputs) > 1 else ():
            trial = tuple(old if other == kind else new for other, old, new in zip(kinds, before, counts))
            counts = trial if trial != counts and is_enough(trial) else counts
        return counts

    def _set_digits(self, quantities: Iterable[Quantity], counts: Iterable[int]) -> None:
        for quantity, count in zip(quantities, counts):
            quantity.precision = self.precision._replace(count=count)

    def _is_met(self, demand: Demand) -> bool:
        """Whether the demand is met with the digits that the quantities have now."""
        result = demand.result
        precision = demand.precision or result.precision
        try:
            line = self.fill(demand.template)
            if line.exact:
                return True
            value = self.evaluator.value(line.node)
            if result.stays_exact and not _has_every_digit(value, result):
                return False
            got = value.decimal(precision) or []
            wanted = [digits for cell in result.cells for digits in result.entry(*cell).decimal(precision) or []]
        except SheetError:
            return False
        # Rounded numbers cannot hit an exact zero, only come within the last place of it.
        tolerance = Decimal(5).scaleb(-precision.count - 1)
        pairs = zip(map(Decimal, got), map(Decimal, wanted))
        return len(got) == len(wanted) and all(a == b or (not b and abs(a) < tolerance) for a, b in pairs)


def _has_every_digit(value: Value, result: Quantity) -> bool:
    """Whether the value rounds to each decimal of an exact result, which is printed in full whatever the precision."""
    for place, cell in enumerate(result.cells if value.rows * value.cols == len(result.cells) else ()):
        exact = result.exact(*cell)
        if exact and exact.op == "number" and (exact.digits or exact.value.denominator == 1):
            places = Precision(len(exact.digits.partition(".")[2]))
            (digits,) = value.entry(*divmod(place, value.cols)).decimal(places) or ["nan"]
            if exact.value and Decimal(digits) != exact.value:
                return False
    return True


def filled_step(step: Step, slots: Slots) -> Step:
    """The step, such as an elimination, with its slots filled. Beside a rounded number, = becomes ≈."""

    def phrase(parts: Phrase) -> Phrase:
        return tuple(
            _tidied_operation(slots.fill(part).node) if isinstance(part, Node) and slots.within(part) else part
            for part in parts
        )

    if step.start is None or not slots.inputs([step.start, *[link.node for link in step.links]]):
        return step
    start = last = slots.fill(step.start)
    links: list[Link] = []
    for link in step.links:
        line = slots.fill(link.node)
        is_rounded = link.relation == "=" and not (line.exact and last.exact)
        node = tidied_algebra(line.node)
        if not links or with_literals(node, False) is not with_literals(links[-1].node, False):
            links.append(Link("≈" if is_rounded else link.relation, node, phrase(link.rule)))
        last = line
    return Step(step.caption, start.node, tuple(links))


def tidied_algebra(line: Node) -> Node:
    """A line of an expansion in symbols, without the products of 0, of 1 and of whole numbers that it leaves."""
    return transform(line, _tidied_term) if line.free and line.is_scalar else line


def _tidied_term(node: Node) -> Node:
    if node.op in ("add", "sub") and node.is_scalar:
        first, second = node.args
        terms = [first, second if node.op == "add" else opposite(second)]
        return signed_sum([term for term in terms if term is not build.ZERO] or [build.ZERO])
    if node.op == "neg":
        return opposite(node.args[0])
    if node.op != "mul" or not node.is_scalar:
        return node
    first, second = node.args
    if second.op == "neg" and second.args[0].is_variable:
        return opposite(_tidied_term(build.mul(*(first, second.args[0])[:: -1 if first.args else 1])))
    if first.is_variable and second.op == "mul" and second.args[0].op == "number":
        return build.mul(second.args[0], _tidied_term(build.mul(first, second.args[1])))
    if all(factor.op == "number" and not factor.digits for factor in node.args):
        return build.number(first.value * second.value)
    if first is second:
        return build.power(first, build.TWO)
    return without_units(build.mul(second, first) if second.op == "number" else node)


def _tidied_operation(node: Node) -> Node:
    """A row operation with its number put in: R₂ + R₁ for R₂ − (−1)R₁, and 2R₁ for R₁/(1/2)."""
    if node.op == "div" and (pivot := node.args[1]).op == "number" and not pivot.digits:
        return scaled(build.number(1 / pivot.value), node.args[0])
    if node.op == "sub" and node.args[1].op == "mul" and (factor := node.args[1].args[0]).op == "number":
        return signed_sum([node.args[0], scaled(negated(factor), node.args[1].args[1])])
    return node


def presented(node: Node) -> Node:
    """A filled line as it is printed: the logistic function of a number is written out, and factors go in front."""

    def present(part: Node) -> Node:
        if part.op == "map" and part.function == "sigmoid" and part.args[0].op == "number":
            return build.div(build.ONE, build.add(build.ONE, build.entrywise("exp", negated(part.args[0]))))
        if part.op == "div" and part.args[0].op == "matrix" and (divisor := part.args[1]).op == "number":
            return part if divisor.digits else scaled(build.number(1 / divisor.value), part.args[0])
        if part.op == "div" and (below := part.args[1]).op == "div" and is_surd(below, False):
            # To divide by √2/2 is to multiply by 2/√2.
            flipped = without_units(build.div(*below.args[::-1]))
            return flipped if part.args[0] is build.ONE else build.mul(flipped, part.args[0])
        if part.op == "matmul" and _factor(part.args[1]) != 1:
            factor = _factor(part.args[0]) * _factor(part.args[1])
            return scaled(build.number(factor), build.rebuild(part, [_unscaled(arg) for arg in part.args]))
        if part.op == "div" and (part.args[1] is build.ONE or part.args[1].function == "sqrt"):
            return without_units(part)
        if part.op == "mul" and part.args[1].function in LOGARITHMS and (weight := _label_weight(part.args[0])):
            return without_units(build.mul(weight, part.args[1]))
        if part.op == "add" and build.ZERO in part.args and has_logarithm(part):
            return part.args[part.args[0] is build.ZERO]
        if part.op == "matrix":
            part = build.rebuild(part, [literal(entry) or entry for entry in part.args])
        if part.op == "add" and part.args[1].op == "number":
            return signed_sum(part.args)
        if part.op == "mul" and part.is_scalar and part.args[0] is part.args[1] and part.args[0].is_variable:
            return build.power(part.args[0], build.TWO)
        return _fold_minus(with_common_factor(part))

    return transform(node, present)


def _label_weight(factor: Node) -> Node | None:
    """0 or 1, for y or 1 − y with such a label put in: it only picks the term of a log-likelihood."""
    labels = (build.ZERO, build.ONE)
    if factor.op == "sub" and factor.args[0] is build.ONE and factor.args[1] in labels:
        return build.number(1 - factor.args[1].value)
    return factor if factor in labels else None


def _factor(node: Node) -> Fraction:
    if node.op == "matmul":
        return _factor(node.args[0])
    is_scaled = node.op == "mul" and node.args[0].op == "number" and not node.args[0].digits and not node.is_scalar
    return node.args[0].value if is_scaled else Fraction(1)


def _unscaled(node: Node) -> Node:
    if node.op == "matmul":
        return build.rebuild(node, [_unscaled(node.args[0]), node.args[1]])
    return node if _factor(node) == 1 else node.args[1]


def _fold_minus(node: Node) -> Node:
    if node.op == "neg" and node.args[0].op == "number" and node.args[0].value >= 0:
        return negated(node.args[0])
    return node


def _digit_counts(quantities: Iterable[Quantity]) -> tuple[int, ...]:
    return tuple(quantity.precision.count for quantity in quantities)
