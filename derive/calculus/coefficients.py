"""Turns an equation that holds for all x into equations between coefficients, which `solve` can take."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import POSITIVE
from derive.algebra.simplify.as_written import is_rearranged, plus
from derive.algebra.simplify.log_expansion import LogExpander
from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig
from derive.algebra.simplify.terms import filled, write
from derive.algebra.written import is_square
from derive.calculus.basis_functions import MOST_DEGREE, Basis
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.operations import LIMITING
from derive.core.programme import Programme
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import substitute, transform, unfold
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.syntax.record_formulas import formula

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

_MOST_LETTERS, _MOST_TERMS = 16, 200
_EXPONENTIAL = {"sigmoid": "1/(1 + exp(-x))", "tanh": "(1 - exp(-2*x))/(1 + exp(-2*x))"}


class Matched(NamedTuple):
    # The same search, with equations between coefficients.
    search: Node
    # What the sides come to. They hold for any values of the unknowns.
    steps: tuple[Step, ...]


class _Recast(NamedTuple):
    """A one-to-one change of both sides."""

    change: Callable[[Node], Node]
    sides: Sequence[Node]
    caption: Phrase = ()
    rule: str = "substitute"


def matched(lowering: Lowering, search: Node) -> Matched:
    programme = Programme.of(search)
    found = [_Identity(lowering, search, identity).compared() for identity in programme.stated]
    equations = tuple(equation for own, _ in found for equation in own)
    if not equations:
        raise Undefined("the two sides are the same, whatever the unknowns are", node=search)
    programme = _with_matrices_read_off(lowering, programme._replace(stated=_by_vectors(equations, programme.unknowns)))
    return Matched(programme.like(search), tuple(step for _, own in found for step in own))


def _with_matrices_read_off(lowering: Lowering, programme: Programme) -> Programme:
    """From S⁻¹/2 = M it puts S = (2M)⁻¹ into the other equations, and into what is declared of S."""
    tidy, unknowns = lowering.tidy, programme.unknowns
    for equation in programme.stated:
        scalars, rest = tidy.term(equation.args[0]).split_scalars()
        side, value = write([rest]), build.div(equation.args[1], write([scalars]))
        matrix, value = (side.args[0], build.make("inv", value)) if side.op == "inv" else (side, value)
        if matrix in unknowns and matrix.shape.is_matrix and value.free.keys().isdisjoint(unknowns):
            known = {matrix: tidy.visit(value)}
            stated, implied = (
                [build.rebuild(test, [tidy.visit(substitute(arg, known)) for arg in test.args]) for test in tests]
                for tests in (programme.stated, programme.implied)
            )
            stated[programme.stated.index(equation)] = build.compare("=", matrix, known[matrix])
            implied = [test for test in implied if test.relation != "=" or test.args[0] is not test.args[1]]
            return programme._replace(stated=tuple(stated), implied=tuple(implied))
    return programme


def _by_vectors(equations: Sequence[Node], unknowns: Sequence[Node]) -> tuple[Node, ...]:
    """The equations, with those for the entries of one short vector made one."""
    for vector in (unknown for unknown in unknowns if not unknown.is_scalar and unknown.shape.is_column):
        own = [one for one in equations if one.is_scalar and [x for x in unknowns if x in one.free] == [vector]]
        if len(own) == vector.shape.rows.fixed:
            sides = (build.matrix(side) for side in zip(*[one.args for one in reversed(own)]))
            equations = [build.compare("=", *sides), *[one for one in equations if one not in own]]
    return tuple(equations)


class _Identity:
    def __init__(self, lowering: Lowering, search: Node, identity: Node) -> None:
        self.lowering, self.tidy, self.search, self.identity = lowering, lowering.tidy, search, identity
        self.programme = Programme.of(search)
        self.typed = [lowering.lower(side) for side in identity.args[0].args]
        # The variables that are assumed to be 0 or 1.
        self.labels = [variable for variable in identity.args[1:] if self._is_label(variable)]
        self.variables = [self._shifted(variable) for variable in identity.args[1:]]
        opened = [self._opened(side, [*self.variables, *self.programme.unknowns]) for side in self.typed]
        self.sides = [self._closed(side) for side in opened]

    def _closed(self, side: Node) -> Node:
        """The side with closed forms for its integrals, if those hold without conditions."""
        if not side.contains(*LIMITING):
            return side
        closed = self.lowering.integrals.closed(self.lowering.integrals.opened(side))
        return side if closed.conditions else closed.formula

    def _opened(self, node: Node, variables: Sequence[Node]) -> Node:
        """The node with each definition put in that reads one of the variables."""
        names = {variable.name for variable in variables if variable.op == "name"}

        def meaning(name: str) -> Node | None:
            formula = None if name in names else self.lowering.formula(name)
            return formula if formula and not names.isdisjoint(self.lowering.dependencies.of(formula)) else None

        return unfold(node, meaning)

    def _is_label(self, variable: Node) -> bool:
        """Raises for any other equation, as on a surface such as sum(x) = 1 different coefficients may agree."""
        ties = [
            (build.sub(*part.args), place)
            for condition, place in self.lowering.sheet.assumptions
            for part in condition.walk()
            if part.relation == "=" and variable.name in self.lowering.dependencies.of(part)
        ]
        for (gap, place), end in product(ties, (build.ZERO, build.ONE)):
            if not variable.is_scalar or self.tidy.terms(substitute(gap, {variable: end})):
                cause = f"the assumption on line {place.line} ties {variable.name} to an equation"
                advice = "so coefficients can't be compared; put that equation into both sides"
                raise Unsettled(f"{cause}, {advice}", node=self.search)
        return bool(ties)

    def _shifted(self, variable: Node) -> Node:
        """A name such as r = y − Xθ, if only through it do the sides read y; else the variable itself."""
        reads = self.lowering.dependencies.of
        others = {other.name for other in (*self.identity.args[1:], *self.programme.unknowns)}
        for name in dict.fromkeys(name for side in self.typed for name in reads(side)):
            formula = self.lowering.formula(name)
            if formula and formula.op in ("add", "sub") and variable in formula.args and variable not in self.labels:
                rest = formula.args[formula.args[0] is variable]
                is_only_way = all(variable.name not in reads(side, frozenset([name])) for side in self.typed)
                if is_only_way and formula.shape == variable.shape and others.isdisjoint(reads(rest)):
                    return self.lowering.sheet.node(name)
        return variable

    def _varies(self, node: Node) -> bool:
        return any(variable in node.free for variable in self.variables)

    def compared(self) -> tuple[list[Node], list[Step]]:
        """The equations that hold just when the identity does, and the steps that lead to them."""
        with suppress(TooBig):
            for recast in self._recasts():
                expander = LogExpander(self.tidy, self._varies)
                sides = [self.tidy.visit(transform(expander.expanded(side), _undone)) for side in recast.sides]
                if all(self._is_positive(test) for test in expander.positive if self._varies(test)):
                    for by_entries in (True, False):
                        if found := self._in_basis(Basis(self.lowering, self.variables, by_entries), recast, sides):
                            return found
        names = " and ".join(variable.name for variable in self.identity.args[1:])
        raise Unsettled(
            f"the sides of {brief(self.identity.args[0])} can't be compared for all {names}. They, their logarithms or "
            f"their log-odds must be sums of known functions of {names}, with the unknowns only in the coefficients",
            node=self.search,
        )

    def _recasts(self) -> Iterator[_Recast]:
        yield _Recast(lambda side: side, self.sides)
        if (apart := [transform(side, self._by_addition) for side in self.sides]) != self.sides:
            yield _Recast(lambda side: side, apart, rule="the addition formulas")
        logarithms = [_logarithm(side) for side in self.sides]
        yield _Recast(_logarithm, logarithms, ("Take the logarithm of each side. ",), "the laws of logarithms")
        if not all(side.is_scalar for side in self.sides):
            return
        odds = [side.args[0] if side.function == "sigmoid" else self._log_odds(side) for side in self.sides]
        yield _Recast(lambda side: _logarithm(_odds(side)), odds, ("Take the log-odds of each side. ",), "cancel")
        yield from self._cleared(self.sides, "cancel")
        if (plain := [transform(side, _in_exponentials) for side in self.sides]) != self.sides:
            yield from self._cleared([self.tidy.visit(side) for side in plain], "write with exponentials, and cancel")

    def _by_addition(self, node: Node) -> Node:
        """sin(x + c) and cos(x + c) in sin x and cos x, and their squares in cos 2x."""
        if is_square(node) and (wave := node.args[0]).function in ("sin", "cos") and self._varies(wave):
            return formula(f"(1 {'-' if wave.function == 'sin' else '+'} cos(2*x))/2", x=wave.args[0])
        terms = self.tidy.terms(node.args[0]) if node.function in ("sin", "cos") and node.is_scalar else []
        moving = [term for term in terms if self._varies(write([term]))]
        if not 0 < len(moving) < len(terms):
            return node
        text = "sin(x)*cos(c) + cos(x)*sin(c)" if node.function == "sin" else "cos(x)*cos(c) - sin(x)*sin(c)"
        return formula(text, x=write(moving), c=write([term for term in terms if term not in moving]))

    def _cleared(self, sides: Sequence[Node], rule: str) -> Iterator[_Recast]:
        functions = self._fractions(build.sub(*sides))
        fractions = [functions.fraction(side) for side in sides]
        (_, first), (_, second) = fractions
        common = first * second / first.gcd(second)
        factor = write([functions.factors(common)])
        if factor.free.keys().isdisjoint(self.programme.unknowns):
            cleared = [write(functions.terms(above * (common / below))) for above, below in fractions]
            yield _Recast(lambda side: build.mul(factor, side), cleared, ("Multiply by ", factor, ". "), rule)

    def _fractions(self, node: Node) -> RationalFunctions:
        return RationalFunctions.of(self.tidy, node, _MOST_LETTERS, MOST_DEGREE, _MOST_TERMS)

    def _log_odds(self, side: Node) -> Node:
        odds = _odds(transform(side, _in_exponentials))
        functions = self._fractions(odds)
        above, below = map(functions.factors, functions.fraction(odds))
        return _logarithm(write([above.times(below.raised(-1))]))

    def _is_positive(self, test: Node) -> bool:
        """Whether a factor whose logarithm was taken is positive wherever the sides have a value."""
        while test.op == "fold":
            test = test.args[2]
        roots = [part.args[0] for side in self.sides for part in side.walk() if _is_root(part)]
        logged = [part.args[0] for side in self.sides for part in side.walk() if part.function == "log"]
        # √(x²) has a value where x is negative.
        squared = [part.args[0] for root in roots for part in root.walk() if part.op == "pow" and not _is_root(part)]
        positive = {*logged, *[root for root in roots if root not in squared]}

        def leaf(part: Node) -> int | None:
            whole = part.args[0] if part.op == "index" else part
            is_declared = whole.op == "name" and "positive" in self.lowering.sheet.properties(whole.name)
            # What holds no variable has a logarithm of its own in the equations.
            return POSITIVE if is_declared or part in positive or (part.free and not self._varies(part)) else None

        return test.relation == ">=" or sign(test.args[0], leaf) == POSITIVE

    def _in_basis(self, basis: Basis, recast: _Recast, sides: list[Node]) -> tuple[list[Node], list[Step]] | None:
        left, right = map(basis.coefficients, sides)
        if left is None or right is None:
            return None
        tables = [{key: self._by_symmetry(value) for key, value in table.items()} for table in (left, right)]
        monomials = sorted(left | right, key=basis.order)
        pairs = {key: [table.get(key) or filled("zeros", (left | right)[key]) for table in tables] for key in monomials}
        pairs = {key: pair for key, pair in pairs.items() if self.tidy.terms(build.sub(*pair))}
        if not basis.is_independent(list(pairs), self.labels):
            return None
        verb = "Collect the terms in " if len(basis.functions) > len(self.variables) else "Collect the powers of "
        names = listed([(variable,) for variable in self.variables])
        steps = [
            Step(
                (
                    *recast.caption,
                    verb,
                    *names,
                    ".",
                )
            )
        ]
        for typed, side, table in zip(self.typed, sides, tables):
            collected = plus(basis.term(key, table[key], side.is_scalar) for key in monomials if key in table) or side
            step = Step((), recast.change(typed))
            first = "in closed form" if typed.contains(*LIMITING) else recast.rule
            for line, rule in ((side, first), (collected, "multiply out, and collect the terms")):
                if not is_rearranged(line, step.lines[-1]):
                    step = step._replace(links=(*step.links, Link("=", line, (rule,))))
            steps += [step] * bool(step.links)
        steps.append(Step(("The sides agree for all ", *names, " just when their coefficients do.")))
        is_sought_right = all(unknown not in sides[0].free for unknown in self.programme.unknowns)
        return [build.compare("=", *pair[:: -1 if is_sought_right else 1]) for pair in pairs.values()], steps

    def _by_symmetry(self, coefficient: Node) -> Node:
        def plain(part: Node) -> Node:
            if part.op != "transpose":
                return part
            (inner,) = part.args
            matrix = inner.args[0] if inner.op == "inv" else inner
            return inner if build.compare("=", matrix, build.transpose(matrix)) in self.programme.implied else part

        return self.tidy.visit(transform(coefficient, plain))


def _logarithm(node: Node) -> Node:
    return build.entrywise("log", node)


def _odds(node: Node) -> Node:
    return build.div(node, build.sub(build.ONE, node))


def _undone(node: Node) -> Node:
    """log exp u as u, and log √u as ½ log u, also in a quotient of those."""
    parts = node.args[0].args if node.function == "log" and node.args[0].op == "div" else ()
    if parts and all(part.function in ("exp", "sqrt") for part in parts):
        return build.sub(*[_undone(_logarithm(part)) for part in parts])
    inner = node.args[0].function if node.function == "log" else ""
    if inner == "sqrt":
        return build.div(_logarithm(node.args[0].args[0]), build.TWO)
    return node.args[0].args[0] if inner == "exp" else node


def _in_exponentials(node: Node) -> Node:
    return formula(_EXPONENTIAL[node.function], x=node.args[0]) if node.function in _EXPONENTIAL else node


def _is_root(node: Node) -> bool:
    return node.function == "sqrt" or (node.op == "pow" and not node.args[1].is_integer)
