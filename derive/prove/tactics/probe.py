"""A polynomial's value at a few points in floating point, so that the search drops goals that are plainly false."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from random import Random

import flint

from derive.algebra.normal import signs
from derive.algebra.normal.context import Context
from derive.algebra.normal.function_atoms import SHAPED
from derive.algebra.normal.poly import Atom, Poly
from derive.exact.numbers import balls

Table = list[list[float]]
Places = dict[Atom, int]
POINTS = 10
TOLERANCE = 1e-7
MOST_TERMS = 600
_SCALES = (1.0, 0.3, 3.0)


def _by_enclosure(name: str, x: float) -> float:
    if not math.isfinite(value := float(balls.FUNCTIONS[name](flint.arb(x)))):
        raise NoValue
    return value


_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name, None) or partial(_by_enclosure, name) for name in balls.FUNCTIONS},
    "base": float,
    "abs": abs,
    "log": lambda x: math.log(abs(x)),
    "delta": lambda x: float(x == 0),
    "above": lambda x: float(x >= 0),
    "power": math.pow,
    "pinv": lambda x: x and 1 / x,
    "factorial": lambda x: math.gamma(x + 1),
    **dict.fromkeys(("sign", "order"), lambda x: float((x > 0) - (x < 0))),
}
_FOLDS: dict[str, Callable[..., float]] = {"sum": math.fsum, "prod": math.prod, "max": max}


class NoValue(ArithmeticError):
    """The probe cannot evaluate an atom."""


def is_false(ctx: Context, p: Poly) -> bool:
    """Whether p is clearly negative at some point that meets the facts in force."""
    replaced = [old.atom for old, _ in ctx.scope.replacements]
    if ctx.scope.relations or ctx.pivot or not all(atom and atom.kind in ("symbol", "index") for atom in replaced):
        return False
    if "points" not in ctx.memory:
        ctx.memory["points"] = [Point(Random(seed), _SCALES[seed % 3], 2 + seed % 4 // 3) for seed in range(4 * POINTS)]
    tried = 0
    for point in ctx.memory["points"]:
        try:
            if ctx.cached((point, len(ctx.scope.known)), partial(point.meets, ctx)):
                ctx.spend()
                if point.sign(p) == signs.NEGATIVE:
                    return True
                tried += 1
        except NoValue:
            return False
        except (ArithmeticError, ValueError):
            continue
        if tried == POINTS:
            break
    return False


class Point:
    """Random values for the free atoms, drawn when first needed."""

    def __init__(self, random: Random, scale: float, size: int) -> None:
        self.random, self.scale, self.size = random, scale, size
        self._values: dict[tuple, float] = {}
        self._tables: dict[tuple, Table] = {}

    def meets(self, ctx: Context) -> bool:
        is_allowed = all(any(self.sign(p) & allowed for p, allowed in cases) for cases in ctx.scope.choices)
        return is_allowed and all(
            self.sign(known.poly, places) & known.signs
            for known in ctx.scope.known
            if known.reason != signs.SQUARES
            for places in self._assignments(known.general, {})
        )

    def sign(self, p: Poly, places: Places | None = None) -> int:
        terms = [self.value(part, places or {}) for part in p.parts()]
        total = math.fsum(terms)
        return signs.NIL if abs(total) <= TOLERANCE * sum(map(abs, terms)) else signs.of_number(total)  # type: ignore[arg-type]

    def value(self, p: Poly, places: Places) -> float:
        return math.fsum(
            c * math.prod([math.pow(self._atom(atom, places), k) for atom, k in term]) for term, c in p.terms.items()
        )

    def _count(self, size: Poly) -> int:
        return round(self.value(size, {}))

    def _assignments(self, indices: tuple[Atom, ...], places: Places) -> list[Places]:
        ranges = [range(1, self._count(index.arg) + 1) for index in indices]
        if math.prod(map(len, ranges)) > MOST_TERMS:
            raise NoValue
        return [{**places, **dict(zip(indices, choice))} for choice in product(*ranges)]

    def _atom(self, atom: Atom, places: Places) -> float:
        if atom in places:
            return places[atom]
        key = (atom, *map(places.get, atom.indices))
        if key not in self._values:
            atom.spend(0.4)
            self._values[key] = self._evaluate(atom, places)
        return self._values[key]

    def _evaluate(self, atom: Atom, places: Places) -> float:
        if SHAPED in (atom.matrix if atom.kind == "entry" else atom).properties:
            # Values drawn one by one would not be those of a convex or a monotone function.
            raise NoValue
        match atom.kind:
            case "each":
                return self._draw(atom.properties)
            case "index":
                return self.random.randint(1, self._count(atom.arg))
            case "symbol":
                is_size = {"integer", "positive"} <= atom.properties
                return self.size if is_size else self._draw(atom.properties)
            case "pi":
                return math.pi
            case "entry":
                table = self.table(atom.matrix, places)
                row, col = (round(self.value(slot, places)) - 1 for slot in atom.args[1:])
                return table[row][col] if 0 <= row < len(table) and 0 <= col < len(table[0]) else 1.0
            case "det":
                return float(flint.arb_mat(self.table(atom.matrix, places)).det())
            case "sum" | "prod" | "max":
                terms = [self.value(atom.arg, inner) for inner in self._assignments(atom.bound, places)]
                return _FOLDS[atom.kind](terms)
            case "filtered":
                taken = [inner for inner in self._assignments(atom.bound, places) if self.value(atom.args[1], inner)]
                return _FOLDS.get(atom.name, min)([self.value(atom.arg, inner) for inner in taken])
        return _FUNCTIONS[atom.operation](*[self.value(arg, places) for arg in atom.args])

    def _draw(self, properties: frozenset[str]) -> float:
        value = self.random.gauss(0, self.scale)
        value = abs(value) if properties & {"positive", "nonnegative"} else value
        return math.ceil(value) if "integer" in properties else value

    def table(self, atom: Atom, places: Places) -> Table:
        key = (atom, *map(places.get, atom.indices))
        if key not in self._tables:
            rows, cols = map(self._count, atom.args[:2])
            if rows * cols > MOST_TERMS or not rows * cols:
                raise NoValue
            cells = self._cells(atom, places, rows, cols)
            self._tables[key] = [cells[row * cols : (row + 1) * cols] for row in range(rows)]
        return self._tables[key]

    def _cells(self, atom: Atom, places: Places, rows: int, cols: int) -> list[float]:
        if atom.kind == "grid":
            return [self.value(entry, places) for entry in atom.args[2:]]
        if atom.kind == "table":
            return [self.value(atom.args[2], inner) for inner in self._assignments(atom.bound, places)]
        if atom.kind == "inv":
            return list(map(float, flint.arb_mat(self.table(atom.args[2].atoms[0], places)).inv().entries()))
        has = atom.properties
        if (
            atom.kind == "pinv"
            or (atom.kind == "derived" and atom.name in ("matpow", "root", "spectral_norm"))
            or "orthogonal" in has
        ):
            raise NoValue
        if "descending" in has:
            return sorted((self._draw(has) for _ in range(rows)), reverse=True)
        drawn = flint.arb_mat(rows, cols, [self._draw(has) for _ in range(rows * cols)])
        if "symmetric" in has:
            drawn = drawn * drawn.transpose() if "positive semidefinite" in has else drawn + drawn.transpose()
        return list(map(float, drawn.entries()))
