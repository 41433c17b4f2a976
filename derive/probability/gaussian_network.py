"""The means and covariances of a linear-Gaussian model, given the values of some affine expressions.

Three rules do it all. Both are linear. A variable that no observation descends from is its mean plus independent
noise. Otherwise the latest observation is taken in by the Schur complement. On a chain that is the Kalman filter.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from derive.algebra.simplify.as_written import plus, product
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.build import ALL, ONE, ZERO
from derive.core.caching import cached_method
from derive.core.errors import SheetError, TooLarge
from derive.core.queries import Query, whole
from derive.core.substitute import substitute
from derive.core.tree import Node, reachable
from derive.core.unparse import brief
from derive.probability.affine_terms import AffineReader, NotLinear, Term, column, identity, parts_of, picked
from derive.probability.inference import Inference, Reduction
from derive.probability.model import Variable

MOST_COVARIANCES = 5000
Conditions = tuple[Node, ...]


class Block(NamedTuple):
    """A variable, or a plate of numbers as one vector: its mean given its parents, and the covariance of its noise."""

    mean: Node
    noise: Node


class Split(NamedTuple):
    """Conditions as the latest observation, its value, and the earlier ones."""

    observed: Node
    value: Node
    earlier: Conditions


class Network:
    """Each method raises `NotLinear` where the part of the model that it reads is not linear and Gaussian."""

    def __init__(self, work: Inference) -> None:
        self.work = work
        self.reader = AffineReader(work, self._source)
        self._drawn: dict[Node, list[Variable]] = {}
        for variable in work.model.variables.values():
            self._drawn.setdefault(whole(variable.node), []).append(variable)
        self._depths: dict[Node, int | None] = {}
        self._count = 0
        # Where an observation's covariance is singular, the guard that its value is possible.
        self._possible: dict[Conditions, tuple[Node, ...]] = {}

    @cached_method
    def _is_one_block(self, name: Node) -> bool:
        """Whether the name is drawn at once, or as a plate that reads only such names."""
        variable, *others = self._drawn[name]
        if others or variable.node is name:
            return not others and not variable.loops
        if len(variable.loops) != 1 or not name.shape.is_column or variable.node.args[1] is not variable.loops[0][0]:
            return False
        above = reachable(self.work.model.parents(variable), self.work.model.parents)
        if variable in above or not self.reader.tidy.covers(variable.loops[0][1], name.shape.rows):
            return False
        return all(self._is_one_block(free) for free in variable.law.node.free if free in self._drawn)

    @cached_property
    def _pieces(self) -> dict[Node, dict[int, Node]]:
        """The entries, rows or columns in which each other name is drawn, by their positions."""
        found: dict[Node, dict[int, Node]] = {}
        for node in self.work.unrolled.variables:
            is_line = node.op == "index" and (ALL in node.args or not whole(node).shape.is_matrix)
            if is_line and (place := node.args[_axis(node)]).is_integer:
                found.setdefault(whole(node), {})[int(place.value)] = node
        return found

    def _source(self, node: Node) -> Term | None:
        name = whole(node)
        if name.op != "name":
            return None
        if name not in self._drawn:
            raise NotLinear
        if self._is_one_block(name):
            return Term(ONE, name) if node is name else None
        for variable in self._drawn[name]:
            for end in (end for _, source in variable.loops for end in source.args):
                self.reader.count(end)
        axis, places = self._places(node)
        pieces = self._pieces[name]
        if places is None and not name.shape.is_matrix:
            return None
        if places is None or any(place not in pieces for place in places):
            raise NotLinear
        across = ALL if node is name or not name.shape.is_matrix else node.args[3 - axis]
        if self.work.is_random(across):
            raise NotLinear
        if len(places) == 1:
            return Term(ONE, pieces[places[0]], across)
        return Term(ONE, build.matrix(picked(column(pieces[place]), across) for place in places))

    def _places(self, node: Node) -> tuple[int, Sequence[int] | None]:
        """The argument of an index that counts the name's pieces, and the pieces that the node holds."""
        name = whole(node)
        if name not in self._pieces:
            raise NotLinear
        axis = _axis(next(iter(self._pieces[name].values())))
        pick = ALL if node is name else node.args[axis]
        if pick is ALL or pick.op == "span":
            ends = (ONE, build.size_node(name.shape[axis - 1])) if pick is ALL else pick.args
            first, last = map(self.reader.count, ends)
            return axis, None if first is None or last is None or last < first else range(first, last + 1)
        places = [self.reader.count(entry) for entry in (pick.args if pick.op == "matrix" else [pick])]
        return axis, None if None in places else [place for place in places if place is not None]

    @cached_method
    def block(self, node: Node) -> Block:
        variable = self._drawn[node][0] if node in self._drawn else self.work.unrolled.variables[node]
        if not variable.law.node.name.endswith("Normal") or self.work.is_random(variable.law.node.args[1]):
            raise NotLinear
        mean, noise = variable.law.node.args
        if not variable.loops:
            return Block(mean, noise)
        ((index, source),) = variable.loops
        fixed = substitute(mean, {name: filled("zeros", name) for name in mean.free if name in self._drawn})
        terms = self.reader.listed(mean, index, source)
        parts = [product(term.coefficient, picked(column(term.source), term.picks)) for term in terms]
        if self.reader.tidy.terms(fixed):
            parts.append(self.reader.vector(self.reader.tidy.visit(fixed), index, source))
        if index in noise.free:
            return Block(
                plus(parts) or filled("zeros", node), build.make("diag", self.reader.vector(noise, index, source))
            )
        return Block(plus(parts) or filled("zeros", node), product(noise, identity(node)))

    @cached_method
    def blocks(self, node: Node) -> tuple[Node, ...]:
        """Those that an affine expression reads."""
        if node.shape.is_matrix and whole(node) in self._drawn and (places := self._places(node)[1]):
            pieces = self._pieces[whole(node)]
            if all(place in pieces for place in places):
                return tuple(pieces[place] for place in places)
        sources = [term.source for term in self.reader.terms(node)]
        found = [block for source in sources for part in parts_of(source) for block in self.blocks(part)]
        return tuple(dict.fromkeys([*found, *[source for source in sources if not parts_of(source)]]))

    @cached_method
    def parents(self, block: Node) -> tuple[Node, ...]:
        return self.blocks(self.block(block).mean)

    def depth(self, block: Node) -> int:
        if block not in self._depths:
            self._depths[block] = None
            self._depths[block] = 1 + max(map(self.depth, self.parents(block)), default=0)
        if (depth := self._depths[block]) is None:
            raise NotLinear
        return depth

    @cached_method
    def upstream(self, nodes: tuple[Node, ...]) -> frozenset[Node]:
        """The blocks that the expressions or the conditions read, and their ancestors."""
        sides = [self._sides(node)[0] if node.op in ("compare", "logic") else node for node in nodes]
        read = [block for side in sides for block in self.blocks(side)]
        for block in read:
            self.depth(block)
        return frozenset(reachable(read, self.parents))

    def _sides(self, event: Node) -> tuple[Node, Node]:
        if event.relation != "=" or not self.work.is_random(event):
            raise NotLinear
        a, b = event.args if self.work.is_random(event.args[0]) else event.args[::-1]
        if a.shape != event.shape and a.is_scalar:
            raise NotLinear
        return (build.sub(a, b), ZERO) if self.work.is_random(b) else (a, b)

    @cached_method
    def split(self, conditions: Conditions) -> Split:
        """Observations of the same blocks are taken in together, and those of a chain one at a time."""
        reads = {event: self.blocks(self._sides(event)[0]) for event in conditions}
        last = max(conditions[::-1], key=lambda event: max(map(self.depth, reads[event])))
        observed, value = self._sides(last)
        if whole(observed) in self._drawn and len(reads[last]) > 1:
            axis, places = self._places(observed)
            if isinstance(places, range):
                return self._last_piece(conditions, last, axis, places)
        group = [self._sides(event) for event in conditions if reads[event] == reads[last]]
        if any(side.shape.is_matrix for side, _ in group):
            raise NotLinear
        sides = stack([column(side) for side, _ in group])
        values = stack([column(filled_with(value, side)) for side, value in group])
        return Split(sides, values, tuple(event for event in conditions if reads[event] != reads[last]))

    def _last_piece(self, conditions: Conditions, event: Node, axis: int, places: range) -> Split:
        observed, value = self._sides(event)
        name = whole(observed)
        across = observed.args[3 - axis] if observed is not name else ALL
        is_start = value.op == "index" and value.args[axis].op == "span" and value.args[axis].args[0] is ONE
        if is_start and (value.args[3 - axis] is ALL or value.args[0].shape[2 - axis].fixed == 1):
            value = value.args[0]

        def part(node: Node, first: int, last: int, others: Node = ALL) -> Node:
            pick = build.number(first) if first == last else build.span(build.number(first), build.number(last))
            return picked(node, *((pick, others) if axis == 1 else (others, pick)))

        count = len(places)
        before = build.compare("=", part(name, places[0], places[-2], across), part(value, 1, count - 1))
        piece = part(name, places[-1], places[-1], across)
        earlier = tuple(before if other is event else other for other in conditions)
        return Split(column(piece), column(filled_with(part(value, count, count), piece)), earlier)

    def mean(self, node: Node, given: Conditions) -> Node:
        return self.work.once(Query("E", (node,), given).node, lambda: self.guarded(self.mean_rule(node, given), given))

    def covariance(self, u: Node, v: Node, given: Conditions) -> Node:
        def rule() -> Reduction:
            self._count += 1
            if self._count > MOST_COVARIANCES:
                raise TooLarge(f"this takes too many covariances; the limit is {MOST_COVARIANCES:,}")
            return self.guarded(self.covariance_rule(u, v, given), given)

        return self.work.once((Query("Var", (u,), given) if u is v else Query("Cov", (u, v), given)).node, rule)

    def guarded(self, found: Reduction, given: Conditions) -> Reduction:
        return found._replace(guards=(*found.guards, *self.reader.guards(), *self._possible.get(given, ())))

    def _is_observed(self, nodes: Sequence[Node], given: Conditions) -> bool:
        """Whether some observation descends from each block that the nodes read."""
        blocks = [block for node in nodes for block in self.blocks(node)]
        return bool(blocks) and self.upstream(given).issuperset(blocks)

    def mean_rule(self, node: Node, given: Conditions) -> Reduction:
        if not node.shape.is_column:
            return Reduction(build.transpose(self.mean(column(node), given)), "Transpose")
        if self._is_observed([node], given):
            observed, value, earlier = self.split(given)
            shift = self._weighted(node, given, build.sub(value, self.mean(observed, earlier)))
            return Reduction(build.add(self.mean(node, earlier), shift), "Mean of a conditional normal")
        if block := self._as_block(node):
            mean = self.block(block).mean
            caption = "The noise has mean 0" if self.parents(block) else "Mean of a normal variable"
            return Reduction(self._with_means(mean, given), caption)
        return Reduction(self._with_means(node, given), "Linearity of expectation")

    def _as_block(self, node: Node) -> Node | None:
        terms = self.reader.terms(node)
        return terms[0].source if terms and node is column(terms[0].source) and not parts_of(node) else None

    def _with_means(self, node: Node, given: Conditions) -> Node:
        if not self.work.is_random(node):
            return node
        if node.op == "fold" and not all(self._is_one_block(free) for free in node.free if free in self._drawn):
            return self._with_means(self.reader.written_out(node), given)
        if not (term := self._source(node) if not node.reads_locals else None):
            return build.rebuild(node, [self._with_means(arg, given) for arg in node.args])
        if parts_of(term.source):
            means = self._with_means(term.source, given)
        elif not self.parents(term.source) and not given and is_short(self.block(term.source).mean):
            means = self.block(term.source).mean
        else:
            means = self.mean(column(term.source), given)
        means = picked(means, term.picks)
        return means if node.shape.is_column else build.flipped(means)

    def covariance_rule(self, u: Node, v: Node, given: Conditions) -> Reduction:
        word = "Variance" if u is v and u.is_scalar else "Covariance"
        if self._is_observed([u, v], given):
            observed, _, earlier = self.split(given)
            cross = self.covariance(v, observed, earlier)
            explained = self._weighted(u, given, cross if cross.is_scalar else build.transpose(cross))
            return Reduction(build.sub(self.covariance(u, v, earlier), explained), f"{word} of a conditional normal")
        a, b = self._as_block(u), self._as_block(v)
        if a and b:
            free = max((block for block in (a, b) if block not in self.upstream(given)), key=self.depth)
            mean, noise = self.block(free)
            passed = self._bilinear(mean if a is free else u, mean if b is free else v, given)
            if a is b and not passed:
                return Reduction(noise, f"{word} of a normal variable")
            total = plus([passed, noise if a is b else None]) or _zeros(u, v)
            return Reduction(total, "The noise is independent" if passed else "Independence")
        for own, other in ((b, u), (a, v)):
            if own and own not in self.upstream(given) | self.upstream((other,)):
                pair = (u, self.block(own).mean) if own is b else (self.block(own).mean, v)
                return Reduction(self._bilinear(*pair, given) or _zeros(u, v), "The noise is independent")
        if any(parts_of(side) and any(term.source is side for term in self.reader.terms(side)) for side in (u, v)):
            rows = [[self._between(x, y, given) for y in _rows(v)] for x in _rows(u)]
            if all(entry.is_scalar for row in rows for entry in row):
                return Reduction(build.matrix([entry for row in rows for entry in row], len(rows[0])), word)
            return Reduction(stack([build.make("hcat", *row) if row[1:] else row[0] for row in rows]), word)
        are_entries = all(term.coefficient is ONE for side in (u, v) for term in self.reader.terms(side))
        is_block = are_entries and all(len(self.reader.terms(side)) == 1 for side in (u, v))
        caption = "Entries of the covariance matrix" if is_block else f"{word} of a linear function"
        return Reduction(self._bilinear(u, v, given) or _zeros(u, v), caption)

    def _between(self, u: Node, v: Node, given: Conditions) -> Node:
        """The covariance, worked out only once for the two orders."""
        if not (self.blocks(u) and self.blocks(v)):
            return _zeros(u, v)
        if min(u, v, key=lambda side: (max(map(self.depth, self.blocks(side))), side.order)) is u:
            return self.covariance(u, v, given)
        return transposed(self.covariance(v, u, given))

    def _bilinear(self, u: Node, v: Node, given: Conditions) -> Node | None:
        return plus(self._products(u, v, given))

    def _products(self, u: Node, v: Node, given: Conditions) -> Iterator[Node]:
        for i, s in enumerate(self.reader.terms(u)):
            for j, t in enumerate(self.reader.terms(v)):
                a, b = column(s.source), column(t.source)
                is_doubled = u is v and u.is_scalar and i != j
                if (is_doubled and i > j) or self._are_apart(a, b, given):
                    continue
                is_stated = a is b and not given and not parts_of(a) and not self.parents(s.source)
                if is_stated and is_short(noise := self.block(s.source).noise):
                    inner = picked(noise, s.picks, t.picks)
                else:
                    inner = picked(self._between(a, b, given), s.picks, t.picks)
                if s.coefficient is t.coefficient and s.coefficient.is_scalar:
                    sides = [squared(s.coefficient), inner]
                else:
                    sides = [s.coefficient, inner, transposed(t.coefficient)]
                if inner.is_scalar and all(side.is_scalar for side in sides):
                    sides.sort(key=lambda side: side is inner)
                yield product(*[build.TWO] * is_doubled, *sides)

    def _are_apart(self, a: Node, b: Node, given: Conditions) -> bool:
        if a is b:
            return False
        left, right, seen = self.upstream((a,)), self.upstream((b,)), self.upstream(given)
        return left.isdisjoint(right) and (seen.isdisjoint(left) or seen.isdisjoint(right))

    def _weighted(self, node: Node, given: Conditions, factor: Node) -> Node:
        """Cov(node, observed)*inv(Var(observed))*factor, for the latest observation."""
        observed, _, earlier = self.split(given)
        cross, inverse = self.covariance(node, observed, earlier), self.inverse(given)
        if inverse.op != "div":
            return build.times(build.times(cross, inverse), factor)
        if cross is factor:
            return self._noting(build.div(build.power(cross, build.TWO), inverse.args[1]), given)
        return build.times(self._noting(build.div(cross, inverse.args[1]), given), factor)

    def _noting(self, inverse: Node, given: Conditions) -> Node:
        observed = brief(self.split(given).observed)
        self.work.failures[inverse] = f"{observed} has a singular covariance, so it has no density to condition on"
        return inverse

    @cached_method
    def inverse(self, given: Conditions) -> Node:
        """Of the latest observation's covariance. A singular one has its pseudo-inverse, if the value is possible."""
        observed, value, earlier = self.split(given)
        spread = self.covariance(observed, observed, earlier)
        block = self._as_block(observed)
        has_noise = block and block not in self.upstream(earlier) and is_regular(self.work, self.block(block).noise)
        if has_noise or is_regular(self.work, spread) is not False:
            return build.div(ONE, spread) if spread.is_scalar else self._noting(build.make("inv", spread), given)
        gap = build.sub(value, self.mean(observed, earlier))
        inverse = build.make("pinv", spread)
        stated = " and ".join(map(brief, given))
        self._possible[given] = self.work.guard(
            build.compare(
                "=", build.make("norm", build.sub(build.times(build.times(spread, inverse), gap), gap)), ZERO
            ),
            f"the condition {stated} is impossible: the covariance is singular, and rules that value out",
        )
        return inverse


