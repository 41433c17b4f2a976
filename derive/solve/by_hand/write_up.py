"""One attempt at a search: its unknown and where that may lie, and the steps written so far."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from derive.algebra.properties.degree import degree, named
from derive.algebra.properties.sign import constant
from derive.algebra.simplify.terms import atom, filled, write
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.names import scratch
from derive.core.operations import SPREADING
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import fresh_local, substitute, transform, with_parts
from derive.core.tree import Node
from derive.solve.by_hand.plain_conditions import tests_for
from derive.solve.by_hand.provisos import Background, Provisos, Stuck, needs_of
from derive.solve.by_hand.rearranging import Algebra
from derive.solve.by_hand.scalar_equations import Line, Solved
from derive.solve.by_hand.textbook_order import in_order

_SMOOTH = {*SPREADING, "name", "local", "matmul", "transpose", "tr", "only", "index", "matrix", "diag"} - {
    "compare",
    "cases",
}


class Derivation(NamedTuple):
    """Under the conditions, the search has these answers and no other."""

    answers: tuple[Node, ...]
    conditions: tuple[Node, ...]
    steps: tuple[Step, ...]
    # Where these hold and a condition fails, the search has no value. None stands for all the conditions.
    doubts: tuple[Node, ...] | None = None

    @property
    def rows(self) -> Node:
        """The answers as `solutions` lists them, if each is a number or a list of numbers."""
        cells = [answer.args if answer.op == "matrix" else [answer] for answer in self.answers]
        return build.scalar_or_matrix([cell for row in cells for cell in row], len(cells[0]))


class WriteUp:
    def __init__(self, derived: Derived, background: Background, search: Node, bounds: Sequence[Node]) -> None:
        self.derived, self.search = derived, search
        self.unknown = search.args[0]
        self.provisos = Provisos(background, self.unknown)
        self.algebra = Algebra(self.provisos, self.unknown)
        self.steps: list[Step] = []
        # What the unknown must satisfy.
        self.domain: list[Node] = []
        # The places of the steps that hold only at answers, and at which, if not at all of them.
        self._equations: dict[int, Sequence[Node]] = {}
        if any(test.relation == "=" for test in bounds) or (bounds and not self.unknown.is_scalar):
            raise Stuck
        # An optimum is first found without the bounds that it may lie on.
        self.closed = [test for test in bounds if test is not strict(test) and search.op in ("argmin", "argmax")]
        self.is_on_an_edge = False
        self._bounds = [test for test in bounds if test not in self.closed]
        for test in self._bounds:
            self._confine(test)

    def _confine(self, test: Node) -> None:
        self.domain.append(test)
        self.provisos.know(test)

    def admit(self, *formulas: Node) -> None:
        """Takes it that the formulas have values. Raises Stuck unless they are smooth in the unknown."""
        for formula in formulas:
            self._check_smooth(formula)
        for test in needs_of(*formulas):
            if not self.provisos.varies(test):
                # A formula may have a value only because of a condition, which must not then seem needless.
                (self.provisos.infer if self.provisos.asked else self.provisos.know)(test)
            # Where a root's argument touches zero there may be a corner.
            elif not self.provisos.holds(strict(test)):
                self._confine(test)

    def _check_smooth(self, node: Node) -> None:
        if not self.provisos.varies(node):
            return
        args = node.args
        if node.op == "pow" and args[0].op == "norm" and args[1] is build.TWO:
            args = args[0].args
        elif node.op == "fold":
            if node.kind in ("max", "min") or any(map(self.provisos.varies, args[1::2])):
                raise Stuck
        elif node.op == "map":
            if FUNCTIONS[node.function].smoothness is not Smoothness.ANALYTIC or FUNCTIONS[node.function].regular:
                raise Stuck
        elif (node.op not in _SMOOTH and node.kind not in ("sum", "prod")) or (
            node.op == "index" and any(map(self.provisos.varies, args[1:]))
        ):
            raise Stuck
        for arg in args:
            self._check_smooth(arg)

    def loose_powers(self, formula: Node) -> list[Node]:
        """The bases, not known to be positive, of powers in the unknown whose exponents are not numbers."""
        powers = [part for part in formula.walk() if part.op == "pow" and constant(part.args[1]) is None]
        return [part.args[0] for part in powers if self.provisos.varies(part) and self.provisos.side(part.args[0]) != 1]

    def restrict(self, test: Node) -> None:
        """Keeps the search to where the test holds, which becomes a condition of the answer."""
        if not self.provisos.holds(test):
            for plain in tests_for(self.algebra, test):
                self.provisos.require(plain)
                self.domain += [plain] * self.provisos.varies(plain)

    def is_on_an_interval(self) -> bool:
        """Whether the domain is made of bounds on the unknown, once the tests that those imply are dropped."""
        bounds = [test for test in self.domain if self._is_bound(test)]
        bounded = self.provisos.knowing([*self._on_constants(), *bounds])
        self.domain = [test for test in self.domain if test in bounds or not bounded.holds(strict(test))]
        return self.domain == bounds

    def _is_bound(self, test: Node) -> bool:
        if test.op == "fold":
            return self._is_bound(test.args[2])
        return test.relation != "!=" and degree(build.sub(*test.args), named(self.unknown.name)) <= 1

    def _on_constants(self) -> list[Node]:
        return [known for known in self.provisos.known if not self.provisos.varies(known)]

    def derivative(self, op: str, node: Node, by: Node | None = None) -> Node:
        """By the unknown or an entry of it. Every other name is held, though its definition may mention the unknown."""
        by = by or self.unknown
        local = fresh_local(scratch(self.unknown.name), node, shape=by.shape)
        found = self.derived.lower(build.make(op, Algebra(self.provisos, by).at(node, local), local))
        found = transform(substitute(found, {local: by}), self._settled)
        found = self.algebra.tidy.visit(found if node.contains("reduce") else transform(found, self._as_product))
        return self._with_sums_alike(found)

    def _with_sums_alike(self, node: Node) -> Node:
        """Beside Σ(xᵢ − μ), writes Σ(μ − xᵢ) as its negative, so that the two are collected."""
        sums = [part for part in node.walk() if (part.op, part.kind) == ("fold", "sum") and part.args[2].op == "sub"]
        turned = {part: build.with_argument(part, 2, build.sub(*part.args[2].args[::-1])) for part in sums}
        pairs = {
            part: build.neg(other)
            for part, other in turned.items()
            if other in sums and not self.provisos.varies(other.args[2].args[0])
        }
        return self.algebra.tidy.visit(with_parts(node, pairs)) if pairs else node

    def _settled(self, node: Node) -> Node:
        """The power rule asks whether an exponent is 0, which may be known."""
        return build.ONE if node.relation == "!=" and node.is_scalar and self.provisos.holds(node) else node

    def _as_product(self, node: Node) -> Node:
        """Σ(u ⊙ v) as uᵀv."""
        if node.op != "reduce" or node.kind != "sum" or not node.args[0].shape.is_column:
            return node
        parts = []
        for term in self.algebra.tidy.terms(node.args[0]):
            scalars, arrays = term.split_scalars()
            vectors = [base for base, power in arrays.factors for _ in range(power)]
            if len(vectors) != 2 or any(power < 0 for _, power in arrays.factors):
                return node
            u, v = sorted(vectors, key=self.algebra.tidy.weight)
            parts.append(scalars.times(atom(build.times(build.transpose(u), v))))
        return write(parts)

    def say(self, *words: str | Node) -> None:
        self.steps.append(Step(words))

    def show(self, caption: Phrase, start: Node, *links: Link) -> None:
        """Adds a chain that holds for every value of the unknown."""
        lines = [start, *[link.node for link in links]]
        kept = [link for place, link in enumerate(links, 1) if link.node not in lines[:place] or link.relation != "="]
        if kept:
            self.steps.append(Step(caption, start, tuple(kept)))

    def equations(self, caption: Phrase, lines: Sequence[Line]) -> None:
        """Adds equations that hold at the answer."""
        steps = [Step((), line.left, (Link("=", line.right, line.rule),)) for line in lines]
        self._equations[len(self.steps)] = ()
        self.steps.append(Step(caption, substeps=tuple(steps)))

    def hold_only_at(self, start: int, answers: Sequence[Node]) -> None:
        """Marks the equations from this step on as belonging to one case."""
        self._equations |= {place: own or answers for place, own in self._equations.items() if place >= start}

    def allowed(self, solved: Solved, unknown: Node) -> list[Node]:
        """The roots that the domain does not rule out, with a sentence on them if there were several."""
        algebra = Algebra(self.provisos, unknown)
        kept = [root for root in solved.roots if not any(self.provisos.fails(algebra.at(t, root)) for t in self.domain)]
        if len(solved.roots) > 1:
            roots = listed([(build.compare("=", unknown, root),) for root in solved.roots], last=" or ")
            self.say("So", *((", ", *solved.rule, ",") if solved.rule else ()), " ", *roots, ".")
        if kept and (dropped := [(root,) for root in solved.roots if root not in kept]):
            self.say("We need ", *in_words(self.plain_domain()), ", which rules out ", *listed(dropped), ".")
        if not kept:
            raise Stuck
        return kept

    def plain_domain(self) -> list[Node]:
        """The domain's tests, each made plain without the help of the others."""
        alone = self.provisos.knowing(self._on_constants())
        plain = [tests_for(Algebra(alone, self.unknown), test) for test in self.domain if test not in self._bounds]
        tests = [*self._bounds, *[test for tests in plain for test in tests]]
        return list(dict.fromkeys(filter(self.provisos.varies, tests)))

    def place(self, answer: Node, *zero: Node) -> None:
        """Asks that the answer lie in the domain, and checks by substituting that it makes each formula zero."""
        for test in self.domain:
            if not self.provisos.holds(there := self.algebra.at(test, answer)):
                for plain in tests_for(self.algebra, there):
                    self.provisos.necessary += [plain] * (plain not in self.provisos.asked)
                    self.provisos.require(plain)
        if not all(self._is_zero_at(answer, formula) for formula in zero):
            raise Stuck

    def _is_zero_at(self, answer: Node, formula: Node) -> bool:
        def vanishes(part: Node) -> bool:
            there = self.algebra.tidy.visit(self.algebra.at(part, answer))
            return self.provisos.same(there, filled("zeros", there))

        if vanishes(formula):
            return True
        # A root in a denominator can hide a zero from the normal form.
        factors = self.algebra.factorised(formula).factors if formula.is_scalar else ()
        return any(vanishes(base) for base, power in factors if power > 0)

    def finished(self, answers: Sequence[Node]) -> Derivation:
        weights = {part.args[0] for answer in answers for part in answer.walk() if part.op == "diag"}

        def weighted(node: Node) -> Node:
            """Beside diag(r), r ⊙ t is diag(r)t."""
            for r, t in (node.args, node.args[::-1]) if node.op == "mul" else ():
                if r in weights and r.shape.is_column and t.shape == r.shape and not r.is_scalar and t.op != "pow":
                    return build.times(build.make("diag", r), t)
            return node

        def for_print(node: Node) -> Node:
            return in_order(self.derived.sheet, transform(node, weighted))

        supposed = {
            place: (build.make("logic", *[build.compare("=", self.unknown, x) for x in own or answers], kind="or"),)
            for place, own in self._equations.items()
        }
        steps = tuple(rewritten(step, for_print, supposed.get(place, ())) for place, step in enumerate(self.steps))
        conditions = self.provisos.conditions()
        if any(map(self.provisos.varies, conditions)):
            conditions = (*self.plain_domain(), *[test for test in conditions if not self.provisos.varies(test)])
        return Derivation(tuple(map(for_print, answers)), tuple(map(for_print, conditions)), steps, self._doubts())

    def _doubts(self) -> tuple[Node, ...] | None:
        """Inside an open domain an optimum is a root, so only a vanishing coefficient could hide another."""
        is_open = self.search.op == "solve" or not (
            self.is_on_an_edge or self.closed or any(t is not strict(t) for t in self.domain)
        )
        asked = self.provisos.asked
        if not is_open or any(map(self.provisos.varies, asked)):
            return None
        return tuple(_weakened(test) for test in asked if test not in self.provisos.necessary)


