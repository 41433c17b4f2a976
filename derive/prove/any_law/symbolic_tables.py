"""Tables that fit a sheet's model and its independences, with symbols for their values and probabilities."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import product

from derive.core import build
from derive.core.errors import Place, SheetError, Unsettled
from derive.core.idioms import variables_of
from derive.core.queries import Query, whole
from derive.core.sheet import Symbol
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.probability.general.general_model import ANYTHING, GeneralModel, Group
from derive.probability.general.moment_forms import query_key
from derive.prove.any_law.outcomes_table import Outcome, Table
from derive.refute.stand_ins import testable

_MOST_OUTCOMES = 16
# How many values each group of variables takes, whether they are equally likely, and the length of a plate.
# A count of 0 stands for three coins with an even sum.
_LAYOUTS = ((2, True, 2), (2, False, 2), (3, False, 1), (3, True, 3), (2, True, 3), (4, True, 2), (0, True, 2))


def spaces(known: GeneralModel, nodes: Sequence[Node]) -> Iterator[SymbolicTable]:
    """Those that can be made for the variables of the nodes and the assumptions, plainest first."""
    seen = set()
    for count, is_uniform, length in _LAYOUTS:
        plates = {free for own in known.work.unrolled.variables.values() for _, span in own.loops for free in span.free}
        plates |= {size for own in known.independences if not own.subjects[1:] for size in own.subjects[0].shape.atoms}
        picks = [pick.value for node in nodes for part in node.walk() if part.op == "index" for pick in part.args[1:]]
        sizes = {size: max([length, *map(int, picks)]) for size in known.open_sizes if size in plates}
        if (layout := (count, is_uniform, *sizes.values())) not in seen:
            seen.add(layout)
            with suppress(SheetError):
                yield SymbolicTable(known.with_sizes(sizes) if sizes else known, nodes, count, is_uniform, sizes)


def with_wholes(known: GeneralModel, values: dict[Node, Node]) -> dict[Node, Node]:
    """The values, and that of each name whose entries, rows or columns all have one."""
    found = dict(values)
    for name in dict.fromkeys(whole(node) for node in values if node.op == "index"):
        parts = sorted((node for node in values if whole(node) is name), key=lambda n: [arg.value for arg in n.args])
        is_columns = parts[0].args[1] is build.ALL
        if len(parts) == known.sheet.bound_size(name.shape[is_columns]) and (
            name.shape.is_column or not parts[0].is_scalar
        ):
            found[name] = build.make("hcat" if is_columns else "vcat", *[values[part] for part in parts])
    return found


class SymbolicTable:
    """Each group of variables has a state, whose probabilities depend on the states of its parents."""

    def __init__(
        self, known: GeneralModel, nodes: Sequence[Node], count: int, is_uniform: bool, sizes: dict[Node, int]
    ) -> None:
        self.known, self.sizes, self._count, self._is_uniform = known, sizes, count, is_uniform
        self._symbols, self._place = dict(known.sheet.symbols), Place(known.sheet.file, 1)
        self._tests: list[Node] = []
        self._is_parity = is_parity = count == 0
        count = self._count = count or 2
        self.assumed = [node for node in known.assumptions if node.name != "independent"]
        parts = [part for node in (*nodes, *self.assumed) for part in node.walk() if part.op == "query"]
        is_open = any(node.reads_locals for node in self.assumed)
        if is_open or any(part.name in ("KL", "mode", "distribution") for part in parts):
            raise Unsettled("no table settles it")
        causes = [node for own in known.independences for node in own.conditions]
        read = known.variables([*nodes, *self.assumed, *[arg for part in parts for arg in part.args], *causes])
        above = set(known.network.ancestors(read)) - {ANYTHING, *known.formulas}
        self.variables = [node for node in known.network.parents if node in above]
        groups = dict(self._groups())
        if count ** len(groups) > _MOST_OUTCOMES:
            raise Unsettled("the table is too long")
        states = [dict(zip(groups, own)) for own in product(range(count), repeat=len(groups))]
        outcomes = [self._outcome(groups, own) for own in states]
        if is_parity:
            # Three coins whose sum is even are independent two by two, but not all together.
            pairs = [(*own.subjects, *own.conditions) for own in known.independences]
            if (
                [*groups] != [*zip(known.declared)]
                or len(groups) != 3
                or not pairs
                or not all(len(own) == 2 and {*own} <= {*known.declared} for own in pairs)
            ):
                raise Unsettled("it does not fit")
            outcomes = [
                Outcome(build.number(Fraction(1, 4)), own.values)
                for own, state in zip(outcomes, states)
                if sum(state.values()) % 2 == 0
            ]
        self.table = Table(outcomes)
        for node in self.assumed:
            self._tests += [self.table.at(node, row) for row in range(len(outcomes) if known.leaves(node) else 1)]
        # A child sees its parent's value, and not its state.
        for (parent,) in dict.fromkeys(parent for own in groups.values() for parent in own):
            values = dict.fromkeys(outcome.values[parent] for outcome in self.table.outcomes)
            self._tests += [
                build.as_a_whole(build.compare("!=", a, b)) for a in values for b in values if a.order < b.order
            ]
        self.derived = testable(known.plain(self._symbols, self._tests))

    def _groups(self) -> Iterator[tuple[Group, list[Group]]]:
        """Each with its parents. With no parents and one variable in each, any independence holds."""
        known, assumed = self.known, self.known.independences
        sides = [[known.variables(variables_of(group)) for group in own.subjects] for own in assumed]
        given = dict.fromkeys(node for own in assumed for node in own.conditions)
        is_plain = all(node in known.declared for node in given) and all(
            {*own.conditions} == {*given} for own in assumed
        )
        is_plain = is_plain and all(
            node in known.declared and node not in given for own in sides for s in own for node in s
        )
        for own, stated in zip(sides, assumed):
            read = [node for side in own for node in side]
            if (
                len({*read}) < len(read)
                or not own[1:]
                and not known.plate(stated.subjects[0])
                and not self._splits(stated)
            ):
                raise Unsettled("no table is known that meets the assumptions")
            if not is_plain and not all(
                node in known.network.parents and node not in known.formulas for node in stated.conditions
            ):
                raise Unsettled("no table is known that meets the assumptions")
        blocks: list[Group] = []
        apart = {
            (a, b) for own in sides for one in own for other in own if one is not other for a in one for b in other
        }
        parents = {node for own in self.variables for node in known.network.parents[own]}
        for node in (node for node in self.variables if node in known.declared):
            if entries := next(filter(None, (self._splits(own) for own in assumed if own.subjects == (node,))), None):
                blocks += [(entry,) for entry in entries]
                continue
            alone = {*given, *parents, *known.declared * self._is_parity}
            fits = (
                b
                for b in blocks
                if is_plain
                and alone.isdisjoint((node, *b))
                and all((node, x) not in apart and x in known.declared for x in b)
            )
            block = next(fits, ())
            blocks = [*[other for other in blocks if other is not block], (*block, node)]
        causes: list[Group] = [(node,) for node in given if is_plain and node in self.variables]
        yield from ((block, [] if block in causes else causes) for block in blocks)
        for node in (node for node in self.variables if node not in known.declared):
            line = known.law_of(node)
            if not line or line.law.node.name != "Any":
                raise Unsettled("a named law has no table")
            is_free = not assumed and not self._is_uniform
            yield (node,), [(arg,) for arg in line.law.node.args if is_free and arg in self.variables]

    def _splits(self, assumed: Query) -> list[Node]:
        """The entries of a declared vector that are assumed independent."""
        x = assumed.subjects[0]
        count = self.known.sheet.bound_size(x.shape.rows) if x in self.known.declared and x.shape.is_column else 0
        return [build.index(x, build.number(k + 1)) for k in range(count or 0)]

    def _label(self, node: Node) -> str:
        """The variables of one line share their probabilities."""
        own = self.known.law_of(node)
        return (
            f"{whole(node).name}@{own.place.line}" if own else f"{whole(node).name}@{[arg.value for arg in node.args]}"
        )

    def _symbol(self, name: str, like: Node, properties: frozenset[str]) -> Node:
        node = build.name(f"{name}~", like.shape)
        return self._symbols.setdefault(node.name, Symbol(node, self._place, properties)).node

    def _outcome(self, groups: dict[Group, list[Group]], states: dict[Group, int]) -> Outcome:
        weights, values = [], {}
        for group, parents in groups.items():
            label, state = f"{self._label(group[0])}|{[states[parent] for parent in parents]}", states[group]
            odds = [self._symbol(f"{label}{k}", build.ONE, frozenset(["positive"])) for k in range(1, self._count)]
            odds = [build.ONE] * self._count if self._is_uniform and not parents else [build.ONE, *odds]
            weights.append(build.div(odds[state], reduce(build.add, odds)))
            for node in group:
                properties = self.known.sheet.properties(whole(node).name) - {"random"}
                # The entries of a drawn name share their values, so that a state means the same to each child.
                label = self._label(node) if whole(node) in self.known.declared else whole(node).name
                values[node] = self._symbol(f"{label}={state}", node, properties)
            if self._count == 2 and not parents and not self._is_parity and (pair := self._with_variance(group[0])):
                values[group[0]] = pair[state]
                weights[-1] = pair[2 + state]
        return Outcome(reduce(build.mul, weights or [build.ONE]), with_wholes(self.known, values))

    def _with_variance(self, x: Node) -> list[Node] | None:
        """Two values and their probabilities that have an assumed variance, which few random draws would."""
        first = transform(x, lambda part: build.ONE if part.is_integer else part) if self.known.plate(x) else x
        spread, sides = query_key(Query("Var", (first,)).node), [n.args for n in self.assumed if n.relation == "="]
        v = next((v for own, v in sides if own.op == "query" and query_key(own) == spread), None)
        if (
            not v
            or (x is first and x.op != "name" and not self.known.plate(x))
            or not x.is_scalar
            or v.contains("query")
            or self.known.sheet.properties(whole(x).name) - {"random"}
        ):
            return None
        low, d = (
            self._symbol(f"{self._label(x)}={word}", x, frozenset(own))
            for word, own in (("m", []), ("d", ["positive"]))
        )
        mean, ratio = build.add(low, d), build.div(v, d)
        gap = build.add(d, ratio)
        self._tests.append(build.compare(">", v, build.ZERO))
        return [low, build.add(mean, ratio), build.div(ratio, gap), build.div(d, gap)]
