"""Replaces the integrals, infinite sums and limits of a formula by their closed forms, innermost first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from contextlib import suppress
from functools import cached_property, reduce
from math import factorial
from typing import TYPE_CHECKING, Any, NamedTuple

import sympy

from derive.algebra.properties.conditions import conjuncts
from derive.algebra.properties.degree import degree
from derive.algebra.properties.existence import is_symmetric, is_whole
from derive.algebra.sign_sets import NEGATIVE, POSITIVE
from derive.algebra.simplify.as_written import regrouped
from derive.algebra.simplify.terms import write
from derive.calculus.integrals.circumstances import FAILURES, Circumstances, Diverges, Fork, Stuck, compared
from derive.calculus.integrals.limits_taken import limit
from derive.calculus.integrals.of_derivatives import by_fundamental_theorem, by_lhopital
from derive.calculus.integrals.over_entries import Separable, as_powers, neumann
from derive.calculus.integrals.over_vectors import OverVector, shortest
from derive.calculus.integrals.scalar_letters import ARITHMETIC, Letters
from derive.calculus.integrals.splitting import by_linearity, first_kink, in_pieces, on_one_side, stretch
from derive.calculus.integrals.steady_states import settle_powers
from derive.calculus.integrals.summing import series
from derive.calculus.integrals.textbook_form import neat
from derive.calculus.integrals.written_lines import Working
from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies, Meaning, parts_reached, rebound_names
from derive.core.errors import Undefined
from derive.core.operations import ALL_SEARCHES, LIMITING
from derive.core.steps import Step
from derive.core.substitute import substitute, unfold
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

_MOST_FORKS = 3
_MOST_NODES = 400
_NOUNS = {"integral": "the integral diverges", "series": "the sum diverges", "limit": "the limit does not exist"}
_DECLARED: dict[str, Callable[[Node], Node]] = {
    "positive": lambda x: build.compare(">", x, build.ZERO),
    "nonnegative": lambda x: build.compare(">=", x, build.ZERO),
    "integer": is_whole,
    "symmetric": is_symmetric,
    "positive definite": lambda x: build.definiteness(x, True),
    "positive semidefinite": lambda x: build.definiteness(x, False),
    "invertible": lambda x: build.compare("!=", build.make("det", x), build.ZERO),
    "full row rank": lambda x: build.compare("=", build.make("rank", x), build.rows(x)),
    "full column rank": lambda x: build.compare("=", build.make("rank", x), build.cols(x)),
    "diagonal": lambda x: build.compare("=", x, build.make("diag", build.make("diagonal", x))),
    "orthogonal": lambda x: build.compare("=", build.times(build.transpose(x), x), build.make("eye", build.rows(x))),
}


class Closed(NamedTuple):
    """A formula that is right wherever the sheet's declarations and assumptions hold, and its conditions do."""

    formula: Node
    # Each condition, and whether what was closed has no value without it.
    conditions: dict[Node, bool]
    steps: tuple[Step, ...]

    @property
    def is_finished(self) -> bool:
        return not self.formula.contains(*LIMITING)


