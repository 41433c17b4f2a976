"""A search problem written out in scalars: trees whose only variables are the unknowns and some known numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce

from flint import fmpq

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import NIL, POSITIVE, declared, of_number, side
from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig, is_sum, letters_in
from derive.algebra.simplify.terms import Term, as_decimal, write
from derive.calculus.differential import Differential
from derive.calculus.lowering import Lowering
from derive.core import build
from derive.core.names import scratch
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.sheet import Sheet
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.exact.choosing import BLEND
from derive.exact.numbers import certain, closed_form, elementary
from derive.exact.numbers.reals import HALF, ONE, ZERO, Number, Real, Symbolic, Unknown, symbol, total

Point = Mapping[Node, Number]
# The bases and exponents of a product.
Factors = tuple[tuple[Node, int], ...]
# The coefficient of each monomial. A monomial is the sorted indices of its variables, each as often as its power.
Polynomial = dict[tuple[int, ...], Number]

MOST_DEGREE = 400
_MOST_TERMS = 5_000
_MOST_LETTERS = 60
_PRINTED_SIZE = 25


class Scalars:
    """`labels` say how each unknown prints. `domain` holds the words that restrict them all.

    `depth` counts the searches around this one. Their unknowns are constants here, so its own get other names.
    """

    def __init__(self, labels: Sequence[Node], domain: str, has_decimals: bool, depth: int = 0) -> None:
        self.domain = domain
        self._has_decimals = has_decimals
        self._lowering = Lowering(Sheet(""))
        self.tidy = self._lowering.tidy
        self.unknowns = [build.local(scratch("x", place) + scratch("") * depth) for place in range(len(labels))]
        self.labels = dict(zip(self.unknowns, labels))
        self.symbols = [symbol(Unknown(unknown, frozenset(domain.split()))) for unknown in self.unknowns]
        self.constants: dict[Node, Number] = {}
        # Comparisons with zero, to which a search along the line of one unknown keeps if they are in that alone.
        self.limits: list[Node] = []
        # The unknowns that only stand for kinks, so that it does not matter if they are not unique.
        self.auxiliary: list[Node] = []
        self._read: dict[Real, Node | None] = {}
        self._letters: dict[Number, Node] = {}
        self._closed_forms: dict[Node, Node] = {}
        self._restated: Callable[[Scalars, Node], Node] | None = None
        # Each function by cases of one form, written with ramps; None if it can't be.
        self.splines: dict[Node, Node | None] = {}
        self.derivative = cache(self._derivative)

    @property
    def where(self) -> str:
        """' on the positive numbers' if only those were searched, for use in a sentence; else ''."""
        if self.limits:
            return " inside the feasible set"
        return " on the positive numbers" if "positive" in self.domain or "nonnegative" in self.domain else ""

    @property
    def has_symbols(self) -> bool:
        return any(map(elementary.is_formula, self.constants.values()))

    def constant(self, number: Number) -> Node:
        """The number as a node: itself if it is rational, else a local that stands for it."""
        if type(number) is fmpq:
            return build.number(as_fraction(number))
        if number not in self._letters:
            self._letters[number] = build.local(scratch("c", len(self.constants)))
            self.constants[self._letters[number]] = number
        return self._letters[number]

    def printed(self, node: Node) -> Node | None:
        """The node as a reader would see it; None if that would be long, or if a number in it has no short form."""
        forms = {
            part: self._closed_forms.get(part) or closed_form.closed_form(self.constants[part], _PRINTED_SIZE)
            for part in node.free
            if part in self.constants
        }
        if None in forms.values():
            return None
        node = substitute(node, {**self.labels, **{letter: form for letter, form in forms.items() if form}})
        if self._has_decimals:
            node = transform(node, self._in_decimals)
        return node if self.tidy.weight(node) <= 2 * _PRINTED_SIZE else None

    def _in_decimals(self, node: Node) -> Node:
        if node.op == "div" and node.args[1].op == "number":
            return write([term._replace(decimal=True) for term in self.tidy.terms(node)])
        return (node.op == "number" and as_decimal(node.value)) or node

    def read(self, number: Number, restated: Callable[[Scalars, Node], Node] | None = None) -> Node:
        """A number that was worked out from `symbols`, as a tree. `restated` rewrites each value by cases in it."""
        self._restated = restated
        return self.tidy.visit(self._as_tree(number) or self.constant(number))

    def _as_tree(self, number: Number) -> Node | None:
        if type(number) is not Real or not number.flags:
            return None
        if number.op == "symbol":
            return number.detail.node if number.detail.node in self.labels else None
        if number not in self._read:
            parts = [self._as_tree(arg) for arg in number.args]
            nodes = [part or self.constant(arg) for part, arg in zip(parts, number.args)] if any(parts) else []
            self._read[number] = self._build(number.op, nodes) if nodes else None
            if number.detail is BLEND and self._restated and (blend := self._read[number]):
                self._read[number] = self._restated(self, blend)
        return self._read[number]

    def _build(self, op: str, args: list[Node]) -> Node:
        if op == "sum":
            return reduce(build.add, args)
        if op == "pow" and self.varies(args[1]):
            logarithm = build.entrywise("log", args[0])
            rate = logarithm if self.varies(logarithm) else self.folded(logarithm)
            return build.entrywise("exp", build.mul(args[1], rate))
        if op in ("log2", "log10"):
            scale = self.folded(build.entrywise("log", build.number(int(op[3:]))))
            return build.div(build.entrywise("log", *args), scale)
        return build.make(op, *args) if op in elementary.ARITHMETIC else build.entrywise(op, *args)

    def folded(self, node: Node) -> Node:
        """A node with no unknown, evaluated and made one `constant`."""
        letter = self.constant(self.value(node))
        if not node.free:
            self._closed_forms.setdefault(letter, node)
        return letter

    def varies(self, node: Node) -> bool:
        return any(variable not in self.constants for variable in node.free)

    def unknowns_in(self, node: Node) -> list[Node]:
        return [unknown for unknown in self.unknowns if unknown in node.free]

    def value(self, node: Node, point: Point | None = None) -> Number:
        return self.values([node], point or {})[0]

    def values(self, nodes: Sequence[Node], point: Point) -> list[Number]:
        """The nodes' values at the point. On balls, raises Imprecise unless each is defined all over them."""
        done = dict(point)

        def visit(node: Node) -> Number:
            if node not in done:
                if node.op == "number":
                    done[node] = as_fmpq(node.value)
                elif node.op == "local":
                    done[node] = self.constants[node]
                elif node.op == "compare":
                    done[node] = elementary.compare(node.relation, *map(visit, node.args))
                else:
                    done[node] = elementary.OPERATIONS[node.function or node.op](*[visit(arg) for arg in node.args])
            return done[node]

        return [visit(node) for node in nodes]

    def _derivative(self, node: Node, variable: Node) -> Node:
        return self.tidy.visit(Differential(self._lowering, {variable: build.ONE}).of(node) or build.ZERO)

    def substituted(self, node: Node, values: Mapping[Node, Node]) -> Node:
        return self.tidy.visit(substitute(node, values))

    def linear_root(self, node: Node, unknown: Node, derivative: Node) -> Node:
        """Where a node that is linear in the unknown, with this derivative, is zero."""
        return build.div(build.neg(self.substituted(node, {unknown: build.ZERO})), derivative)

    def minus(self, node: Node, number: Number) -> Node:
        return self.tidy.visit(build.sub(node, self.constant(number)))

    def split(self, term: Term) -> tuple[Number, Factors]:
        """A term as its known factor, and the powers that hold unknowns."""
        known, varying = term.split(base for base, _ in term.factors if not self.varies(base))
        coefficient: Number = as_fmpq(known.coefficient)
        for base, exponent in known.factors:
            coefficient *= elementary.power(self.value(base), fmpq(exponent))
        return coefficient, varying.factors

    def summands(self, node: Node) -> list[tuple[Number, Factors]]:
        """The split terms of a sum, with known multiples of inner sums multiplied out."""
        found = []
        for coefficient, factors in map(self.split, self.tidy.terms(node)):
            if len(factors) == 1 and factors[0][1] == 1 and is_sum(factors[0][0]):
                found += [(coefficient * inner, powers) for inner, powers in self.summands(factors[0][0])]
            else:
                found.append((coefficient, factors))
        return found

    def joined(self, summands: Sequence[tuple[Number, Factors]]) -> Node:
        parts = [build.mul(self.constant(number), product(factors)) for number, factors in summands]
        return self.tidy.visit(reduce(build.add, parts or [build.ZERO]))

    def polynomial(self, node: Node, letters: Mapping[Node, int], most_degree: int) -> Polynomial | None:
        """The node as a polynomial in the letters; None unless it is written as one of at most this degree."""
        if node in letters:
            return {(letters[node],): ONE}
        if self.varies(node) and self.tidy.terms(node)[0].factors == ((node, 1),):
            return None
        collected: dict[tuple[int, ...], list[Number]] = {}
        for coefficient, factors in map(self.split, self.tidy.terms(node)):
            part: Polynomial = {(): coefficient}
            for base, exponent in factors:
                inner = self.polynomial(base, letters, most_degree) if exponent > 0 else None
                if inner is None or degree(part) + exponent * degree(inner) > most_degree:
                    return None
                for _ in range(exponent):
                    part = _multiplied(part, inner)
            for monomial, number in part.items():
                collected.setdefault(monomial, []).append(number)
        return {monomial: total(numbers) for monomial, numbers in collected.items()}

    def affine(self, node: Node, unknowns: Mapping[Node, int]) -> list[Number] | None:
        """The coefficient of each unknown, and last the constant."""
        found = self.polynomial(node, unknowns, 1)
        if found is None:
            return None
        return [*[found.get((place,), ZERO) for place in range(len(unknowns))], found.get((), ZERO)]

    def coefficients(self, node: Node, letter: Node) -> list[Number] | None:
        """The coefficients of a polynomial in one letter, constant first and with no leading zero; else None."""
        found = self.polynomial(node, {letter: 0}, MOST_DEGREE)
        if found is None:
            return None
        listed = [found.get((0,) * power, ZERO) for power in range(degree(found) + 1)]
        while listed and certain.is_zero(listed[-1]):
            listed.pop()
        return listed

    def varying_letters(self, node: Node) -> list[Node]:
        """The unknowns and the functions of them, in which the node is a rational function."""
        return [letter for letter in dict.fromkeys(letters_in(self.tidy, node)) if self.varies(letter)]

    def fractions(self, node: Node) -> RationalFunctions:
        return RationalFunctions.of(self.tidy, node, _MOST_LETTERS, MOST_DEGREE, _MOST_TERMS)

    def factorised(self, node: Node) -> Term:
        """The node over one denominator and in factors, if that is not too long; else as it is."""
        try:
            fractions = self.fractions(node)
            above, below = map(fractions.factors, fractions.fraction(node))
        except TooBig:
            return self.tidy.term(node)
        return above.times(below.raised(-1))

    def in_factors(self, node: Node) -> Node:
        return write([self.factorised(node)])

    def signs(self, node: Node, positive: frozenset[Node] = frozenset()) -> int:
        """The signs that the node can have where it has a value, if the parts in `positive` are positive."""

        def known(part: Node) -> int | None:
            if part in positive or part in self.labels:
                return POSITIVE if part in positive else declared(self.domain.split())
            with suppress(Symbolic):
                return None if self.varies(part) else of_number(certain.sign(self.value(part)))
            return None

        return sign(write(self.tidy.terms(node)), known)

    def evident_sign(self, node: Node, positive: frozenset[Node] = frozenset(), strict: bool = True) -> int:
        """1 or -1 where its form shows that the node has that sign, else 0. Unless `strict`, the node may also be 0."""
        found = self.signs(node, positive)
        return 0 if found == NIL or (strict and found & NIL) else side(found)


def is_in_domain(domain: str, x: Number) -> bool:
    """Whether the number is positive, nonnegative or an integer, as `domain` asks. Raises as `certain.sign` does."""
    if domain not in ("", "integer") and certain.sign(x) < ("positive" in domain):
        return False
    return "integer" not in domain or not certain.sign(x - elementary.FUNCTIONS["floor"](x + HALF))


def product(factors: Factors) -> Node:
    return write([Term(build.ONE.value, factors)])


def places(unknowns: Sequence[Node]) -> dict[Node, int]:
    return {unknown: place for place, unknown in enumerate(unknowns)}


def degree(polynomial: Iterable[tuple[int, ...]]) -> int:
    return max(map(len, polynomial), default=0)


def _multiplied(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > 100 * _MOST_TERMS:
        raise TooBig
    result: Polynomial = {}
    for left, x in a.items():
        for right, y in b.items():
            monomial = tuple(sorted(left + right))
            result[monomial] = result.get(monomial, ZERO) + x * y
    return result
