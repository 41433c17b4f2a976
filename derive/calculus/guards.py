"""Keeps a derivative from having a value where its function has none, as 1/x has where log(x) has none.

A guard is a `call` whose body is the derivative's formula, and whose arguments are what must have a value for the
formula to hold. The body reads no parameter, so unfolding a guard leaves the plain formula.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import POSITIVE
from derive.calculus.factor_rules import smoothness
from derive.calculus.function_rules import sigmoid_argument
from derive.calculus.lowering import scaled_derivative
from derive.calculus.parts import flattened, only_if
from derive.calculus.programmes import defining_system
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.caching import cached_method
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.operations import ITERATIONS, OPS, POINT_SEARCHES
from derive.core.programme import is_identity
from derive.core.substitute import transform
from derive.core.tree import HAS_VALUE, IS_REGULAR, Node, Size

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

NOT_REGULAR = (
    "no derivative can be taken through this search: it ends on a kink, an edge or a double root, or has many results"
)
_KINKED = {name for name, f in FUNCTIONS.items() if f.smoothness is Smoothness.KINKED or f.domain.has_low}
_SMALL_STEP, _NUDGE, _LEAST_NUDGE, _CHANGE = map(build.decimal, ("1e-6", "1e-13", "1e-100", "0.01"))
# These have a value at every positive number, but not at every other.
_ON_POSITIVES = {name for name, f in FUNCTIONS.items() if f.domain[:2] == ("0", "") or f.last_pole in (-1, 0)}
_TOTAL_FUNCTIONS = {name for name, f in FUNCTIONS.items() if f.is_total or f.smoothness is Smoothness.JUMPING}


def guard(kind: str, formula: Node, conditions: Iterable[Node]) -> Node:
    pairs = [part for k, node in enumerate(conditions) for part in (build.local(f"condition {k}", node.shape), node)]
    return build.make("call", formula, *pairs, name=kind) if pairs else formula


class Guards:
    def __init__(self, lowering: Lowering) -> None:
        self._lowering = lowering
        self._sheet = lowering.sheet
        self._signs: dict[Node, int] = {}

    @cached_method
    def guarded(self, node: Node) -> Node:
        """As `Lowering.lower`, with a guard on each derivative that needs one."""
        if not node.args:
            return node
        lowering = self._lowering
        if node not in self._sheet.places:
            node = lowering.equations.get(node, node)
        lowered = lowering.lower(node)
        if derivative := scaled_derivative(node):
            conditions = [*map(self.guarded, self._partial_parts(derivative.args[0])), *self._searches(derivative)]
            return guard(HAS_VALUE, lowered, conditions)
        if node.op == "features" or is_identity(node):
            return lowered
        if (opened := lowering.with_formulas_passed(node)) is not node:
            return self.guarded(opened)
        guarded = build.rebuild(node, [self.guarded(arg) for arg in node.args])
        if lowered in lowering.equations and guarded is not node:
            lowering.equations[guarded] = node
        return guarded

    @cached_method
    def _partial_parts(self, node: Node) -> dict[Node, None]:
        """Parts that all have a value just where the node has. Most losses need none, so their steps cost no more."""
        if node.op == "name":
            typed = self._sheet.formula_or_given(node.name)
            found = self._partial_parts(typed) if typed else {}
            return {node: None} if found and self._formula(node) is None else found
        if not self._is_total(node):
            return {node: None}
        found = {part: None for arg in node.args for part in self._partial_parts(arg)}
        # These evaluate their operands under other bindings, or only some of them.
        is_whole = None in node.scopes() or node.op in ("logic", "index", "cases")
        return {node: None} if found and is_whole else found

    def _is_total(self, node: Node) -> bool:
        match node.op, node.args:
            case "div", (_, below):
                return self._is_positive(below)
            case "pow", (base, exponent):
                return (exponent.is_integer and exponent.value > 0) or self._is_positive(base)
            case "map", (operand, *_):
                if node.function in _ON_POSITIVES:
                    return self._is_positive(operand)
                return node.function in _TOTAL_FUNCTIONS
            case "index", (whole, *picks):
                return all(
                    pick.op in ("all", "local") or (pick.is_integer and 1 <= pick.value <= self._least_size(side))
                    for pick, side in zip(picks, whole.shape)
                )
            case "reduce", (operand,) if node.kind in ("max", "min"):
                return all(map(self._least_size, operand.shape))
            case "fold", (index, source, body, condition):
                may_be_empty = condition is not build.ALWAYS or not self._least_size(source.shape.rows)
                if may_be_empty and node.kind in ("max", "min"):
                    return False
                return all(
                    self._lowering.tidy.covers(source, side)
                    for part in (*body.walk(), *condition.walk())
                    if part.op == "index"
                    for pick, side in zip(part.args[1:], part.args[0].shape)
                    if pick is index
                )
            case "cases", _:
                return True
            case "at", _ if len(node.bindings) > node.typed_count:
                return False  # It binds sizes anew, so an index may fall out of range.
        return OPS[node.op].is_total

    def _least_size(self, size: Size) -> int:
        """A lower bound on the size."""
        if (bound := self._sheet.bound_size(size)) is not None:
            return bound
        grows = not size.unknown and all(times > 0 and self._sheet.is_size(atom.name) for atom, times in size.terms)
        return max(size.constant + sum(times for _, times in size.terms), 0) if grows else 0

    def _formula(self, name: Node) -> Node | None:
        """The name's formula, unless a given or a rebinding may replace it."""
        definition = self._sheet.definitions.get(name.name)
        if definition is None or definition.given or name.name in self._lowering.changing:
            return None
        return definition.formula

    def _entries(self, node: Node) -> Node:
        """An expression whose entries include all of the node's."""
        inner = self._formula(node) if node.op == "name" else None
        if node.op in ("index", "transpose", "only", "call"):
            inner = node.args[0]
        return self._entries(inner) if inner else node

    def _is_positive(self, node: Node) -> bool:
        return sign(node, self._known_sign, self._signs) == POSITIVE

    def _known_sign(self, node: Node) -> int | None:
        if node.op in ("name", "call") and (inner := self._entries(node)) is not node:
            return sign(inner, self._known_sign, self._signs)
        is_complement = node.op == "sub" and node.args[0] is ONE and self._is_sigmoid(self._entries(node.args[1]))
        return POSITIVE if is_complement or (node.op == "name" and self._sheet.is_size(node.name)) else None

    def _is_sigmoid(self, node: Node) -> bool:
        return (node.op, node.function) == ("map", "sigmoid") or bool(sigmoid_argument(self._lowering.tidy, node))

    def _searches(self, derivative: Node) -> Iterator[Node]:
        """The formulas on the way with a search or a singular value, made to have a value only where smooth."""
        chain = self._lowering.chain(*map(self._lowering.lower, derivative.args))
        has_iteration = any(formula.contains(*ITERATIONS) for formula in chain.formulas.values())

        def regular(part: Node) -> Node:
            varies = any(free in chain.tangents or free.op == "local" for free in part.free)
            if part.op == "joint" and varies and part.goal != "solutions":
                system = defining_system(part, self._lowering.gradient)
                inverse = build.make("inv", self._lowering.jacobian(system.zero, system.vector))
                return guard(IS_REGULAR, part, [build.at(inverse, {system.vector: system.root})])
            if (test := smoothness(part)) and (varies or has_iteration):
                return only_if(build.make("reduce", test, kind="prod"), part)
            if part.op not in POINT_SEARCHES or not varies:
                return part
            return guard(IS_REGULAR, part, [build.at(test, {part.args[0]: part}) for test in self._regularity(part)])

        for formula in chain.formulas.values():
            if (tested := transform(formula, regular)) is not formula:
                yield tested

    def _regularity(self, search: Node) -> Iterator[Node]:
        """The implicit function theorem needs a point inside the domain, and only a root gives a domain an edge."""
        unknown, *sides = search.args

        def inside(part: Node) -> Node:
            is_root = (part.op, part.function) == ("map", "sqrt") or (part.op == "pow" and not part.args[1].is_integer)
            if not is_root or unknown not in part.args[0].free:
                return part
            base, *exponent = part.args
            is_inside = build.compare("!=", base, ZERO)
            if exponent:
                is_inside = build.add(is_inside, build.compare("=", exponent[0], build.entrywise("floor", exponent[0])))
            return only_if(build.compare("!=", is_inside, ZERO), part)

        yield from (tested for side in sides if (tested := transform(side, inside)) is not side)
        if not unknown.shape.is_column:
            return
        is_equation = search.op == "solve"
        zero = flattened(build.sub(*sides)) if is_equation else self._lowering.gradient(sides[0], unknown)
        matrix = self._lowering.jacobian(zero, unknown)
        inverse = build.make("inv", matrix)
        step = build.times(inverse, zero)
        if unknown in matrix.free:
            # In floating point a search ends just beside a double root or a kink, where the Jacobian changes fast.
            nudge = build.add(build.mul(_NUDGE, unknown), _LEAST_NUDGE)
            for moved in (build.add(step, nudge), build.sub(step, nudge)):
                change = build.sub(build.at(matrix, {unknown: build.sub(unknown, moved)}), matrix)
                yield only_if(build.compare("<", build.make("norm", build.times(inverse, change)), _CHANGE), ONE)
        elif not is_equation:
            # A flat quadratic gives its minimiser of least norm, and the formula may have cancelled the inverse.
            yield inverse
        if not is_equation and any(map(_has_kink_or_edge, sides[0].walk())):
            # In floating point a search ends just beside one, from where Newton's step is not small.
            room = build.mul(_SMALL_STEP, build.add(ONE, build.make("norm", unknown)))
            yield only_if(build.compare("<=", build.make("norm", step), room), ONE)


def _has_kink_or_edge(node: Node) -> bool:
    is_root = node.op == "pow" and not node.args[1].is_integer
    return is_root or node.op in ("norm", "cases", "sort") or (node.function or node.kind) in _KINKED
