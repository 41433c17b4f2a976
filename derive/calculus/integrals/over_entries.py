"""Integrands that are products and sums over entries, and sums of the powers of a matrix."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

from derive.algebra.properties.degree import degree, named
from derive.algebra.sign_sets import POSITIVE
from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.terms import write
from derive.calculus.integrals.circumstances import Circumstances, Stuck
from derive.calculus.integrals.written_lines import Working
from derive.core import build
from derive.core.build import ONE, TWO, ZERO, add, div, entrywise, make, mul, sub, times
from derive.core.names import scratch
from derive.core.substitute import fresh_local, replaced, substitute, transform
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

_TESTED_POWER = 512


class Separable:
    """A weight for each entry, times a quadratic in sums over the entries. The entries are then independent."""

    def __init__(self, lowering: Lowering, around: Circumstances, node: Node) -> None:
        self.lowering, self.tidy, self.around, self.node = lowering, lowering.tidy, around, node
        self.x = x = node.args[0]
        self.t, self.i = fresh_local("t", node, x), fresh_local("i", node, x)
        self.places = build.span(ONE, build.rows(x))
        # A letter for each sum, by its term.
        self.sums: dict[Node, Node] = {}

    def value(self, work: Working, close: Callable[[Node], Node], neat: Callable[[Node], Node]) -> Node:
        term = self.tidy.term(transform(self.node.args[1], self._logarithm_split))
        factors, others = [], term._replace(factors=())
        for base, power in term.factors:
            own = self._term(base, "prod") if base.function != "exp" else self._exponent(*base.args)
            factors += [self.tidy.term(own).raised(power)] if own else []
            others = others if own else others.times(self.tidy.term(base).raised(power))
        weight = self.tidy.visit(reduce(mul, [write([factor]) for factor in factors], ONE))
        polynomial = self._in_sums(write([others]))
        if degree(polynomial, named(*[letter.name for letter in self.sums.values()])) > 2:
            raise Stuck

        def integral(g: Node) -> Node:
            return close(make("integral", self.t, self.tidy.visit(mul(g, weight)), *self.node.args[2:]))

        mass = integral(ONE)
        means = {g: neat(div(integral(g), mass)) for g in self.sums}
        line = substitute(polynomial, {self.sums[g]: self._over("sum", mean) for g, mean in means.items()})
        for g, h in combinations_with_replacement(self.sums, 2):
            bend = self.lowering.derivative(self.lowering.derivative(polynomial, self.sums[g]), self.sums[h])
            if bend is not ZERO:
                spread = self._over("sum", neat(sub(div(integral(mul(g, h)), mass), mul(means[g], means[h]))))
                line = add(line, mul(self.tidy.visit(div(bend, TWO)) if g is h else bend, spread))
        whole = self._over("prod", mass)
        line = line if whole is ONE else whole if line is ONE else mul(line, whole)
        work.then(line, "the entries are independent, so their means and variances add" if means else "entry by entry")
        return line

    def _over(self, kind: str, each: Node) -> Node:
        if self.i in each.free:
            return build.fold(kind, self.i, self.places, each)
        count = build.rows(self.x)
        return self.tidy.visit(mul(count, each)) if kind == "sum" else each if each is ONE else build.power(each, count)

    def _term(self, node: Node, kind: str) -> Node | None:
        """The term, or the factor, for one entry, if the node is a sum or a product over the entries."""
        x, i, each = self.x, self.i, None
        if node.op == "fold" and node.kind == kind and self.tidy.covers(node.args[1], x.shape.rows):
            each = substitute(node.args[2], {node.args[0]: i}) if node.args[3] is build.ALWAYS else None
        vector = node.args[0] if node.op == "reduce" and node.kind == kind else None
        if kind == "sum" and node.op == "pow" and node.args[0].op == "norm" and node.args[1] is TWO:
            vector = build.power(node.args[0].args[0], TWO)
        if kind == "sum" and node.op == "matmul" and node.is_scalar:
            vector = mul(build.flipped(node.args[0]), node.args[1])
        if vector and vector.shape == x.shape:
            each = build.entry_of_operands(vector, i)
        each = each and replaced(each, build.index(x, i), self.t)
        return each if each and x in node.free and x not in each.free and each.is_scalar else None

    def _exponent(self, exponent: Node) -> Node | None:
        """The factor for one entry of exp(a Σ g + b Σ h)."""
        if self.x not in exponent.free:
            return None
        before, self.sums = self.sums, {}
        linear, own, self.sums = self._in_sums(exponent), self.sums, before
        origin = dict.fromkeys(own.values(), ZERO)
        if degree(linear, named(*[letter.name for letter in origin])) > 1:
            raise Stuck
        share = div(substitute(linear, origin), build.rows(self.x))
        parts = [mul(self.lowering.derivative(linear, letter), g) for g, letter in own.items()]
        return entrywise("exp", self.tidy.visit(reduce(add, parts, share)))

    def _in_sums(self, node: Node) -> Node:
        if self.x not in node.free:
            return node
        if each := self._term(node, "sum"):
            return self.sums.setdefault(each, build.local(scratch("sum", len(self.sums))))
        if node.op == "pow" and node.args[0].op == "norm" and node.args[1] is build.number(4):
            return build.power(self._in_sums(build.power(node.args[0], TWO)), TWO)
        if node.op not in ("add", "sub", "neg", "mul", "div", "pow") or not node.is_scalar:
            raise Stuck
        return build.rebuild(node, [self._in_sums(arg) for arg in node.args])

    def _logarithm_split(self, node: Node) -> Node:
        if node.function != "log" or self.x not in node.free or not node.is_scalar:
            return node
        term = self.tidy.term(node.args[0])
        varying, fixed = term.split(base for base, _ in term.factors if self.x in base.free)
        parts = [entrywise("log", write([fixed._replace(coefficient=term.coefficient)]))]
        for base, power in varying.factors:
            each = None if base.function == "exp" else self._term(base, "prod")
            if base.function != "exp" and not (each and self.around.plain_sign(each) == POSITIVE):
                return node
            entry = each and entrywise("log", substitute(each, {self.t: build.index(self.x, self.i)}))
            own = build.fold("sum", self.i, self.places, entry) if entry else base.args[0]
            parts.append(mul(build.number(power), own))
        return reduce(add, parts)


def as_powers(tidy: Simplifier, product: Node, x: Node) -> Node | None:
    """A product over data, with each power of what varies with x gathered into one."""
    if product.op == "reduce" and product.args[0].shape.is_column:
        i = fresh_local("i", product)
        product = build.fold(
            "prod", i, build.span(ONE, build.rows(*product.args)), build.entry_of_operands(*product.args, i)
        )
    if product.op != "fold" or x in (*product.args[1].free, *product.args[3].free):
        return None
    i, source, body, condition = product.args
    term = tidy.term(body)
    varying, fixed = term.split(base for base, _ in term.factors if x in base.free)

    def total(each: Node) -> Node:
        return tidy.visit(
            reduce(add, [build.fold("sum", i, source, write([own]), condition) for own in tidy.terms(each)])
        )

    factors = (
        [build.fold("prod", i, source, own, condition)]
        if (own := write([fixed._replace(coefficient=term.coefficient)])) is not ONE
        else []
    )
    factors = [build.power(own, total(ONE))] if factors and i not in own.free else factors
    for base, power in varying.factors:
        root, exponent = (
            base.args if base.op == "pow" else (None, base.args[0]) if base.function == "exp" else (base, ONE)
        )
        if root and i in root.free:
            return None
        whole = total(mul(build.number(power), exponent))
        factors.append(build.power(root, whole) if root else entrywise("exp", whole))
    return reduce(mul, factors)


def neumann(tidy: Simplifier, around: Circumstances, node: Node) -> Node:
    """Σ cᵏ L Mᵏ R as L (I − cM)⁻¹ R."""
    k, body, first, _ = node.args
    powers = [part for part in body.walk() if part.op == "matpow" and part.args[1] is k and k not in part.args[0].free]
    scales = [part for part in body.walk() if part.op == "pow" and part.args[1] is k and k not in part.args[0].free]
    if len(powers) != 1 or scales[1:] or not first.is_integer or first.value < 0:
        raise Stuck
    ratio = reduce(times, [part.args[0] for part in (*scales, *powers)])
    mark, unit = build.local("~power", ratio.shape), build.local("~scale")
    rest = replaced(reduce(lambda tree, part: replaced(tree, part, unit), scales, body), powers[0], mark)
    counts = [degree(rest, named(own.name)) for own in (mark, unit)]
    if (
        k in rest.free
        or counts != [1, len(scales)]
        or rest.contains("add", "sub")
        or not all(part.is_scalar for part in scales)
    ):
        raise Stuck
    # The powers tend to 0 if any one of them is small. With symbols the plainest such test is stated.
    is_open = bool(around.opened(ratio, with_givens=True).free)
    size = make("spectral_norm", ratio) if is_open else make("norm", make("matpow", ratio, build.number(_TESTED_POWER)))
    around.ask(build.compare("<", size, ONE), is_needed=False)
    whole = make("inv", sub(make("eye", build.rows(ratio)), ratio))
    whole = whole if first is ZERO else times(ratio if first is ONE else make("matpow", ratio, first), whole)
    return tidy.visit(substitute(rest, {mark: whole, unit: ONE}))
