"""What a sheet says of its random variables: which are of unknown distribution, and which are independent."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from derive.algebra.written import body_of
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import parts_reached
from derive.core.errors import Place, Unsettled
from derive.core.idioms import variables_of
from derive.core.operations import DERIVATIVES, ITERATIONS
from derive.core.programme import conjuncts
from derive.core.queries import Query, is_event, whole
from derive.core.sheet import Condition, Definition, Sheet, Symbol
from derive.core.substitute import substitute, unfold
from derive.core.tree import Node, reachable
from derive.core.unparse import brief
from derive.probability.general.separation import Graph
from derive.probability.inference import Inference, Method
from derive.probability.model.variables import Variable

# A parent of all that is declared random, as any of those may depend on any other.
ANYTHING = build.local("anything")
_MOST_CONTRACTED = 6
Group = tuple[Node, ...]


def bare_conditions(query: Node) -> Group:
    return tuple(part for part in Query.of(query).conditions if not is_event(part))


class GeneralModel:
    """`sheet` is as it was typed."""

    def __init__(self, sheet: Sheet, methods: Mapping[str, Sequence[Method]]) -> None:
        self.sheet, self.methods, self.work = sheet, methods, Inference(sheet, methods)
        self.declared = [symbol.node for symbol in sheet.symbols.values() if "random" in symbol.properties]
        self.declared = [node for node in self.declared if not self.work.model.read_by(node)]
        self._unknown = {node.name for node in self.declared}
        self._unknown |= {whole(draw.targets[0]).name for draw in sheet.draws if draw.law.name == "Any"}
        # For a side of an equation that has been proved, its other side and the claim's name.
        self.lemmas: dict[Node, tuple[Node, str]] = {}
        self._laws: dict[str, list[Node]] = {}
        for draw in sheet.draws:
            for target in draw.targets:
                self._laws.setdefault(whole(target).name, []).append(draw.law)

    def with_sizes(self, sizes: Mapping[Node, int]) -> GeneralModel:
        place = Place(self.sheet.file, 1)
        given = {size.name: Definition(size, place, given=build.number(count)) for size, count in sizes.items()}
        return GeneralModel(replace(self.sheet, definitions={**self.sheet.definitions, **given}), self.methods)

    @cached_property
    def open_sizes(self) -> list[Node]:
        """The sizes of random variables that no given settles."""
        nodes = [own.node for name, own in self.sheet.symbols.items() if name in self.work.random_names]
        sizes = [free for node in nodes for atom in node.shape.atoms for free in atom.free]
        return [size for size in dict.fromkeys(sizes) if size.name not in self.sheet.definitions]

    def plain(self, symbols: Mapping[str, Symbol], assumed: Iterable[Node]) -> Derived:
        """A sheet with nothing random in it: these symbols and assumptions, and the definitions that never vary."""
        tests = tuple(Condition(test, Place(self.sheet.file, 1)) for test in dict.fromkeys(assumed))
        fixed = {name: own for name, own in self.sheet.definitions.items() if self._is_fixed(own.node)}
        sheet = replace(self.sheet, symbols=dict(symbols), definitions=fixed, assumptions=tests)
        return Derived(replace(sheet, claims=(), finds=(), checks=(), draws=()))

    @cached_method
    def _is_fixed(self, name: Node) -> bool:
        return not any(part.op == "query" for part in self.reached(name)) and not self.work.is_random(name)

    def reached(self, node: Node) -> list[Node]:
        return list(parts_reached(node, self.sheet.formula_or_given))

    @cached_method
    def is_general(self, node: Node) -> bool:
        """Whether it speaks of independence, or reads a variable of unknown distribution or one's descendant."""

        def read_by(part: Node) -> list[Node]:
            return [inner for law in self._laws.get(part.name, ()) if part.op == "name" for inner in self.reached(law)]

        return any(
            part.name in (self._unknown if part.op == "name" else ["independent"] * (part.op == "query"))
            for part in reachable(self.reached(node), read_by)
        )

    @cached_method
    def opened(self, node: Node) -> Node:
        """The node with each definition put in that is random or holds a query. The queries stay."""
        parts = self.reached(node)
        if node.op != "groups" and not any(part.op == "query" for part in parts):
            return self.work.opened(node) if self.work.is_random(node) else node
        if node.op == "name":
            return self.opened(self.sheet.formula_or_given(node.name) or node)
        if node.op in ITERATIONS or (node.op in ("at", "call") and any(part.op in DERIVATIVES for part in parts)):
            raise Unsettled(f"{brief(node, 60)} changes a name inside a moment of an unknown distribution")
        if node.op == "at":
            body, changed = self.opened(node.args[0]), {name for name, _ in node.bindings}
            moved = {part.name for part in self.reached(body) if part.op == "name" and changed & {*self.reached(part)}}
            if any(map(self.leaves, changed)) or any(changed & {*self.reached(own.law)} for own in self.sheet.draws):
                raise Unsettled(f"{brief(node, 60)} changes the model")
            values = {name: self.opened(value) for name, value in node.bindings}
            return unfold(body, lambda name: self.sheet.formula_or_given(name) if name in moved else None, values)
        return self.opened(body_of(node)) if node.op == "call" else build.rebuild(node, [*map(self.opened, node.args)])

    @cached_property
    def assumptions(self) -> list[Node]:
        """All of them, opened, with no `and`. A named law's parameters are assumed to be in its range."""
        ranges = [test for own in self.work.unrolled.variables.values() for test, _ in own.law.requirements()]
        ranges = [test for test in ranges if self.is_general(test) or not self.work.is_random(test)]
        stated = [part for each in self.sheet.assumptions for part in conjuncts(each.node)]
        return [*map(self.opened, stated), *dict.fromkeys(t for t in ranges if self.work.derived.free_symbols(t))]

    @cached_property
    def independences(self) -> list[Query]:
        return [Query.of(node) for node in self.assumptions if node.name == "independent"]

    @cached_method
    def leaves(self, node: Node, given: Group = ()) -> Group:
        """The random variables and entries that the node still depends on, once `given` is known."""
        if node in given or whole(node) in given:
            return ()
        if whole(node).op == "name" and whole(node).name in self.work.random_names:
            return (node, *[leaf for pick in node.args[1:] for leaf in self.leaves(pick, given)])
        parts = bare_conditions(node) if node.op == "query" else node.args
        return tuple(dict.fromkeys(leaf for part in parts for leaf in self.leaves(part, given)))

    def variables(self, nodes: Iterable[Node]) -> Group:
        """The nodes of the network that they read."""
        leaves = [leaf for node in nodes for leaf in self.leaves(node)]
        drawn = [variable.node for variable in self.work.unrolled.read_by(*leaves)]
        return tuple(dict.fromkeys([*[whole(leaf) for leaf in leaves if whole(leaf) in self.declared], *drawn]))

    @cached_property
    def formulas(self) -> dict[Node, Node]:
        """The name of each random definition, by its formula. These are the network's deterministic nodes."""
        names = [entry.node for entry in self.sheet.definitions.values() if entry.formula]
        plain = [name for name in names if not any(part.op == "query" for part in self.reached(name))]
        found = {self.opened(name): name for name in plain if self.work.is_random(name)}
        return {formula: name for formula, name in found.items() if formula not in self.leaves(formula)}

    def sources(self, nodes: Iterable[Node]) -> Group:
        """As `variables`, but it stops at a definition."""
        found: list[Node] = []
        for node in nodes:
            if node in self.formulas or node in self.leaves(node):
                found += [node] if node in self.formulas else self.variables([node])
            else:
                found += self.sources(bare_conditions(node) if node.op == "query" else node.args)
        return tuple(dict.fromkeys(found))

    @cached_property
    def network(self) -> Graph:
        """A plate whose length is a symbol is one node."""
        parents: dict[Node, Sequence[Node]] = {ANYTHING: (), **dict.fromkeys(self.declared, (ANYTHING,))}
        for own in self.work.unrolled.variables.values():
            parents[own.node] = [node for node in self.sources(own.law.node.args) if node is not own.node]
        return Graph(parents | {formula: self.sources(formula.args) for formula in self.formulas})

    def observed(self, given: Iterable[Node]) -> list[Node]:
        """The nodes whose values are then known."""
        given = tuple(given)
        known = [node for node in self.network.parents if node in given or whole(node) in given]
        return known + [node for node in self.formulas if node not in known and not self.leaves(node, given)]

    def is_separated(self, first: Group, second: Group, given: Group) -> bool:
        """By the graph alone. A condition that is no node of it goes with one of the two sides."""
        observed = self.observed(given)
        rest = [part for part in given if self.leaves(part, tuple(observed))]
        sides = [([*first, *rest], second), (first, [*second, *rest])]
        is_open = (self.network.open_trail(self.sources(a), self.sources(b), observed) for a, b in sides)
        return not self._has_cycle and not all(is_open)

    @cached_property
    def _has_cycle(self) -> bool:
        """Plates that read one another have no d-separation as wholes."""
        return any(node in self.network.ancestors(own) for node, own in self.network.parents.items())

    @cached_method
    def are_independent(self, first: Group, second: Group, given: Group = ()) -> bool:
        """Whether it follows from the graph and the assumptions. Each node stands for all its functions."""
        if not all(any(self.leaves(part, given) for part in side) for side in (first, second)):
            return True
        if self.is_separated(first, second, given) or self.assumed_for(first, second, given):
            return True
        one, other = (self.position(*side) for side in (first, second))
        if not given and one and other and one.is_integer and other.is_integer and one is not other:
            return self.has_independent_entries(*first, *second)
        return bool(self.contraction(first, second, given))

    def contraction(self, first: Group, second: Group, given: Group) -> tuple[Group, Group, Group] | None:
        """One side a, and two parts b and c of the other, such that a is independent of b, and of c given b too."""
        for a, side in ((first, second), (second, first)) if self.independences else ():
            parts = self.sources(side)
            for last in parts if 1 < len(parts) <= _MOST_CONTRACTED else ():
                for b, c in (((last,), tuple(p for p in parts if p is not last))[::way] for way in (1, -1)):
                    if self.are_independent(a, b, given) and self.are_independent(a, c, (*given, *b)):
                        return a, b, c
        return None

    def assumed_for(self, first: Group, second: Group, given: Group) -> Query | None:
        """An assumption from which it follows by decomposition and weak union."""
        for assumed in self.independences:
            known, groups = assumed.conditions, [variables_of(group) for group in assumed.subjects]
            if len(groups) == 1 or any(self.leaves(part, given) for part in known):
                continue
            touched = [
                tuple(node for group in groups if self._depends_on(group, side, known) for node in group)
                for side in (first, second)
            ]
            if (
                set(touched[0]).isdisjoint(touched[1])
                and not any(self.leaves(p, (*own, *given)) for side, own in zip((first, second), touched) for p in side)
                and all(any(not self.leaves(part, (*group, *known)) for group in groups) for part in given)
            ):
                return assumed
        return None

    def _depends_on(self, group: Group, side: Group, known: Group) -> bool:
        return any(self.leaves(part, (*group, *known)) != self.leaves(part, known) for part in side)

    def position(self, *nodes: Node) -> Node | None:
        """The one index at which the nodes read entries, rows or columns, if they read nothing else that is random."""
        picks = {self._pick(leaf) for node in nodes for leaf in self.leaves(node)}
        bound = {
            arg for part in Node("roots", nodes).walk() for arg, own in zip(part.args, part.scopes()) if own is None
        }
        pick = picks.pop() if len(picks) == 1 else None
        # The index of a sum inside them stands for many.
        return pick if pick and bound.isdisjoint(pick.free) else None

    def _pick(self, leaf: Node) -> Node | None:
        plate = self.plate(leaf)
        if leaf.op != "index" or not (plate or whole(leaf).shape.is_column):
            return None
        pick = leaf.args[plate.node.args.index(plate.loops[0][0]) if plate else 1]
        return pick if pick.is_scalar and pick is not build.ALL and not self.leaves(pick) else None

    def plate(self, leaf: Node) -> Variable | None:
        """The line that draws all of the name, in one loop from 1."""
        lines = self.work.model.read_by(whole(leaf))
        return lines[0] if len(lines) == len(lines[0].loops if lines else "?") == 1 and _from_one(lines[0]) else None

    def _plates(self, nodes: Iterable[Node], may_share: bool = False) -> Iterator[Variable | None]:
        """Those of the nodes' entries and of their ancestors; None for what is not drawn entry by entry."""

        def above(plate: Variable | None) -> list[Variable | None]:
            leaves = self.leaves(plate.law.node) if plate else ()
            leaves = tuple(leaf for leaf in leaves if not (may_share and self._is_above_plates(leaf)))
            return [self.plate(leaf) if plate and self._pick(leaf) is plate.loops[0][0] else None for leaf in leaves]

        return reachable([self.plate(leaf) for node in nodes for leaf in self.leaves(node)], above)

    def _is_above_plates(self, leaf: Node) -> bool:
        return leaf.op == "name" and all(node.op != "index" for node in self.network.ancestors(self.variables([leaf])))

    def has_independent_entries(self, *nodes: Node) -> bool:
        """Whether what they read at one index is independent of what they read at the others."""
        names = {whole(leaf) for node in nodes for leaf in self.leaves(node)}
        is_assumed = any(
            names == {*own.subjects} and len(names) == 1 for own in self.independences if not own.conditions
        )
        return is_assumed or all(self._plates(nodes))

    def are_exchangeable(self, *nodes: Node) -> bool:
        """Whether the entries that the nodes read are exchangeable."""
        return all(
            plate and not self.reads_besides(plate.law.node, plate.loops[0][0])
            for plate in self._plates(nodes, may_share=True)
        )

    def reads_besides(self, node: Node, index: Node) -> bool:
        """Whether the index stands anywhere but in the entries of random variables."""
        if node in self.leaves(node):
            return False
        return node is index or (index in node.free and any(self.reads_besides(arg, index) for arg in node.args))

    def law_of(self, leaf: Node) -> Variable | None:
        """The variable that it is, with a loop's index put in."""
        plate, pick = self.plate(leaf), self._pick(leaf)
        if plate and pick and substitute(plate.node, {plate.loops[0][0]: pick}) is leaf:
            law = plate.law._replace(node=substitute(plate.law.node, {plate.loops[0][0]: pick}), variable=leaf)
            return plate._replace(node=leaf, law=law, loops=())
        found = self.work.unrolled.variables.get(leaf)
        return found if found and not found.loops else None

    def descend_from(self, leaf: Node, nodes: Collection[Node]) -> bool:
        return not set(self.variables([leaf])).isdisjoint(self.network.ancestors(self.variables(nodes)))


def _from_one(line: Variable) -> bool:
    index, source = line.loops[0]
    return source.args[0] is build.ONE and index in line.node.args and source.shape.rows in whole(line.node).shape
