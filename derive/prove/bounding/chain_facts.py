"""A chain of bounds as a proof. The search only proposes it: the fact for each link is made by the core's rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from derive.algebra.normal import signs
from derive.algebra.normal.poly import ZERO, GiveUp, Poly
from derive.core import build
from derive.core.errors import SheetError
from derive.core.steps import Link
from derive.core.tree import Node
from derive.prove.bounding import reshaping
from derive.prove.bounding.bench import Bench, Change
from derive.prove.bounding.bound_chains import Search
from derive.prove.bounding.reshaping import Loops, logarithm
from derive.prove.setting import Setting
from derive.prove.tactics.inequalities import InequalityProver
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

# The steps to find a chain, and then to prove its links. They are taken from no other tactic.
STEPS = 14_000
IMAGES: dict[str, Callable[[Node], Node]] = {"square": reshaping.squared, "log": logarithm}
_UNDOING = {"exp": "log", "log": "exp", "sqrt": "square"}
Chain = tuple[Node, list[Link]]


def _is_root(node: Node) -> bool:
    return node.op == "norm" or node.function in ("sqrt", "abs")


def _ways(bench: Bench, a: Node, relation: str, b: Node) -> Iterator[tuple[str, list[tuple[Node, Node]]]]:
    """Each way to restate the inequality, with the pairs of sides that are then to be compared."""
    order = 1 if "<" in relation else -1
    smaller, larger = (a, b)[::order]
    inner = smaller.args[0] if smaller.function == "abs" else smaller
    is_difference = inner is not smaller and inner.op == "sub"
    # f(a) − f(b) against max |a − b| is bounded on each side in turn.
    is_lipschitz = is_difference and any(part.kind == "max" for part in larger.walk())
    if is_lipschitz and larger.free.keys() >= inner.free.keys() and not any(x.op == "matmul" for x in inner.walk()):
        yield "abs", [(build.sub(*inner.args[::side]), larger)[::order] for side in (1, -1)]  # type: ignore[misc]
    yield "plain", [(a, b)]
    has_roots = any(_is_root(part) for side in (a, b) for part in reshaping.factors(side).above)
    if has_roots and all(side.free and bench.is_nonnegative(side) for side in (a, b)):
        yield "square", [(reshaping.squared(a), reshaping.squared(b))]
    parts = [*a.walk(), *b.walk()]
    has_products = any(part.kind == "prod" or (part.op == "pow" and part.args[1].free) for part in parts)
    if has_products and bench.is_positive(a) and bench.is_positive(b):
        yield "log", [(logarithm(a), logarithm(b))]


def chains(bench: Bench, a: Node, relation: str, b: Node) -> tuple[str, list[Chain]] | None:
    """The first way of restating the inequality in which each pair of sides has a chain."""
    for way, pairs in _ways(bench, a, relation, b):
        found: list[Chain] = []
        for first, last in pairs:
            if not (links := Search(bench, first, relation, last).chain()):
                break
            found.append((first, links))
        else:
            return way, found
    return None


def by_chain(setting: Setting, p: Poly, is_strict: bool) -> Fact | None:
    """The fact p ≥ 0, where p is the difference of the claim's sides, or any entry of it."""
    ctx, writer, sides = setting.ctx, setting.writer, setting.parts if setting.solved else setting.stated
    steps, named, ctx.steps = ctx.steps, dict(writer.locals), STEPS
    try:
        bench, whole = Bench(setting), build.sub(*sides)
        if not whole.is_scalar:
            if not whole.shape.is_column or len(p.indices) != 1:
                return None
            sides = tuple(reshaping.entry(side, bench.any_entry(build.rows(whole), p.indices[0])) for side in sides)
        a, b = (_written_out(bench, side) for side in sides)
        found = chains(bench, a, setting.relation, b)
        ctx.steps = STEPS
        smaller, larger = (a, b) if "<" in setting.relation else (b, a)
        fact = found and _Prover(bench).of_chains(*found, smaller, larger, is_strict)
        return facts.restated(ctx, p, fact) if fact else None
    except SheetError:
        return None
    finally:
        ctx.steps, writer.locals = steps, named


