"""The sign of a function of t for all t from some point on.

A function is enclosed by a short sum of terms, each a coefficient times a scale exp(at³ + bt² + ct)·t^p·log(t)^q.
A coefficient that is a ball stands for some function of t with all its values in that ball.
"""

from __future__ import annotations

from functools import cmp_to_key

from flint import arb, arb_poly, fmpq

from derive.core.caching import cached_method
from derive.core.tree import Node
from derive.exact.numbers import balls, certain, elementary
from derive.exact.numbers.balls import Imprecise
from derive.exact.numbers.certain import compare_lists
from derive.exact.numbers.jets import Jet
from derive.exact.numbers.reals import HALF, ONE, PI, TWO, ZERO, Number, ball
from derive.solve.logarithms import as_exponentials
from derive.solve.scalarised import Scalars

Scale = tuple[Number, ...]
Series = list[tuple[Scale, Number]]

FLAT: Scale = (ZERO,) * 5
T: Scale = (ZERO, ZERO, ZERO, ONE, ZERO)
LOG_T: Scale = (ZERO, ZERO, ZERO, ZERO, ONE)
# The function that each place of a scale multiplies in the scale's logarithm; the last is log(log(t)).
_LOGARITHMS = [*[(ZERO, ZERO, ZERO, fmpq(power), ZERO) for power in (3, 2, 1)], LOG_T]
_MOST_TERMS = 5


_BY_GROWTH = cmp_to_key(compare_lists)


def _scale_power(scale: Scale, factor: Number | int) -> Scale:
    return tuple(part * factor for part in scale)


def _scale_product(a: Scale, b: Scale) -> Scale:
    return tuple(x + y for x, y in zip(a, b))


