"""The means and covariances of a linear-Gaussian model, given the values of some affine expressions.

Three rules do it all. Both are linear. A variable that no observation descends from is its mean plus independent
noise. Otherwise the latest observation is taken in by the Schur complement. On a chain that is the Kalman filter.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from derive.algebra.simplify.as_written import plus, product
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.caching import cached_method
from derive.core.errors import TooLarge
from derive.core.queries import Query
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.gaussian.affine_terms import parts_of, picked
from derive.probability.gaussian.gaussian_blocks import Blocks, Conditions
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import column, covariance_query, determinant, flipped, square, stack

MOST_COVARIANCES = 5000


class GaussianNet(Blocks):
    def __init__(self, work: Inference) -> None:
        super().__init__(work)
        self._count = 0
        # Where an observation's covariance is singular, the guard that its value is possible.
        self._possible: dict[Conditions, tuple[Node, ...]] = {}

    def mean(self, node: Node, given: Conditions) -> Node:
        return self.work.once(Query("E", (node,), given).node, lambda: self.guarded(self.mean_rule(node, given), given))

    def covariance(self, u: Node, v: Node, given: Conditions) -> Node:
        def rule() -> Reduction:
            self._count += 1
            if self._count > MOST_COVARIANCES:
                raise TooLarge(f"this takes too many covariances; the limit is {MOST_COVARIANCES:,}")
            return self.guarded(self.covariance_rule(u, v, given), given)

        return self.work.once(covariance_query(u, v, given), rule)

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
        return flipped(self.covariance(v, u, given))

    def _bilinear(self, u: Node, v: Node, given: Conditions) -> Node | None:
        return plus(self._products(u, v, given))

    def _products(self, u: Node, v: Node, given: Conditions) -> Iterator[Node]:
        for i, s in enumerate(self.reader.terms(u)):
            for j, t in enumerate(self.reader.terms(v)):
                a, b = column(s.source), column(t.source)
                is_doubled = u is v and u.is_scalar and i != j
                if (is_doubled and i > j) or self._are_independent(a, b, given):
                    continue
                is_stated = a is b and not given and not parts_of(a) and not self.parents(s.source)
                if is_stated and is_short(noise := self.block(s.source).noise):
                    inner = picked(noise, s.picks, t.picks)
                else:
                    inner = picked(self._between(a, b, given), s.picks, t.picks)
                if s.coefficient is t.coefficient and s.coefficient.is_scalar:
                    sides = [squared(s.coefficient), inner]
                else:
                    sides = [s.coefficient, inner, flipped(t.coefficient)]
                if inner.is_scalar and all(side.is_scalar for side in sides):
                    sides.sort(key=lambda side: side is inner)
                yield product(*[build.TWO] * is_doubled, *sides)

    def _are_independent(self, a: Node, b: Node, given: Conditions) -> bool:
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
            return self._noting(build.div(square(cross), inverse.args[1]), given)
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
        has_noise = block and block not in self.upstream(earlier) and is_invertible(self.work, self.block(block).noise)
        if has_noise or is_invertible(self.work, spread) is not False:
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


def is_invertible(work: Inference, covariance: Node) -> bool | None:
    """Whether a covariance is invertible, by its form or by the givens; None if neither settles it."""
    declared = work.sheet.properties(covariance.name)
    if covariance.op == "eye" or declared & {"positive definite", "invertible"}:
        return True
    if "positive" in declared and covariance.is_scalar:
        return True
    is_scaled = covariance.op in ("mul", "div", "pow") and covariance.args[1].is_scalar
    is_scaled |= covariance.op == "inv" or (covariance.op == "mul" and covariance.args[0].is_scalar)
    is_scaled &= covariance.is_scalar or covariance.op != "pow"
    if is_scaled and all(is_invertible(work, arg) for arg in covariance.args):
        return True
    test = build.compare("!=", determinant(covariance), ZERO)
    return None if covariance.reads_locals else work.truth_by_givens(test)


def is_short(parameter: Node) -> bool:
    """Whether it reads better in a formula than the name of its mean or its covariance would."""
    return parameter.op in ("name", "number", "zeros", "eye") or (
        parameter.op in ("mul", "div") and all(map(is_short, parameter.args))
    )


def squared(factor: Node) -> Node:
    size = factor.args[0] if factor.op == "neg" else factor
    return ONE if size is ONE else square(size)


def _rows(node: Node) -> list[Node]:
    return [column(part) for part in parts_of(node)] or [node]


def _zeros(u: Node, v: Node) -> Node:
    return filled("zeros", build.times(u, flipped(v)))