def _weakened(test: Node) -> Node:
    """That what must be positive is not zero, or that what must be definite is invertible."""
    if test.op != "compare" or test.relation not in "<>":
        return test
    if test.args[0].op == "eigenvalues":
        return build.compare("!=", build.make("det", *test.args[0].args), build.ZERO)
    return build.compare("!=", *test.args) if test.is_scalar else test


def strict(test: Node) -> Node:
    if test.op == "fold":
        return build.with_argument(test, 2, strict(test.args[2]))
    return build.compare(test.relation[0], *test.args) if test.relation in ("<=", ">=") else test


def in_words(tests: Sequence[Node]) -> Phrase:
    """Conditions as a phrase: 0 < p < 1 and A is invertible."""
    strict = [set(test.args) for test in tests if test.relation in ("<", ">")]
    return listed(list(_phrases([test for test in tests if test.relation != "!=" or set(test.args) not in strict])))


def _phrases(tests: list[Node]) -> Iterator[Phrase]:
    while tests:
        test = tests.pop(0)
        if test.op == "fold":
            yield (*in_words([test.args[2]]), " for every ", test.args[0])
        elif test.args[0].op in ("det", "eigenvalues") and test.args[1] is build.ZERO and test.relation in (">", "!="):
            is_plain = test.args[0].op == "det" and test.relation == ">"
            said = " is invertible" if test.args[0].op == "det" else " is positive definite"
            yield (test,) if is_plain else (test.args[0].args[0], said)
        elif test.args[0].op == "norm" and test.args[1] is build.ZERO and test.relation in (">", "!="):
            yield (build.compare("!=", test.args[0].args[0], filled("zeros", test.args[0].args[0])),)
        elif other := next((other for other in tests if _between(test, other) or _between(other, test)), None):
            tests.remove(other)
            yield _between(test, other) or _between(other, test)
        else:
            yield (test,) if test.is_scalar else (test, " in every entry")


def _between(lower: Node, upper: Node) -> Phrase:
    """a < x < b, if the two tests are x > a and x < b."""
    if lower.relation != ">" or upper.relation not in ("<", ">"):
        return ()
    middle, high = upper.args[:: 1 if upper.relation == "<" else -1]
    return (build.compare("<", *lower.args[::-1]), " < ", high) if middle is lower.args[0] else ()


def rewritten(step: Step, rule: Callable[[Node], Node], supposes: tuple[Node, ...] | None = None) -> Step:
    """The step with the rule applied to each formula. Its equations hold where `supposes` does, or as before."""

    def words(phrase: Phrase) -> Phrase:
        return tuple(part if isinstance(part, str) else rule(part) for part in phrase)

    return Step(
        words(step.caption),
        step.start and rule(step.start),
        tuple(Link(link.relation, rule(link.node), words(link.rule)) for link in step.links),
        tuple(rewritten(substep, rule, supposes) for substep in step.substeps),
        supposes=tuple(map(rule, step.supposes)) if supposes is None else supposes if step.start else (),
    )