class Integrals:
    """`meaning` gives what each name stands for, with its derivatives taken."""

    def __init__(self, lowering: Lowering, meaning: Meaning) -> None:
        self.lowering, self.sheet, self.meaning = lowering, lowering.sheet, meaning
        self._reads = Dependencies(meaning)
        self._taken: dict[tuple, tuple[Step, dict[Node, bool]]] = {}
        # For the sheet's evaluators: the closed forms that they have compared with quadrature, and their slow jobs.
        self.compared: set[Node] = set()
        self.jobs: defaultdict[tuple[str, bool], set[Hashable]] = defaultdict(set)

    @cached_property
    def without_givens(self) -> Integrals:
        """For closed forms that hold whatever the givens are."""
        return Integrals(self.lowering, lambda name: own if (own := self.meaning(name)) and own.free else None)

    @cached_method
    def opened(self, node: Node) -> Node:
        """The node with the definitions put in that a binder changes, and those that are arithmetic on scalars."""
        changed = {name for part in parts_reached(node, self.meaning) for name in rebound_names(part)}

        def meaning(name: str) -> Node | None:
            formula = self.meaning(name)
            if formula is None or not changed.isdisjoint(self._reads.of(formula)):
                return formula
            if any(part.op in LIMITING for part in parts_reached(formula, self.meaning)):
                own = self.closed(self.opened(formula))
                return self.neat(own.formula) if own.is_finished and not own.conditions else formula
            is_plain = formula.free and all(part.is_scalar and not rebound_names(part) for part in formula.walk())
            return formula if is_plain else None

        return unfold(node, meaning)

    @cached_method
    def closed(self, node: Node) -> Closed:
        """Of a node that has been opened or unfolded. What no rule closes stays. Raises Undefined if one diverges."""
        around, steps = Circumstances(self.sheet, self.meaning), list[Step]()
        formula = self._visit(node, around, steps)
        return Closed(formula, around.asked, tuple(dict.fromkeys(steps)))

    def background(self, node: Node, changed: Container[str]) -> list[Node]:
        """What the sheet says of the names that get other values here. A closed form may rest on it."""
        names = [name for name in self._reads.of(node) if name in changed]
        tests = [
            known.node for known in self.sheet.assumptions if any(name in self._reads.of(known.node) for name in names)
        ]
        for name in names:
            own = self.sheet.node(name)
            tests += [_DECLARED[word](own) for word in sorted(self.sheet.properties(name)) if word in _DECLARED]
        return tests

    def shortest(self, node: Node) -> Node:
        return shortest(self.lowering, Circumstances(self.sheet, self.meaning), node)

    @cached_method
    def neat(self, node: Node) -> Node:
        """A formula in closed forms, as a textbook would give it."""
        if node.op == "matrix":
            return build.rebuild(node, [self.neat(entry) for entry in node.args])
        around = Circumstances(self.sheet, self.meaning)
        forms = [node]
        if node.is_scalar and sum(1 for _ in node.walk()) < _MOST_NODES:
            with suppress(*FAILURES):
                letters = Letters(around)
                forms.insert(0, letters.visit(neat(letters.read(node))))
        return node if around.asked else forms[0]

    def _visit(self, node: Node, around: Circumstances, steps: list[Step]) -> Node:
        if not node.contains(*LIMITING):
            return node
        if node.op not in LIMITING:
            inner = self._inside(node, around)
            parts = zip(node.args, node.scopes())
            return build.rebuild(node, [self._visit(arg, inner if bound else around, steps) for arg, bound in parts])
        if around.bound and around.is_outside(node):
            around = Circumstances(
                self.sheet, self.meaning, {}, tuple(filter(around.is_outside, around.known)), around.asked
            )
        key = (node, tuple(around.bound.items()), around.known, tuple(around.asked))
        if key not in self._taken:
            self._taken[key] = self._step(node, around), dict(around.asked)
        step, asked = self._taken[key]
        around.asked.update(asked)
        steps += [step] if step.links else []
        return step.lines[-1]

    def _inside(self, node: Node, around: Circumstances) -> Circumstances:
        """What is known in the body of a binder."""
        variables = [arg for arg, bound in zip(node.args, node.scopes()) if bound is None]
        if node.op in ALL_SEARCHES:
            own = frozenset(node.domain.split())
            return around.within({v: own | self.sheet.properties(v.name) if v.op == "name" else own for v in variables})
        is_range = node.op == "fold" and node.args[1].op == "span"
        if node.op == "limit" and not node.args[2].contains("inf") and variables[0] not in node.args[2].free:
            return around.within({variables[0]: frozenset(node.domain.split())}, build.compare("!=", *node.args[::2]))
        if node.op not in ("integral", "series") and not is_range:
            return around.within(dict.fromkeys(variables, frozenset(node.domain.split()))) if variables else around
        (x,), (low, high) = variables, node.args[1].args if is_range else node.args[2:]
        counts, is_finite = node.op != "integral", not low.contains("inf") and not high.contains("inf")
        is_ordered = counts or (
            not around.sign(build.sub(high, low)) & NEGATIVE
            if is_finite
            else low.op != "inf" and high is not build.neg(build.INF)
        )
        ends = [(low, ">"), (high, "<")] if is_ordered and x not in (*low.free, *high.free) else []
        tests = [build.compare(sign + "=" * counts, x, end) for end, sign in ends if not end.contains("inf")]
        return around.within({x: frozenset(["integer"] * counts)}, *tests)

    def _step(self, node: Node, around: Circumstances) -> Step:
        asked = dict(around.asked)
        try:
            return self._by_cases(node, around, 0)
        except Diverges as error:
            # A test that the variable drops out of counts as a constant factor, which may well be 0.
            x, body = node.args[:2]
            tests = [part for part in body.walk() if part.op == "compare"]
            is_unsure = any(x not in test.free or any(first_kink(side, x) for side in test.args) for test in tests)
            if not around.bound and not is_unsure:
                raise Undefined(f"{_NOUNS[node.op]}: {error}", node=node) from None
        except Undefined:
            raise
        except FAILURES:
            pass
        _restore(around, asked)
        return Step((), node)

    def _by_cases(self, node: Node, around: Circumstances, depth: int) -> Step:
        asked = dict(around.asked)
        try:
            return self._worked(node, around)
        except Fork as fork:
            gap, is_continuous = fork.gap, fork.is_continuous
        _restore(around, asked)
        if depth == _MOST_FORKS or not gap.free:
            raise Stuck
        cases, possible = (
            {},
            [relation for relation, sign in ((">", POSITIVE), ("<", NEGATIVE)) if around.sign(gap) & sign],
        )
        for test in (compared(gap, relation) for relation in possible):
            with suppress(Diverges):
                cases[test] = self._by_cases(node, around.within({}, test), depth + 1)
        if len(cases) < 2:
            if not cases:
                raise Stuck
            ((test, step),) = cases.items()
            around.ask(test, is_needed=node.op != "limit" and len(possible) == 2)
            return step
        around.asked.update(dict.fromkeys(around.asked.keys() - asked.keys(), False))
        if not is_continuous:
            around.ask(compared(gap, "!="), is_needed=False)
        work = Working(
            substeps=[_supposing(step, test)._replace(caption=("If ", test)) for test, step in cases.items()]
        )
        work.then(_joined(around, gap, *[step.lines[-1] for step in cases.values()]), "both cases")
        return work.step(node)

    def _worked(self, typed: Node, around: Circumstances) -> Step:
        work, variable = Working(), typed.args[0]
        # The sheet's own name of that spelling has nothing to do with the variable.
        x = build.local(variable.name, variable.shape)
        if x is not variable and x in typed.free:
            raise Stuck
        start = build.rebuild(typed, [x, substitute(typed.args[1], {variable: x}), *typed.args[2:]])
        ends = [self._visit(end, around, work.substeps) for end in start.args[2:]]
        node = build.rebuild(start, [*start.args[:2], *ends])
        node = build.with_argument(node, 1, self._visit(node.args[1], self._inside(node, around), work.substeps))
        if node is not start:
            work.then(node, "from above")

        def close(formula: Node) -> Node:
            return self._visit(formula, around, work.substeps)

        body = node.args[1]
        is_partial = (
            body.kind == "sum" and body.op == "fold" and body.args[1].op == "span" and body.args[1].args[1] is x
        )
        if is_partial and node.args[2:] == (build.INF,) and body.args[3] is build.ALWAYS:
            index, first, term = body.args[0], body.args[1].args[0], body.args[2]
            if x not in (*first.free, *term.free):
                work.then(whole := build.make("series", index, term, first, build.INF), "the limit of its partial sums")
                work.then(close(whole), "from above")
        elif body.op == "matrix":
            work.then(
                entries := build.rebuild(node.args[1], [build.with_argument(node, 1, e) for e in node.args[1].args]),
                "entry by entry",
            )
            work.then(close(entries))
        elif node.op == "limit" and (powers := [p for p in body.walk() if p.op == "matpow" and p.args[1] is x]):
            settle_powers(work, Letters(around), node, powers[0])
        elif node.op == "series" and not node.is_scalar:
            work.then(neumann(self.lowering.tidy, around, node), "the geometric series of a matrix")
        elif not x.is_scalar:
            over = OverVector(self.lowering, around, node, work)
            try:
                value = over.value()
            except Stuck:
                value = Separable(self.lowering, around, node).value(work, close, self.neat)
            work.then(self.neat(over.simplified(value)), "simplify")
            work.substeps = [step.with_lines(regrouped) for step in work.substeps]
            work.links = [link._replace(node=regrouped(link.node)) for link in work.links]
        elif node.op == "integral" and node.is_scalar and (line := by_fundamental_theorem(self.lowering, around, node)):
            work.links.append(line)
        elif node.op == "limit" and (lines := by_lhopital(self.lowering, around, node)):
            allowed = [[], [build.compare(">", x, node.args[2])]]
            if "integer" in node.domain or self._domain(node, variable, around) not in allowed:
                raise Stuck
            work.links += lines
        elif not node.is_scalar:
            terms = self.lowering.tidy.terms(body)
            pairs = [term.split(base for base, _ in term.factors if x in base.free) for term in terms]
            if not terms or not all(base.is_scalar for varying, _ in pairs for base, _ in varying.factors):
                raise Stuck
            spread = reduce(
                build.add,
                [build.mul(build.with_argument(node, 1, write([own])), write([rest], body)) for own, rest in pairs],
            )
            work.then(spread, "linearity")
            work.then(self.lowering.tidy.visit(close(spread)), "from above")
        else:
            letters = Letters(around)
            value = neat(self._scalar(work, letters, self._in_powers(work, node), variable, close))
            if value.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
                raise Stuck
            work.then(letters.visit(value), "simplify")
        return work.step(start)._replace(start=typed)

    def _scalar(
        self, work: Working, letters: Letters, node: Node, variable: Node, close: Callable[[Node], Node]
    ) -> Any:
        x, body = node.args[:2]
        if node.op == "integral":
            return in_pieces(work, letters, node, close)
        if node.op == "limit":
            return limit(work, letters, node, self._domain(node, variable, letters.circumstances))
        low, high = map(letters.read, node.args[2:])
        on = stretch(letters, x, low, high, "series")
        plain, kink = on_one_side(on._replace(low=on.low - sympy.S.Half), body)
        if kink is not None:
            raise Stuck
        if not (f := letters.read(plain, on.x)).has(*letters.opaque):
            with work.attempt(on):
                return series(work, on, f)
        return by_linearity(work, on, f, close)

    def _domain(self, node: Node, variable: Node, around: Circumstances) -> list[Node]:
        """The inequalities within which the variable of a limit moves."""
        x = node.args[0]
        tests = [build.compare(">", x, build.ZERO)] if "positive" in node.domain or "nonnegative" in node.domain else []
        for assumed in self.sheet.assumptions if variable not in around.bound else ():
            for test in conjuncts(around.within({variable: frozenset()}).opened(assumed.node)):
                if variable in test.free and test.relation != "!=":
                    if test.op != "compare" or test.relation == "=" or not test.is_scalar:
                        raise Stuck
                    tests.append(substitute(test, {variable: x}))
        return tests

    def _in_powers(self, work: Working, node: Node) -> Node:
        """The node with each quadratic in the variable that is written with arrays, such as ‖y − μ‖², in its powers."""
        x, tidy = node.args[0], self.lowering.tidy

        def visit(part: Node) -> Node:
            if x not in part.free or part is x:
                return part
            if part.kind == "prod" and (joined := as_powers(tidy, part, x)):
                return visit(joined)
            is_plain = part.op in (*ARITHMETIC, "map") and all(arg.is_scalar and arg.op != "norm" for arg in part.args)
            order = degree(part, lambda p: 0 if x not in p.free else 1 if p is x else None)
            if is_plain or order > 2:
                return build.rebuild(part, [visit(arg) for arg in part.args]) if is_plain else part
            terms = []
            for k in range(int(order) + 1):
                coefficient = tidy.visit(substitute(part, {x: build.ZERO}))
                terms.append(
                    build.div(build.mul(coefficient, build.power(x, build.number(k))), build.number(factorial(k)))
                )
                part = self.lowering.derivative(part, x)
            return tidy.visit(build.signed_sum((True, term) for term in terms))

        expanded = build.with_argument(node, 1, visit(node.args[1]))
        if expanded is not node:
            work.then(expanded, "collect the terms in ", x)
        return expanded


def _restore(around: Circumstances, asked: dict[Node, bool]) -> None:
    around.asked.clear()
    around.asked.update(asked)
    around.forget()


def _supposing(step: Step, test: Node) -> Step:
    return step._replace(
        supposes=(test, *step.supposes), substeps=tuple(_supposing(own, test) for own in step.substeps)
    )


def _joined(around: Circumstances, gap: Node, above: Node, below: Node) -> Node:
    """One formula for both signs of the gap: in its size if that can be, else by cases."""
    letters = Letters(around)
    g, size = letters.read(gap), letters.read(build.entrywise("abs", gap))
    for letter in sorted(g.free_symbols, key=str):
        if (slope := g.diff(letter)).is_number and slope:
            root = sympy.expand(letter - g / slope)
            first, second = (
                letters.read(side).subs(letter, root + sign * size / slope) for side, sign in ((above, 1), (below, -1))
            )
            is_inside = any(letters.visit(letter) in letters.visit(own).free for own in first.free_symbols - {size})
            if not is_inside and neat(first - second) == 0:
                return letters.visit(neat(first))
    return build.make("cases", compared(gap, ">"), above, below)