def is_regular(work: Inference, covariance: Node) -> bool | None:
    """Whether a covariance is invertible, by its form or by the givens; None if neither settles it."""
    declared = work.sheet.properties(covariance.name)
    if covariance.op == "eye" or declared & {"positive definite", "invertible"}:
        return True
    if "positive" in declared and covariance.is_scalar:
        return True
    is_scaled = covariance.op in ("mul", "div", "pow") and covariance.args[1].is_scalar
    is_scaled |= covariance.op == "inv" or (covariance.op == "mul" and covariance.args[0].is_scalar)
    is_scaled &= covariance.is_scalar or covariance.op != "pow"
    if is_scaled and all(is_regular(work, arg) for arg in covariance.args):
        return True
    if work.derived.free_symbols(covariance) or covariance.reads_locals:
        return None
    with suppress(SheetError):
        size = covariance if covariance.is_scalar else build.make("det", covariance)
        return work.evaluator.truth(build.compare("!=", size, ZERO))
    return None


def is_short(parameter: Node) -> bool:
    """Whether it reads better in a formula than the name of its mean or its covariance would."""
    return parameter.op in ("name", "number", "zeros", "eye") or (
        parameter.op in ("mul", "div") and all(map(is_short, parameter.args))
    )


def stack(columns: Sequence[Node]) -> Node:
    if len(columns) == 1:
        return columns[0]
    return build.matrix(columns) if all(part.is_scalar for part in columns) else build.make("vcat", *columns)


def filled_with(value: Node, like: Node) -> Node:
    return product(value, filled("ones", like)) if value.is_scalar and not like.is_scalar else value


def transposed(node: Node) -> Node:
    return node if node.is_scalar else build.flipped(node)


def squared(factor: Node) -> Node:
    size = factor.args[0] if factor.op == "neg" else factor
    return ONE if size is ONE else build.power(size, build.TWO)


def _rows(node: Node) -> list[Node]:
    return [column(part) for part in parts_of(node)] or [node]


def _zeros(u: Node, v: Node) -> Node:
    return filled("zeros", build.times(u, transposed(v)))


def _axis(piece: Node) -> int:
    return 2 if piece.args[1] is ALL or whole(piece).shape.is_row else 1