class Tail:
    """Series for t ≥ `start` ≥ 3, with the variable at `origin` + `direction`·t^`power`. It may raise Imprecise."""

    def __init__(self, scalars: Scalars, variable: Node, origin: Number, direction: int, power: int, start: fmpq):
        self.scalars, self.variable = scalars, variable
        self.start = arb(start)
        self.path = self._collected([(FLAT, origin), (_scale_power(T, power), fmpq(direction))])

    def sign(self, node: Node) -> int:
        series = self._shortened(self.visit(node), 1)
        return certain.sign(series[0][1]) if series else 0

    def beyond(self, node: Node) -> arb | None:
        """A bound on the integral of |node| from the start on, and on its sum past the start; None if they diverge."""
        for scale, coefficient in self._shortened(self.visit(node), 1):
            if compare_lists(scale, _scale_power(T, -1)) >= 0 and certain.sign(coefficient):
                return None
            # It is at most a multiple of t^-(1 + margin).
            margin = ONE if any(map(certain.sign, scale[:3])) else -(scale[3] + 1) / 2
            if certain.sign(margin) <= 0:
                raise Imprecise
            top = self._scale_range(_scale_product(scale, _scale_power(T, 1 + margin)))
            return (abs(ball(coefficient)) * top / self.start ** ball(margin) / ball(margin)).abs_upper()
        return arb(0)

    @cached_method
    def visit(self, node: Node) -> Series:
        if node is self.variable:
            return self.path
        if not self.scalars.varies(node):
            return self._collected([(FLAT, self.scalars.value(node))])
        if node.function in ("sigmoid", "tanh", "sinh", "cosh"):
            return self.visit(as_exponentials(node))
        parts = [self.visit(arg) for arg in node.args]
        match node.op:
            case "add" | "sub":
                return self._collected(parts[0] + (parts[1] if node.op == "add" else _negated(parts[1])))
            case "neg":
                return _negated(parts[0])
            case "mul":
                return self._product(*parts)
            case "div":
                return self._product(parts[0], self._power(parts[1], -ONE))
            case "pow":
                return self._power(parts[0], self.scalars.value(node.args[1]))
        return self._function(node.function, parts[0])

    def _collected(self, series: Series) -> Series:
        merged: Series = []
        for scale, coefficient in sorted(series, key=lambda term: _BY_GROWTH(term[0]), reverse=True):
            if merged and not compare_lists(merged[-1][0], scale):
                coefficient = coefficient + merged.pop()[1]
            merged.append((scale, coefficient))
        nonzero = [(scale, x) for scale, x in merged if not (x.is_zero() if type(x) is arb else certain.is_zero(x))]
        return self._shortened(nonzero, _MOST_TERMS)

    def _shortened(self, series: Series, length: int) -> Series:
        if len(series) <= length:
            return series
        scale, coefficient = series[length - 1]
        return [*series[: length - 1], (scale, coefficient + self._range(_over(series[length:], scale)))]

    def _range(self, series: Series) -> arb:
        """An enclosure of a sum of terms that do not grow."""
        return sum((ball(coefficient) * self._scale_range(scale) for scale, coefficient in series), arb(0))

    def _scale_range(self, scale: Scale) -> arb:
        if not compare_lists(scale, FLAT):
            return arb(1)
        t, log_t = self.start, self.start.log()
        # Each term of the derivative of log(scale) shrinks against the one before, so one check covers all t.
        rates = (3 * t * t, 2 * t, arb(1), 1 / t, 1 / (t * log_t))
        derivatives = [ball(part) * rate for part, rate in zip(scale, rates)]
        first = next(place for place, part in enumerate(scale) if certain.sign(part))
        if not derivatives[first] + sum(derivative.max(arb(0)) for derivative in derivatives[first + 1 :]) < 0:
            raise Imprecise
        top = balls.dot(map(ball, scale), (t**3, t * t, t, log_t, log_t.log())).exp()
        return arb(0).union(top)

    def _product(self, a: Series, b: Series) -> Series:
        return self._collected([(_scale_product(s, r), x * y) for s, x in a for r, y in b])

    def _leading_and_rest(self, series: Series) -> tuple[Scale, Number, Series]:
        """The leading scale and coefficient, and the ε with series = coefficient·scale·(1 + ε)."""
        if not series or not certain.sign(series[0][1]):
            raise Imprecise
        scale, coefficient = series[0]
        return scale, coefficient, [(rest, x / coefficient) for rest, x in _over(series[1:], scale)]

    def _power(self, series: Series, exponent: Number) -> Series:
        if type(exponent) is fmpq and exponent.q == 1 and 0 < exponent <= 8:
            return series if exponent == ONE else self._product(series, self._power(series, exponent - 1))
        scale, coefficient, small = self._leading_and_rest(series)
        near_one = 1 + self._range(small).union(arb(0))
        if not near_one > 0:
            raise Imprecise
        curvature = exponent * (exponent - 1) * HALF * near_one ** ball(exponent - TWO)
        square = self._product(small, small)
        taylor = [(FLAT, ONE), *[(s, x * exponent) for s, x in small], *[(s, x * curvature) for s, x in square]]
        leading = (_scale_power(scale, exponent), elementary.power(coefficient, exponent))
        return self._product([leading], self._collected(taylor))

    def _function(self, name: str, series: Series) -> Series:
        match name:
            case "sqrt":
                return self._power(series, HALF)
            case "log":
                return self._log(series)
            case "exp":
                return self._exp(series)
            case "abs" | "sign" if series:
                if not (sign := certain.sign(self._shortened(series, 1)[0][1])):
                    raise Imprecise
                return self._product([(FLAT, fmpq(sign))], series if name == "abs" else [(FLAT, ONE)])
        if not series or compare_lists(series[0][0], FLAT) <= 0:
            return self._linearised(name, series)
        if name in ("sin", "cos"):
            return [(FLAT, arb(0, 1))]
        if name not in ("atan", "erf"):
            raise Imprecise
        side = fmpq(certain.sign(self._shortened(series, 1)[0][1]))
        inverse = self._power([(scale, side * x) for scale, x in series], -ONE)
        limit = PI / 2 if name == "atan" else ONE
        gap = self._linearised("atan", inverse) if name == "atan" else self._erfc(series, inverse)
        return self._collected([(FLAT, side * limit), *[(scale, -side * x) for scale, x in gap]])

    def _erfc(self, series: Series, inverse: Series) -> Series:
        """erfc(|series|), by the asymptotic expansion, whose error is a fraction of the first term left out."""
        square = self._product(inverse, inverse)
        expansion: Series = [(FLAT, -15 * balls.UNIT_INTERVAL / 8)]
        for coefficient in (fmpq(3, 4), -HALF, ONE):
            expansion = self._collected([(FLAT, coefficient), *self._product(square, expansion)])
        bell = self._exp(_negated(self._product(series, series)))
        front = [(scale, x / elementary.square_root(PI)) for scale, x in self._product(bell, inverse)]
        return self._product(front, expansion)

    def _linearised(self, name: str, series: Series) -> Series:
        """A function of something that does not grow, by the mean value theorem."""
        is_level = bool(series) and not compare_lists(series[0][0], FLAT)
        centre, small = series[0][1] if is_level else ZERO, series[is_level:]
        around = ball(centre) + self._range(small).union(arb(0))
        function = elementary.FUNCTIONS[name]
        function(around)  # Raises outside the domain.
        derivative = Jet(around, arb_poly([1])).through(name).partials[0]
        return self._collected([(FLAT, function(centre)), *[(scale, x * derivative) for scale, x in small]])

    def _log(self, series: Series) -> Series:
        scale, coefficient, small = self._leading_and_rest(series)
        terms = [*zip(_LOGARITHMS, scale), (FLAT, elementary.FUNCTIONS["log"](coefficient))]
        if certain.sign(scale[-1]):
            terms.append((LOG_T, scale[-1] * balls.UNIT_INTERVAL))
        return self._collected(terms + self._linearised("log", [(FLAT, ONE), *small]))

    def _exp(self, series: Series) -> Series:
        scale: list[Number] = [ZERO] * 5
        growing = [term for term in series if compare_lists(term[0], FLAT) > 0]
        for term_scale, coefficient in growing:
            place = next((k for k, known in enumerate(_LOGARITHMS) if not compare_lists(known, term_scale)), None)
            if place is None or type(coefficient) is arb:
                return self._decay(series)
            scale[place] = coefficient
        return self._product([(tuple(scale), ONE)], self._linearised("exp", series[len(growing) :]))

    def _decay(self, series: Series) -> Series:
        """A bound for exp of something that falls at least as fast as a multiple of log(t)."""
        ((scale, coefficient),) = self._shortened(series, 1)
        place = next((k for k, known in enumerate(_LOGARITHMS) if compare_lists(scale, known) >= 0), None)
        if place is None or not ball(coefficient) < 0:
            raise Imprecise
        ratio = self._scale_range(_scale_product(_LOGARITHMS[place], _scale_power(scale, -1)))
        rate = ball(coefficient).abs_lower() / ratio.abs_upper()
        slowest = balls.midpoint(min(rate.lower(), arb(2**20), key=float))
        return [(tuple(-slowest if k == place else ZERO for k in range(5)), balls.UNIT_INTERVAL)]


def _negated(series: Series) -> Series:
    return [(scale, -coefficient) for scale, coefficient in series]


def _over(series: Series, scale: Scale) -> Series:
    return [(_scale_product(own, _scale_power(scale, -1)), coefficient) for own, coefficient in series]