def _written_out(bench: Bench, side: Node) -> Node:
    links = bench.with_scalars_opened(side)
    return reshaping.with_indices(reshaping.with_means_written(links[-1].node if links else side))


class _Prover:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.ctx = bench, bench.ctx

    def of_chains(self, way: str, found: Sequence[Chain], smaller: Node, larger: Node, is_strict: bool) -> Fact | None:
        ctx, value = self.ctx, self.bench.value
        shown = [fact for chain in found if (fact := self._of_chain(*chain))]
        if len(shown) < len(found):
            return None
        if way == "plain":
            return shown[0]
        prove = partial(self._from, shown)
        if way == "abs":
            gap, cases = value(larger) - value(smaller), [signs.NONNEGATIVE, signs.NEGATIVE]
            return facts.by_cases(ctx, gap, is_strict, value(smaller.args[0]), cases, prove)
        return facts.by_monotonicity(ctx, way, value(larger), value(smaller), is_strict, prove)

    def _from(self, shown: Sequence[Fact], p: Poly, is_strict: bool) -> Fact | None:
        restated = (facts.restated(self.ctx, p, fact) for fact in shown if fact.is_strict or not is_strict)
        return facts.by_signs(self.ctx, p, is_strict) or next(filter(None, restated), None)

    def _of_chain(self, start: Node, links: Sequence[Link]) -> Fact | None:
        found, order = [], 1 if any("<" in link.relation for link in links) else -1
        for before, link in zip([start, *[link.node for link in links]], links):
            low, high = (before, link.node)[::order]
            if not (fact := self._below(low, high, link.relation, ())):
                return None
            found.append(fact)
        return facts.total(self.ctx, found)

    def _below(self, low: Node, high: Node, relation: str, loops: Loops) -> Fact | None:
        bench, ctx, ends = self.bench, self.ctx, frozenset((low, high))
        gap, is_strict = bench.value(high, loops) - bench.value(low, loops), "=" not in relation
        given = [facts.by_signs(ctx, ZERO)] if relation == "=" else list(bench.instances.get(ends, list)())
        if relation != "=" and (change := bench.changes.get(ends)):
            with suppress(GiveUp):
                given.append(self._of_whole(change, relation, loops))
        known = [fact for fact in given if fact]
        return self._from(known, gap, is_strict) or self._search(gap, is_strict, (low, high), known)

    def _search(self, p: Poly, is_strict: bool, hints: Sequence[Node], given: Sequence[Fact] = ()) -> Fact | None:
        trees = [self.bench.unfolded(node) for node in hints]
        return InequalityProver(self.ctx, self.bench.reader, trees, given).prove(p, is_strict)

    def _of_whole(self, change: Change, relation: str, loops: Loops) -> Fact | None:
        """What a bound on one argument says of the whole; for a power or the like, only the bound itself."""
        bench, ctx, (whole, place, low, high) = self.bench, self.ctx, change
        inside = (*loops, whole) if whole.op == "fold" else loops
        if not (fact := self._below(low, high, relation, inside)):
            return None
        if whole.op == "fold" and whole.kind == "sum":
            return facts.summed(ctx, [bench.index_of(inside)], fact)
        if whole.op == "fold":
            least = bench.value(low if whole.kind == "max" else build.neg(high), inside)
            return theorems.of_maxima(ctx, bench.index_of(inside), least, fact)
        if whole.function in _UNDOING:
            a, b = (bench.value(build.with_argument(whole, 0, part), loops) for part in (high, low))
            return facts.by_monotonicity(ctx, _UNDOING[whole.function], a, b, False, partial(self._from, [fact]))
        if whole.op not in ("mul", "div"):
            return fact
        scale = build.with_argument(
            whole, place, build.mul(low, high) if (whole.op, place) == ("div", 1) else build.ONE
        )
        size = self._search(
            bench.value(scale, loops) * (1 if bench.is_nonnegative(scale, loops) else -1), False, [scale]
        )
        return size and facts.product(ctx, [size, fact])
