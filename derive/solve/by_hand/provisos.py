"""What a derivation knows about signs, and the conditions that it has had to ask for. The normal form is the judge."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from derive.algebra.normal import inverses, signs
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions
from derive.algebra.properties.conditions import Requirement
from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import ANY, NEGATIVE, NIL, POSITIVE
from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.rational_functions import TooBig
from derive.core import build
from derive.core.errors import SheetError
from derive.core.names import scratch
from derive.core.sheet import Sheet
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import Node, Shape

_STEPS = 30_000
NO_UNKNOWN = build.local(scratch("none"))


class Stuck(Exception):
    """No listed rule takes the derivation further."""


FAILURES = (Stuck, TooBig, GiveUp, SheetError, ZeroDivisionError)


class Background(NamedTuple):
    sheet: Sheet
    # A formula with the sheet's definitions put in. Givens stay names.
    opened: Callable[[Node], Node]
    # Whether the givens make a test true; None if it has symbols.
    truth: Callable[[Node], bool | None]
    # The exact value of arithmetic on numbers, if it has a short form.
    exact: Callable[[Node], Node | None]
    # The names of formulas that depend neither on the unknown nor on a search.
    names: Callable[[], list[Node]]
    assumptions: list[Node]

    def new_letter(self, choices: str, shape: Shape = build.SCALAR, beside: Node = build.ZERO) -> Node:
        """A local named by the first choice that neither the sheet nor the formula `beside` it uses."""
        taken = {*self.sheet.symbols, *self.sheet.definitions, *[part.name for part in beside.walk()]}
        return build.local(next((name for name in choices if name not in taken), fresh_name(choices[0], taken)), shape)


class Provisos:
    """A test is a comparison, or a product of one over a loop. One on the unknown says where it is sought."""

    def __init__(self, background: Background, unknown: Node = NO_UNKNOWN, known: Iterable[Node] = ()) -> None:
        self.background, self.unknown = background, unknown
        self.known: list[Node] = []
        self.asked: list[Node] = []
        # Those of them without which there is no answer at all.
        self.necessary: list[Node] = []
        # What follows from the tests that were asked for, and so can't stand in for any of them.
        self.inferred: list[Node] = []
        # That the unknown has somewhere to lie is not known, so what is said of it must not bear on the constants.
        self._readers: dict[bool, Translator] = {}
        for test in known:
            self.know(test)

    def knowing(self, tests: Iterable[Node]) -> Provisos:
        """The same setting, with only these tests known."""
        return Provisos(self.background, self.unknown, tests)

    @property
    def assumed_equations(self) -> list[Node]:
        tests = (test for known in self.background.assumptions for test in conditions.conjuncts(known))
        return [test for test in tests if test.relation == "=" and test.args[1] is not build.transpose(test.args[0])]

    def varies(self, node: Node) -> bool:
        return any(free.key == self.unknown.key for free in node.free)

    def reader(self, node: Node) -> Translator:
        is_varying = self.varies(node)
        if is_varying not in self._readers:
            sheet, opened = self.background[:2]
            reader = self._readers[is_varying] = Translator(sheet, Normaliser(steps=_STEPS))
            with suppress(GiveUp):
                known = self.background.assumptions
                assumed = [test for condition in known for test in conditions.conjuncts(opened(condition))]
                # The normal form knows a length only by its square.
                lengths = [test.args for test in assumed if test.relation == "=" and test.args[0].op == "norm"]
                squares = [build.compare("=", *[build.power(side, build.TWO) for side in sides]) for sides in lengths]
                conditions.establish(reader, [], [*squares, *assumed])
            for test in (*self.known, *self.inferred):
                self._take(is_varying, test)
        return self._readers[is_varying]

    def know(self, test: Node) -> None:
        self.known.append(test)
        for is_varying in self._readers:
            self._take(is_varying, test)

    def infer(self, test: Node) -> None:
        self.inferred.append(test)
        for is_varying in self._readers:
            self._take(is_varying, test)

    def _take(self, is_varying: bool, test: Node) -> None:
        if is_varying or not self.varies(test):
            # A test that can't be read is only left unused.
            with suppress(GiveUp):
                conditions.take(self._readers[is_varying], [_requirement(self.background.opened(test))])

    def sign(self, node: Node) -> int:
        """The signs that a scalar can have."""
        reader = self.reader(node)

        def leaf(part: Node) -> int | None:
            if part.is_scalar and (part.free or part.op == "map") and part.free.keys() <= opened.free.keys():
                with suppress(GiveUp):
                    found = signs.sign(reader.ctx, reader.scalar(part))
                    if found in (POSITIVE, NEGATIVE):
                        return found
                    if self._adds_up_to_positive(part) or self._is_positive_at_least(part):
                        return POSITIVE
                    return self._in_numbers(part) or found & sign(part, lambda p: None if p is part else leaf(p))
            return conditions.form_sign(reader, part) if part.is_variable else None

        opened = self.background.opened(node)
        return sign(opened, leaf) or ANY

    def _adds_up_to_positive(self, node: Node) -> bool:
        """Whether it is a sum of positive entries, or of all the entries of a definite matrix."""
        # A sum of squared residuals is costly to try, and can always be zero.
        if node.op == "fold" and node.kind == "sum" and node.args[3] is build.ALWAYS and node.args[2].op != "pow":
            is_full = node.args[1].op == "span" and not node.args[1].kind and self.side(build.rows(node.args[1])) > 0
            return is_full and self.holds(
                build.fold("prod", node.args[0], node.args[1], build.compare(">", node.args[2], build.ZERO))
            )
        if (node.op, node.kind) != ("reduce", "sum") or node.args[0].shape.unknown:
            return False
        (array,) = node.args
        is_filled = all(self.side(size) > 0 for size in (build.rows(array), build.cols(array)))
        return is_filled and (
            self.definiteness(array) == "definite" or self.holds(build.compare(">", array, build.ZERO))
        )

    def _is_positive_at_least(self, node: Node) -> bool:
        """Whether a sum of symbols is positive at the least values that are assumed of them: a + b − 2, if a, b > 1."""
        if node.op not in ("add", "sub") or not self.background.assumptions:
            return False
        tests = [test for known in self.background.assumptions for test in conditions.conjuncts(known)]
        bounds = [
            (test.args[:: 1 if ">" in test.relation else -1], "=" in test.relation)
            for test in tests
            if test.relation not in ("", "=", "!=")
        ]
        shifted = {
            x: build.add(low, build.local(scratch("closed" if is_closed else "open", x.name)))
            for (x, low), is_closed in bounds
            if x.op == "name" and x.is_scalar and low.op == "number" and low.value > 0 and x in node.free
        }
        margins = {
            value.args[1]: POSITIVE | NIL * value.args[1].name.startswith("closed") for value in shifted.values()
        }
        reader, terms = self.reader(node), Simplifier(self.background.sheet).visit(substitute(node, shifted))

        def known(part: Node) -> int | None:
            return margins.get(part) or conditions.form_sign(reader, part) if part.is_variable else None

        return bool(shifted) and sign(terms, known) == POSITIVE

    def definiteness(self, matrix: Node) -> str:
        """'definite', 'semidefinite' or '', as far as the normal form shows that the matrix is positive so."""
        with suppress(GiveUp):
            if matrix.shape.rows == matrix.shape.cols:
                read = self.reader(matrix).matrix(self.background.opened(matrix))
                if inverses.is_definite(read):
                    return "definite"
                if read.is_symmetric() and inverses.is_semidefinite(read):
                    return "semidefinite"
        return ""

    def side(self, node: Node) -> int:
        """1 if the scalar is certainly positive, -1 if it is certainly negative, else 0."""
        return {POSITIVE: 1, NEGATIVE: -1}.get(self._in_numbers(node) or self.sign(node), 0)

    def _in_numbers(self, node: Node) -> int:
        """The strict sign that the givens lead to, or 0."""
        for relation, found in () if self.varies(node) else ((">", POSITIVE), ("<", NEGATIVE)):
            if self.background.truth(build.compare(relation, node, build.ZERO)):
                return found
        return 0

    def same(self, a: Node, b: Node) -> bool:
        """Whether the two are shown to be equal wherever both have a value."""
        gap = build.sub(a, b)
        with suppress(GiveUp):
            return a is b or self.reader(gap).matrix(self.background.opened(gap)).is_zero()
        return False

    def holds(self, test: Node) -> bool:
        if test in self.known or test in self.inferred:
            return True
        if test.op == "compare" and test.is_scalar and test.args[0].op != "det":
            gap = test.args[0] if test.args[1] is build.ZERO else build.sub(*test.args)
            return not self.sign(gap) & ~signs.OF_RELATION[test.relation]
        with suppress(GiveUp):
            return conditions.is_evident(self.reader(test), _requirement(self.background.opened(test)))
        return False

    def fails(self, test: Node) -> bool:
        if not self.varies(test) and self.background.truth(test) is False:
            return True
        is_plain = test.op == "compare" and test.is_scalar
        return is_plain and not self.sign(build.sub(*test.args)) & signs.OF_RELATION[test.relation]

    def require(self, test: Node) -> None:
        """Makes the test a condition of the answer, unless it is known. Raises Stuck if it can't hold."""
        if self.holds(test):
            return
        if self.fails(test):
            raise Stuck
        if self.varies(test) or not self.background.truth(test):
            self.asked.append(test)
        self.know(test)

    def conditions(self) -> tuple[Node, ...]:
        """Those asked for, without any that the others imply."""
        kept = list(dict.fromkeys(self.asked))
        silent = [test for test in self.known if test not in kept]
        for test in sorted(kept, key=lambda test: test.relation != "!=") if len(kept) > 1 else ():
            others = [other for other in kept if other is not test]
            if self.knowing([*silent, *others]).holds(test):
                kept = others
        return tuple(kept)


def needs_of(*nodes: Node) -> list[Node]:
    """The tests that must hold for the nodes to have values, but for those on indices."""
    needs = conditions.requirements(nodes)
    picks = {pick for node in nodes for part in node.walk() if part.op == "index" for pick in part.args[1:]}
    return [need.over_loops() for need in needs if need.test.args[0] not in picks or _is_sign(need)]


def _is_sign(need: Requirement) -> bool:
    return need.test.args[1] is build.ZERO


def _requirement(test: Node) -> Requirement:
    loops = []
    while test.op == "fold":
        loops.append(build.fold("sum", test.args[0], test.args[1], build.ONE, test.args[3]))
        test = test.args[2]
    # What a branch needs is a choice between tests, which the normal form can't hold as one fact.
    if test.op != "compare":
        raise GiveUp
    return Requirement(test, tuple(loops))
