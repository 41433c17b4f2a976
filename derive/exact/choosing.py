"""The rules that choose among values: by cases, and by order."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from derive.core import build
from derive.core.by_cases import has_join
from derive.core.errors import Undefined
from derive.core.operations import REBINDERS, SPREADING
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.arranging import side_length
from derive.exact.environment import Environment
from derive.exact.linalg.dense import size
from derive.exact.numbers import certain
from derive.exact.numbers.balls import Imprecise
from derive.exact.numbers.elementary import FUNCTIONS, is_formula
from derive.exact.numbers.reals import ONE, Number, Real, Symbolic, are_rational, kink
from derive.exact.numbers.value import Value

# The `detail` of a formula's sum that stands for a value by cases.
BLEND = "by cases"
_MOST_PAIRED = 30


class _Entries:
    """The entries of the operands of one node, each worked out only when it is asked for."""

    def __init__(self, env: Environment, node: Node) -> None:
        self.env, self.node = env, node
        self._wholes: dict[Node, Value | None] = {}
        condition = env.get(node.args[0])
        if not node.args[0].is_scalar:
            self.size = condition.rows, condition.cols
        elif node.shape.unknown:
            taken = node.args[1 if certain.sign(condition.cells[0]) else 2]
            array = env.get(next(arg for arg in (taken, *node.args) if not arg.is_scalar))
            self.size = array.rows, array.cols
        else:
            self.size = side_length(env, build.rows(node)), side_length(env, build.cols(node))

    def __call__(self, operand: Node, place: int) -> Number:
        if operand.is_scalar:
            return self.env.get(operand).cells[0]
        if operand not in self._wholes:
            self._wholes[operand] = None
            with suppress(Undefined):
                self._wholes[operand] = self.env.get(operand)
        if (whole := self._wholes[operand]) is None:
            return self.env.get(_entry(operand, *divmod(place, self.size[1]))).cells[0]
        if (whole.rows, whole.cols) != self.size:
            sizes = f"{brief(operand)} is {size(whole)}, and the cases are {self.size[0]}×{self.size[1]}"
            raise Undefined(f"{sizes}, but working entry by entry needs equal sizes")
        return whole.cells[place]


def _entry(node: Node, row: int, column: int) -> Node:
    """One entry of a formula, from that entry alone of each array, also through the functions that it calls."""

    @cache
    def visit(part: Node) -> Node:
        if part.op == "call" and not part.is_scalar and not part.is_guard and not part.args[0].contains(*REBINDERS):
            return visit(substitute(part.args[0], dict(part.bindings)))
        if part.op in SPREADING and not part.is_scalar:
            return build.rebuild(part, [visit(arg) for arg in part.args])
        return build.entry(part, row, column)

    return visit(node)


def chosen(env: Environment, node: Node) -> Value:
    condition, then, otherwise, *join = node.args
    entry = _Entries(env, node)

    def cell(place: int) -> Number:
        if has_join(node) and not certain.sign(entry(join[0], place)):
            return _at_join(entry, place)
        truth = entry(condition, place)
        if not is_formula(truth):
            return entry(then if certain.sign(truth) else otherwise, place)
        if not join and any(part.function == "sign" for part in condition.walk()):
            # A search has written the condition by signs, and made both branches total.
            return Real("add", (truth * entry(then, place), (ONE - truth) * entry(otherwise, place)), BLEND)
        raise Symbolic

    return Value(*entry.size, [cell(place) for place in range(entry.size[0] * entry.size[1])])


def _at_join(entry: _Entries, place: int) -> Number:
    """The derivative where two pieces meet. As at any kink, it has a value only if the side makes no difference."""
    _, then, otherwise, _, *mismatches = entry.node.args
    try:
        if certain.are_zero([entry(mismatch, place) for mismatch in mismatches]):
            first, second = entry(then, place), entry(otherwise, place)
            return first if certain.is_zero(first - second) else second + kink() * (first - second)
        why = "they don't agree there"
    except Undefined:
        why = "one of them has no value or no derivative there"
    raise Undefined(f"no derivative can be given here: the point is where two cases meet, and {why}")


def ascending(env: Environment, node: Node) -> Value:
    vector = env.get(node.args[0])
    cells = list(vector.cells)
    if are_rational(cells):
        return Value(vector.rows, vector.cols, sorted(cells))
    try:
        cells.sort(key=certain.BY_VALUE)
    except Imprecise:
        if len(cells) > _MOST_PAIRED:
            raise
        # Enclosures that overlap have no order, but the least and the greatest of each pair still have enclosures.
        for k in (k for end in range(len(cells) - 1, 0, -1) for k in range(end)):
            cells[k : k + 2] = [FUNCTIONS[name](*cells[k : k + 2]) for name in ("min", "max")]
    return Value(vector.rows, vector.cols, cells)
