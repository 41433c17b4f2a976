"""Replaces each moment of a claim by a symbol, and gives the rest to the prover."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from derive.core import build
from derive.core.errors import Place, SheetError, Unsettled
from derive.core.operations import DERIVATIVES, REBINDERS
from derive.core.queries import whole
from derive.core.sheet import Claim, Symbol
from derive.core.steps import Step
from derive.core.substitute import fresh_name, replaced, substitute, transform
from derive.core.tree import SINGLE, Node, Shape
from derive.probability.general.expectation_rules import Rewriter
from derive.probability.general.general_sheet import signs_of
from derive.probability.general.moment_forms import on_queries, query_key
from derive.prove.prover import Proof, find_proof
from derive.refute.goals import goals
from derive.refute.stages import Refuter
from derive.refute.stand_ins import testable


class Remainder(NamedTuple):
    """A proof in symbols, and the moments that they stand for."""

    proof: Proof
    moments: dict[Node, Node]
    # If not, only its conditions are printed.
    is_shown: bool = True

    def restored(self, node: Node) -> Node:
        def moment(part: Node) -> Node:
            query = self.moments.get(whole(part))
            indices = [free for free in query.free if free.op == "local"] if query else []
            if query and indices:
                return substitute(query, {indices[0]: part.args[1]}) if part.op == "index" else part
            return self.moments.get(part, part)

        return transform(node, moment)

    def in_moments(self, step: Step) -> Step:
        # What the algebra assumes, the proof has shown or the question has stated.
        links = [
            link._replace(
                rule=tuple(
                    part.replace("the assumption ", "as ") if isinstance(part, str) else part for part in link.rule
                )
            )
            for link in step.links
        ]
        return (
            step._replace(links=tuple(links))
            .with_nodes(self.restored)
            ._replace(substeps=tuple(map(self.in_moments, step.substeps)), asserts=())
        )


class MomentAlgebra:
    """A random variable is a plain symbol here, so what is proved of it holds in every outcome."""

    def __init__(self, rules: Rewriter) -> None:
        self.rules, self.known, self.place = rules, rules.known, Place(rules.known.sheet.file, 1)
        typed = self.known.sheet
        self.symbols = {
            name: own._replace(properties=own.properties - {"random"}) for name, own in typed.symbols.items()
        }
        self.moments: dict[Node, Node] = {}
        # Whether some values of the moments meet the assumptions of the last proof, so that it is not vacuous.
        self.has_point = False
        self._names: dict[tuple[object, ...], Node] = {}
        stated = [node for own in rules.others for node in (own, rules.reduced(own))]
        # A variance that is given a value says that the value is not negative.
        for node in (node for node in self.known.assumptions if node.relation == "=" and node not in rules.others):
            signed = [side for side in node.args if side.op == "query" and side.is_scalar and signs_of(side)]
            stated += [build.compare(">=", side, build.ZERO) for side in signed if rules.reduced(side).free]
        self.assumed = [node for node in dict.fromkeys(stated) if not node.reads_locals]

    def symbol(self, name: str, like: Node, properties: frozenset[str] = frozenset()) -> Node:
        node = build.name(name, like.shape)
        self.symbols[name] = Symbol(node, self.place, properties)
        return node

    def fresh(self, wanted: str) -> str:
        sheet = self.known.sheet
        return fresh_name(wanted, {*self.symbols, *sheet.definitions, *sheet.functions, *sheet.signatures})

    def plain(self, node: Node) -> Node:
        return on_queries(self.known.opened(node) if node.contains("call") else node, self._moment)

    def _moment(self, query: Node) -> Node:
        if value := self.rules.values.get(query_key(query)):
            return self.plain(value) if query not in value.walk() else query
        indices = [free for free in query.free if free.op == "local"]
        like, index = query, indices[0] if indices else None
        if index:
            sides = [
                side
                for part in query.walk()
                if part.op == "index"
                for side, pick in zip(part.args[0].shape, part.args[1:])
                if pick is index
            ]
            if indices[1:] or not sides or not query.is_scalar:
                raise Unsettled("a moment varies with an index")
            like, query = build.name("", Shape(sides[0], SINGLE)), replaced(query, index, build.local("i#"))
        if (label := query_key(query)) not in self._names:
            self._names[label] = self.symbol(self.fresh("moment1"), like, signs_of(query) | self._sign(query))
            self.moments[self._names[label]] = query
        return build.index(self._names[label], index) if index else self._names[label]

    def _sign(self, query: Node) -> frozenset[str]:
        """The mean of what is declared positive is positive."""
        is_plain = query.name == "E" and whole(query.args[1]).op == "name"
        return (
            self.known.sheet.properties(whole(query.args[1]).name) & {"positive", "nonnegative"}
            if is_plain
            else frozenset()
        )

    def proof(self, claim: Claim, given: Sequence[Node] = ()) -> Remainder | None:
        try:
            claim = claim._replace(parts=tuple(map(self.plain, claim.parts)))
            tests = [self.plain(node) for node in given]
            moves = claim.kind in ("convex", "minimizes") or any(
                part.contains(*DERIVATIVES, *REBINDERS) for part in claim.parts
            )
            if moves and any(self._hides_a_name(free) for part in (*claim.parts, *tests) for free in part.free):
                return None
            derived = self.known.plain(
                self.symbols, [*tests, *self._relevant_assumptions([*claim.parts, *tests], moves)]
            )
            trials = testable(derived)
            refuters = [Refuter(trials, goal) for goal in goals(trials, claim, 1)]
            found = None if any(refuter.glance() for refuter in refuters) else find_proof(derived, claim)
            self.has_point = bool(refuters[0].trials.passed) if found else self.has_point
        except SheetError:
            return None
        return Remainder(found, self.moments) if found else None

    def holds(self, relation: str, left: Node, right: Node, *, given: Sequence[Node] = ()) -> Remainder | None:
        return self.proof(Claim("chain", (left, right), self.place, (relation,)), given)

    def _hides_a_name(self, symbol: Node) -> bool:
        """Whether it stands for a moment that would move with a name of the sheet."""
        read = self.moments[symbol].free if symbol in self.moments else ()
        return any(
            free.op == "name" and not self.known.leaves(free) and not self.known.sheet.is_size(free.name)
            for free in read
        )

    def _relevant_assumptions(self, nodes: list[Node], moves: bool) -> list[Node]:
        """The assumptions that share a symbol with the nodes, or with one of those."""
        derived, tests = self.known.plain(self.symbols, []), dict.fromkeys(map(self.plain, self.assumed))
        found: list[Node] = []
        for _ in tests:
            read = {name for node in (*nodes, *found) for name in derived.depends_on(node)}
            found = [test for test in tests if not read.isdisjoint(derived.depends_on(test))]
        return [test for test in found if not (moves and any(map(self._hides_a_name, test.free)))]
