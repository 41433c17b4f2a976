"""Numbered polynomial equations, solved by substitution and by cases. The shortest way that is found is told."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import combinations, islice
from math import prod
from operator import mul
from typing import Any, NamedTuple

from flint import fmpq, fmpq_poly

from derive.algebra.simplify.rational_functions import RationalFunctions, letters_in
from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.algebraic import pure_roots, real_roots
from derive.exact.numbers.reals import Number, ball_at
from derive.solve.by_hand.provisos import Stuck
from derive.solve.quoting import short_form
from derive.solve.scalarised import Scalars

_MOST_STATES, _MOST_TRIED, _MOST_LENGTH, _MOST_DEGREE, _MOST_TERMS = 300, 3, 220, 24, 40
_COUNTS = {2: "two", 3: "three"}
Point = dict[Node, Number]
Polynomials = tuple[Any, ...]
# Each polynomial that is zero, by its equation's number; and whether it has changed since it was printed.
Equations = dict[int, tuple[Any, bool]]


class _Way(NamedTuple):
    """A sentence and what follows it: one way on, several cases, or none after a contradiction."""

    length: int
    words: Phrase = ()
    then: tuple[_Way, ...] = ()
    # The place of the letter that it settles, and the polynomial that is then zero.
    settles: tuple[int, Any] | None = None
    # At the end, what is known not to be zero.
    end: Polynomials | None = None


class _Told(NamedTuple):
    """How a sentence brings in an equation. It is `shown` if it is not as it was last printed."""

    opening: Phrase
    shown: Node | None
    name: str
    since: Phrase

    def giving(self, *result: str | Node) -> Phrase:
        if self.shown is None:
            return (f"By {self.name}, ", *result, *self.since, ".")
        return (*self.opening, self.shown, *(", so ", *result) * (result != (self.shown,)), *self.since, ".")


class Cases:
    """The first of the `zeros` are a Lagrangian's derivatives by the `unknowns`, and the rest are constraints."""

    def __init__(
        self, scalars: Scalars, zeros: list[Node], unknowns: list[Node], multipliers: list[Node], positive: list[Node]
    ) -> None:
        self.scalars, self.unknowns, self.sought, self.positive = scalars, unknowns, multipliers + unknowns, positive
        known = {
            letter: None for zero in zeros for letter in letters_in(scalars.tidy, zero) if letter not in self.sought
        }
        if any(scalars.varies(letter) or certain.sign(scalars.value(letter)) <= 0 for letter in known):
            raise Stuck
        self.field = RationalFunctions(scalars.tidy, [*known, *self.sought], _MOST_DEGREE, _MOST_TERMS)
        self.letters, self.gens, self.fixed = self.field.letters, self.field.ring.gens(), len(known)
        self.fractions, self._ways = list(map(self.field.fraction, zeros)), dict[str, _Way | None]()

    def solved(self) -> tuple[list[Step], list[Point]]:
        """The steps and all the solutions. What a step says is checked at each solution that it leads to."""
        equations = {number: (top, False) for number, (top, _) in enumerate(self.fractions, 1)}
        below = [self.gens[self.letters.index(x)] for x in self.positive] + [bottom for _, bottom in self.fractions]
        way = self._best(equations, _with_factors((), *below))
        if way is None or way.length > _MOST_LENGTH:
            raise Stuck
        return self._told(way, ())

    def _held(self, polynomial: Any) -> list[int]:
        return [place for place, power in enumerate(polynomial.degrees()) if power > 0 and place >= self.fixed]

    def _is_in_one(self, polynomial: Any) -> bool:
        """Whether it has one unknown, and rational coefficients."""
        return len(self._held(polynomial)) == 1 and not any(polynomial.degrees()[: self.fixed])

    def _not_zero(self, factors: Sequence[Any]) -> Phrase:
        return listed([(self._compared(factor, "!="),) for factor in factors])

    def _is_nonzero(self, factor: Any, known: Polynomials) -> bool:
        """Whether it is known not to be zero, or is a sum of terms of one sign that are not all zero."""
        if not self._held(factor):
            return bool(certain.sign(self.scalars.value(self._node(factor))))
        if self._is_in_one(factor) and not self._roots(self._held(factor)[0], factor, {}):
            return True
        terms = [[(place, m[place]) for place in self._held(factor) if m[place]] for m in factor.monoms()]
        is_signed = all(k % 2 == 0 or self.letters[place] in self.positive for term in terms for place, k in term)
        is_strict = any(all(self.gens[place] in known for place, _ in term) for term in terms)
        return factor in known or (is_signed and is_strict and len({x > 0 for x in factor.coeffs()}) == 1)

    def _node(self, polynomial: Any) -> Node:
        return write(self.field.terms(polynomial))

    def _compared(self, polynomial: Any, relation: str = "=") -> Node:
        terms = self.field.terms(polynomial / polynomial.factor()[0])
        left, right = [t for t in terms if t.coefficient > 0], [t.scaled(-1) for t in terms if t.coefficient < 0]
        if not any(term.factors for term in left):
            left, right = right, left
        if len(left) + len(right) > 2 or not right:
            left, right = [t for t in terms if t.factors], [t.scaled(-1) for t in terms if not t.factors]
        return build.compare(relation, write(left), write(right))

    def _best(self, equations: Equations, known: Polynomials) -> _Way | None:
        equations = {number: pair for number, pair in equations.items() if not pair[0].is_zero()}
        if (key := str((equations, sorted(map(str, known))))) not in self._ways and len(self._ways) < _MOST_STATES:
            self._ways[key] = None
            moves = sorted(self._moves(equations, known), key=lambda move: move[0])
            ways = islice(filter(None, (move() for _, move in moves)), _MOST_TRIED if moves and moves[0][0] > 0 else 1)
            self._ways[key] = min(ways, key=lambda way: way.length, default=None)
        return self._ways.get(key) if equations else _Way(0, end=known)

    def _moves(self, equations: Equations, known: Polynomials) -> Iterator[tuple[int, Any]]:
        """Each thing that can be done next, after a guess at how long it makes the working."""
        for number, (whole, is_new) in equations.items():
            factors = [factor for factor, _ in whole.factor()[1]]
            alive = sorted((f for f in factors if not self._is_nonzero(f, known)), key=lambda f: (len(f), str(f)))
            divisor = prod((f**k for f, k in whole.factor()[1] if len(f) == 1 and f not in alive), start=whole**0)
            spent = [
                f for f in factors if len(f) > 1 and f not in alive and (f in known or self._held(whole / divisor)[1:])
            ]
            name = f"({number})" if number else "this case's equation"
            if not alive:
                held = [self.gens[place] for place in self._held(whole) if all(map(any, whole.monoms()))]
                spent = [f for f in known if f in factors or f in held]
                becomes = ("becomes ", self._compared(whole), ", which ") if self._held(whole) else ()
                since = (", as ", *self._not_zero(spent)) if spent else ()
                yield -1, partial(_Way, 2, (f"Then {name} ", *becomes, "cannot hold", *since, "."))
                return
            since = (", as ", *self._not_zero(spent)) if spent else ()
            opening = (
                ("Divided by ", self._node(divisor), f", {name}")
                if self._held(divisor)
                else (f"Equation {name}" if number else name.capitalize(),)
            )
            whole, zero = whole / divisor, reduce(mul, alive)
            factorised = build.compare("=", write([self.field.factors(whole / whole.factor()[0])]), build.ZERO)
            shown = factorised if len(whole) > 2 and (spent or alive[1:]) else self._compared(whole)
            is_shown = is_new or len(factors) > 1
            told = _Told(
                (*opening, " becomes " if is_new or self._held(divisor) else " is "),
                shown if is_shown else None,
                name,
                since,
            )
            others = {other: pair for other, pair in equations.items() if other != number}
            is_early = number > len(self.unknowns) >= min(equations) and zero.total_degree() > 1
            length = 2 + len(whole) * is_shown + 20 * (is_early and len(self._held(zero)) > 1)
            for place in self._held(zero):
                is_elsewhere = any(place in self._held(other) for other, _ in others.values())
                low, *higher = _by_power(zero, place).items()
                if self._is_in_one(zero) and not is_elsewhere and zero.total_degree() > 1:
                    yield length, partial(self._by_roots, length, told, place, zero, others, known)
                elif len(higher) + bool(low[0]) == 1 and (not alive[1:] or zero.degrees()[place] > 1):
                    guess = len(zero) > 1 and length + len(zero) + 4 * (self.letters[place] in self.unknowns)
                    yield guess, partial(self._by_putting, guess, told, number, place, zero, equations, known)
            for cases in [alive, *_paired(alive)] if alive[1:] else ():
                either = told._replace(shown=factorised).giving(
                    "there are " + _COUNTS.get(len(cases), "several") + " cases"
                )
                yield length + 2, partial(self._by_cases, length, either, number, cases, equations, known)

    def _by_roots(self, length: int, told: _Told, place: int, zero: Any, rest: Equations, known: Any) -> _Way | None:
        letter, roots = self.letters[place], self._roots(place, zero, {})
        kept = [root for root in roots if letter not in self.positive or certain.sign(root) > 0]
        sign: Phrase = (", since ", build.compare(">", letter, build.ZERO)) if kept != roots else ()
        if not kept:
            return _Way(length, told.giving("there is no real solution", *sign))
        after = self._best(rest, known)
        words = told.giving(*_values(letter, kept), *sign)
        return after and _Way(length + after.length, words, (after,), (place, zero))

    def _by_putting(
        self, length: int, told: _Told, number: int, place: int, zero: Any, equations: Equations, known: Polynomials
    ) -> _Way | None:
        """The equation is a·xᵏ = b, and the others have x only as powers of xᵏ."""
        parts, power = _by_power(zero, place), int(zero.degrees()[place])
        a, b = parts[power], -parts.get(0, 0 * zero)
        if any(
            k % power
            for other, _ in equations.values()
            if other is not equations[number][0]
            for k in _by_power(other, place)
        ):
            return None
        doubtful = [f for f, _ in a.factor()[1] if not self._is_nonzero(f, known)]
        is_nonzero = not b.is_zero() and all(self._is_nonzero(f, known) for f, _ in b.factor()[1])
        if not is_nonzero and not all((b % f).is_constant() and b % f for f in doubtful):
            if not a.gcd(b).is_constant() or 0 in equations:
                return None
            both = self._case((self._compared(doubtful[0]),), {0: (doubtful[0], False), **equations}, known)
            other = self._case((self._compared(doubtful[0], "!="),), equations, (*known, doubtful[0]))
            return both and other and _Way(both.length + other.length, (), (both, other))

        def put(polynomial: Any) -> Any:
            parts = _by_power(polynomial, place)
            top = max(parts) // power
            found: Any = sum(part * b ** (k // power) * a ** (top - k // power) for k, part in parts.items())
            while not found.is_zero() and top and not (common := found.gcd(a)).is_constant():
                found /= common
            return found

        rest = {n: (put(p), is_new or place in self._held(p)) for n, (p, is_new) in equations.items() if n != number}
        if any(len(p) > _MOST_TERMS or p.total_degree() > _MOST_DEGREE for p, _ in rest.values()):
            return None
        letter = self._node(self.gens[place] ** power)
        formula = write([self.field.factors(b).times(self.field.factors(a).raised(-1))]) if b else build.ZERO
        words = told.giving(*(*self._not_zero(doubtful), " and ") * bool(doubtful), build.compare("=", letter, formula))
        facts = {
            fact_place: put(f) for fact_place, f in enumerate(known) if not any(k % power for k in _by_power(f, place))
        }
        if broken := [known[own] for own, fact in facts.items() if fact.is_zero()]:
            return _Way(length, (*words, " That contradicts ", self._compared(broken[0], "!="), "."))
        more = [b] * (self.gens[place] in known) + [self.gens[place]] * is_nonzero
        after = self._best(rest, _with_factors(known, a, *facts.values(), *more))
        return after and _Way(length + len(b) + after.length, words, (after,), (place, zero))

    def _by_cases(
        self, length: int, words: Phrase, number: int, cases: list[Any], equations: Equations, known: Polynomials
    ) -> _Way | None:
        ways = []
        for own, case in enumerate(cases):
            tests = (
                self._compared(case),
                *[self._compared(f, "!=") for f in cases[:own] if not self._is_in_one(f * case)],
            )
            if not (
                way := self._case(
                    tests,
                    {number: (case, False)} | equations | {number: (case, False)},
                    _with_factors(known, *cases[:own]),
                )
            ):
                return None
            ways.append(way)
        return _Way(length + sum(way.length for way in ways), words, tuple(ways))

    def _case(self, tests: Sequence[Node], equations: Equations, known: Polynomials) -> _Way | None:
        if not (way := self._best(equations, known)):
            return None
        if way.settles and way.words[1:] == (tests[0], ".") and way.then:
            way = way._replace(words=())
        others: Phrase = (", with ", *listed([(test,) for test in tests[1:]])) if tests[1:] else ()
        return _Way(way.length + 3, ("Case ", tests[0], *others, ":"), (way,))

    def _roots(self, place: int, zero: Any, point: Point) -> list[Number]:
        parts: dict[int, Any] = {
            k: self.scalars.value(self._node(part), point) for k, part in _by_power(zero, place).items()
        }
        top = max(parts)
        if parts.keys() <= {0, top}:
            return pure_roots(-parts.get(0, fmpq()) / parts[top], top) if certain.sign(parts[top]) else []
        return real_roots(fmpq_poly([parts.get(k, 0) for k in range(top + 1)]))

    def _told(self, way: _Way, settled: tuple[tuple[int, Any], ...]) -> tuple[list[Step], list[Point]]:
        if way.end is not None:
            points = self._substituted_back(settled, way.end)
            found = listed([pair(list(map(point.__getitem__, self.unknowns))) for point in points], last=" or ")
            names = ("(", *listed([(x,) for x in self.unknowns], last=", "), ") = ")
            is_cut = any(zero.degrees()[place] % 2 == 0 for place, zero in settled[:-1])
            return [
                Step(
                    ("Substitute back" + ", for the real solutions" * is_cut + ": ", *names, *found, ".")
                    if points
                    else ("No allowed point fits this.",)
                )
            ], points
        parts = [self._told(after, (*settled, way.settles) if way.settles else settled) for after in way.then]
        steps, points = [step for own, _ in parts for step in own], [point for _, own in parts for point in own]
        for test in [part for part in way.words if isinstance(part, Node) and part.op == "compare"]:
            gaps = [ball_at(self.scalars.value(build.sub(*test.args), point)) for point in points]
            if any(gap.contains(0) != (test.relation == "=") for gap in gaps):
                raise Stuck
        if way.words[:1] == ("Case ",):
            return [Step(way.words, substeps=tuple(steps))], points
        return [Step(way.words)] * bool(way.words) + steps, points

    def _substituted_back(self, settled: Sequence[tuple[int, Any]], nonzero: Polynomials) -> list[Point]:
        if len(settled) < len(self.sought):
            raise Stuck
        points: list[Point] = [{}]
        for place, zero in reversed(settled):
            points = [{**p, self.letters[place]: root} for p in points for root in self._roots(place, zero, p)]
        points = [point for point in points if all(certain.sign(point[x]) > 0 for x in self.positive)]
        return [p for p in points if all(map(certain.sign, self.scalars.values(list(map(self._node, nonzero)), p)))]


def pair(numbers: Sequence[Number]) -> Phrase:
    """A point, in brackets."""
    relation, point = short_form(numbers)
    return ("about (" if relation == "≈" else "(", *listed([(x,) for x in point.args], last=", "), ")")


def _values(letter: Node, roots: list[Number]) -> Phrase:
    """x = 0 or x = ±1."""
    found: list[Phrase] = []
    for root in roots:
        is_paired = certain.sign(root) and any(ball_at(root + other).contains(0) for other in roots)
        if not is_paired or certain.sign(root) > 0:
            relation, form = short_form([root])
            brackets = ("(", form, ")") if is_paired and form.op in ("add", "sub") else (form,)
            found.append((letter, f" {relation} " + "±" * bool(is_paired), *brackets))
    return listed(found, last=" or ")


def _by_power(polynomial: Any, place: int) -> dict[int, Any]:
    """The coefficient of each power of one letter, ascending."""
    parts: dict[int, dict[tuple[int, ...], fmpq]] = {}
    for powers, x in polynomial.terms():
        parts.setdefault(int(powers[place]), {})[(*powers[:place], 0, *powers[place + 1 :])] = x
    return {power: polynomial.context().from_dict(parts[power]) for power in sorted(parts)}


def _with_factors(known: Polynomials, *more: Any) -> Polynomials:
    return tuple({str(f): f for f in (*known, *[f for whole in more for f, _ in whole.factor()[1]])}.values())


def _paired(factors: list[Any]) -> Iterator[list[Any]]:
    """The factors with x − y and x + y as one."""
    for a, b in combinations(factors, 2):
        if factors[2:] and len(a) == len(b) == len(a * b) == 2:
            yield [*[f for f in factors if f not in (a, b)], a * b]
