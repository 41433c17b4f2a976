"""The language's scalar functions on every kind of number, with their domains checked."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from math import log

from flint import arb, fmpq, fmpz

from derive.core import functions, limits
from derive.core.errors import SheetError, TooLarge, Undefined
from derive.core.functions import Function
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.tree import RELATIONS
from derive.exact.numbers import balls, certain, reals
from derive.exact.numbers.balls import Imprecise, magnitude
from derive.exact.numbers.jets import Jet
from derive.exact.numbers.reals import HALF, ONE, PI, TWO, ZERO, Number, Real, Symbolic, ball, ball_at, kink
from derive.exact.numbers.rounding import Precision, decimal
from derive.syntax.record_formulas import by_recurrence, evaluated

# A rational longer than this is no longer worked out digit by digit.
EXACT_BITS = 200_000
_MOST_LOGARITHM = fmpq(int(limits.MAGNITUDE_DIGITS * log(10)))


def too_large(what: str) -> TooLarge:
    return TooLarge(f"{what} is too large: it has more than {limits.MAGNITUDE_DIGITS:,} digits, which is the limit")


def format_number(x: Number) -> str:
    """A number as an error message quotes it."""
    if type(x) is fmpq and x.height_bits() < 32:
        return str(x)
    try:
        return "about " + decimal(x if type(x) in (fmpq, Real) else balls.midpoint(_enclosure(x)), Precision(4, True))
    except SheetError:
        return "this"


def is_formula(x: Number) -> bool:
    return type(x) is Real and x.flags != 0


def bounded(x: Number) -> Number:
    """The number, made a Real if it is a very long rational, so that its digits stop growing."""
    return reals.long_rational(x) if type(x) is fmpq and x.height_bits() > EXACT_BITS else x


def _enclosure(x: Number) -> arb:
    return x.value if type(x) is Jet else x if type(x) is arb else ball_at(x)


def _sign_if_known(x: Number) -> int | None:
    """The sign, or None for a formula whose sign depends on its symbols; domain checks let that pass."""
    try:
        return certain.sign(x)
    except Symbolic:
        return None


def _unchecked(name: str, x: Number) -> Number:
    """The function, at an argument that is known to be in its domain."""
    if type(x) is arb:
        return balls.FUNCTIONS[name](x)
    return x.through(name) if type(x) is Jet else Real(name, (x,))


def divide(a: Number, b: Number) -> Number:
    if _sign_if_known(b) == 0:
        raise Undefined("division by zero")
    return a / b


def power(base: Number, exponent: Number) -> Number:
    if type(exponent) is Real:
        exponent = certain.simplified_if_rational(exponent)
    if type(exponent) is fmpq and exponent.q == 1:
        if exponent == TWO and type(base) is fmpq:
            return base * base
        if not exponent or exponent == ONE:
            return base if exponent else ONE
        if exponent < ZERO and _sign_if_known(base) == 0:
            raise Undefined("division by zero: 0 has no negative power")
        return _unchecked_power(base, exponent)
    sign = _sign_if_known(base)
    if sign == 0 and not is_formula(exponent):
        if certain.sign(exponent) < 0:
            raise Undefined("division by zero: 0 has no negative power")
        if type(base) is Jet:
            return base ** (exponent if type(exponent) is fmpq else _enclosure(exponent))
        return ZERO if certain.sign(exponent) else ONE
    if sign == -1 and not is_formula(exponent):
        if type(exponent) is not fmpq and _enclosure(exponent).contains_integer():
            raise Imprecise("a negative number has a power that may not be whole")
        raise Undefined(f"a negative number ({format_number(base)}) has no real power {format_number(exponent)}")
    if type(base) is fmpq and type(exponent) is fmpq and (root := _exact_root(base, exponent.q)) is not None:
        return _unchecked_power(root, fmpq(exponent.p))
    return _unchecked_power(base, exponent)


def _unchecked_power(base: Number, exponent: Number) -> Number:
    if type(base) is fmpq and type(exponent) is fmpq and exponent.q == 1:
        if base.q == 1 and abs(base) <= ONE:
            return base if exponent.p % 2 else abs(base)
        if base.height_bits() * abs(exponent.p) <= EXACT_BITS:
            return base ** int(exponent.p)
    if type(base) is Jet and type(exponent) is fmpq:
        return base**exponent
    if type(base) is Jet or type(exponent) is Jet:
        return _unchecked("exp", exponent * _unchecked("log", base))
    if type(base) is arb or isinstance(exponent, arb):
        return balls.power(ball(base), exponent if type(exponent) is fmpq else ball(exponent))
    if type(base) is Real and base.op == "sqrt" and exponent == TWO:
        return base.args[0]
    result = Real("sqrt", (base,)) if type(exponent) is fmpq and exponent == HALF else Real("pow", (base, exponent))
    if not result.flags and (type(exponent) is Real or exponent.height_bits() > 4):
        size = ball_at(exponent) * abs(ball_at(base)).log()
        if size > _MOST_LOGARITHM:
            raise too_large("the power")
    return result


def _exact_root(x: fmpq, degree: fmpz) -> fmpq | None:
    if x == ONE:
        return x
    if degree > x.height_bits():
        return None
    root = fmpq(x.p.root(int(degree)), x.q.root(int(degree)))
    return root if root ** int(degree) == x else None


def square_root(x: Number) -> Number:
    """The square root of a number that is known not to be negative."""
    if type(x) is fmpq and (root := _exact_root(x, fmpz(2))) is not None:
        return root
    return _unchecked("sqrt", x)


def _sqrt(x: Number) -> Number:
    sign = _sign_if_known(x)
    if sign == -1:
        raise Undefined(f"sqrt of a negative number ({format_number(x)}) is not real")
    return ZERO if sign == 0 and type(x) is not Jet else square_root(x)


def _exp(x: Number) -> Number:
    if type(x) is fmpq:
        if x > _MOST_LOGARITHM:
            raise too_large(f"exp({format_number(x).removeprefix('about ')})")
        return Real("exp", (x,)) if x else ONE
    if not is_formula(x) and _enclosure(x) > _MOST_LOGARITHM:
        raise too_large(f"exp of {format_number(x)}")
    return x.args[0] if type(x) is Real and x.op == "log" else _unchecked("exp", x)


def _logarithm(name: str, base: int | None, x: Number) -> Number:
    if _sign_if_known(x) in (0, -1):
        raise Undefined(f"{name} needs a positive number, not {'0' if certain.sign(x) == 0 else format_number(x)}")
    if type(x) is fmpq:
        if x == ONE:
            return ZERO
        if base and fmpq(base) ** (exponent := round(log(int(x.p), base) - log(int(x.q), base))) == x:
            return fmpq(exponent)
    return x.args[0] if base is None and type(x) is Real and x.op == "exp" else _unchecked(name, x)


def by_formula(text: str, **values: Number) -> Number:
    """The value of a formula from a function's record, such as its inverse."""
    return evaluated(text, fmpq, lambda name, *args: OPERATIONS[name](*args), **values)


def _by_record(record: Function, x: Number) -> Number:
    """A function that has no rule of its own."""
    if (not record.is_total or record.may_overflow) and not is_formula(x):
        x = _checked_argument(record, x)
    if type(x) is not fmpq:
        return _unchecked(record.name, x)
    if record.at_integers and x.q == 1:
        return by_formula(record.at_integers, x=x)
    point = as_fraction(x)
    may_be_known = any(known.denominator == point.denominator for known in record.values)
    *line, start = (may_be_known and by_recurrence(record, point)) or (1, 0, point)
    if start not in record.values:
        return _unchecked(record.name, x)
    scale, shift = (as_fmpq(part) for part in line)
    return scale * by_formula(record.values[start]) + shift


def _checked_argument(record: Function, x: Number) -> Number:
    """The argument, as a rational if it is one. Raises unless the function has a value there, within the limits."""
    name, last = record.name, record.last_pole
    x = certain.simplified_if_rational(x)
    if not is_inside(x, record.domain):
        raise Undefined(f"{name} has no value at {format_number(x)}")
    size = _abs(x) if record.parity else x
    if record.may_overflow and (_enclosure(size) > 10**7 or _is_huge(name, size)):
        raise too_large(f"the {name} of {format_number(x)}")
    if last is not None and type(x) is fmpq and x.q == 1 and x <= last:
        raise Undefined(f"{name} has no value at {x}: it has a pole at each integer from {last} down")
    if record.order and _enclosure(x) <= -limits.POLYGAMMA_DEPTH:
        raise TooLarge(f"the argument of {name} is too far below zero; the limit is {limits.POLYGAMMA_DEPTH:,}")
    if last is not None and type(x) is not fmpq and not _enclosure(x) > last and _enclosure(x).contains_integer():
        raise Imprecise(f"the argument of {name} may be one of its poles")
    return x


def _is_huge(name: str, x: Number) -> bool:
    return type(x) is fmpq and x > 1000 and balls.FUNCTIONS[name](ball_at(x)).log() > _MOST_LOGARITHM


def is_inside(x: Number, interval: functions.Interval) -> bool:
    low, high, has_low, has_high = interval
    is_above = not low or certain.sign(x - by_formula(low)) + has_low > 0
    return is_above and (not high or certain.sign(by_formula(high) - x) + has_high > 0)


def _factorial(x: Number) -> Number:
    record = functions.FUNCTIONS["factorial"]
    x = x if is_formula(x) else certain.simplified_if_rational(x)
    if type(x) is not fmpq or x.q != 1:
        return _by_record(record, x)
    if x < 0:
        raise Undefined(f"a negative integer ({x}) has no factorial")
    _checked_argument(record, x)
    return bounded(fmpq(fmpz.fac_ui(x.p)))


def _tan(x: Number) -> Number:
    if _sign_if_known(FUNCTIONS["cos"](x)) == 0:
        raise Undefined("tan has no value at an odd multiple of pi/2")
    return ZERO if type(x) is fmpq and not x else _unchecked("tan", x)


def _angle(name: str, x: Number) -> Number:
    """An inverse trigonometric function, as a multiple of pi at the usual angles."""
    angle = _by_record(functions.FUNCTIONS[name], x)
    if type(angle) is Real and not angle.flags and ball_at(twelfths := 12 * angle / PI).contains_integer():
        count = certain.simplified_if_rational(twelfths)
        return count / 12 * PI if type(count) is fmpq else angle
    return angle


def _sign_at_jump(x: Number) -> int | None:
    """The sign, for a function that jumps at zero. None for a formula, and for a ball that holds zero."""
    if type(x) is arb:
        return balls.ball_sign(x)
    if type(x) is Jet and not certain.quick_sign(x):
        raise Imprecise
    return _sign_if_known(x)


def _sign(x: Number) -> Number:
    sign = _sign_at_jump(x)
    return _unchecked("sign", x) if sign is None else fmpq(sign)


def _step(x: Number) -> Number:
    sign = _sign_at_jump(x)
    return _unchecked("step", x) if sign is None else ONE if sign > 0 else ZERO if sign else kink()


def _abs(x: Number) -> Number:
    sign = certain.quick_sign(x)
    return x if sign == 1 or sign == 0 and type(x) is fmpq else -x if sign == -1 else _unchecked("abs", x)


def _relu(x: Number) -> Number:
    sign = certain.quick_sign(x)
    return x if sign == 1 else ZERO if sign == -1 or type(x) is fmpq else _unchecked("relu", x)


def _extreme(name: str, a: Number, b: Number) -> Number:
    difference = a - b
    sign = certain.quick_sign(difference)
    if sign or type(difference) is fmpq:
        return a if (sign == 1) == (name == "max") else b
    if type(difference) is Jet:
        return b + _relu(difference) if name == "max" else a - _relu(difference)
    return Real(name, (a, b)) if type(difference) is Real else balls.FUNCTIONS[name](ball(a), ball(b))


def _floor(x: Number) -> Number:
    x = certain.cancelled(x)
    if is_formula(x):
        return _unchecked("floor", x)
    if type(x) not in (arb, Jet):
        return fmpq(certain.floor(x))
    whole = _enclosure(x).floor().unique_fmpz()
    return _unchecked("floor", x) if whole is None else fmpq(whole)


def compare(relation: str, a: Number, b: Number) -> fmpq:
    if type(a) is fmpq and type(b) is fmpq:
        return ONE if RELATIONS[relation](a, b) else ZERO
    sign = _sign_at_jump(a - b)
    if sign is None:
        raise Symbolic() if is_formula(a - b) else Imprecise()
    return ONE if RELATIONS[relation](sign, 0) else ZERO


def whole_number(x: Number, what: str) -> int:
    """The number as an int. Raises if it is not one, naming it as `what`."""
    if type(x) is not fmpq:
        if type(x) is arb and x.is_exact() and magnitude(x) < 64:
            x = x.fmpq()
        elif type(x) is not Real:
            raise Imprecise(f"{what} is not known exactly")
        elif is_formula(x := certain.determined(x)):
            raise Symbolic(f"{what} depends on a symbol that has no value")
        elif magnitude(ball_at(x)) > 2**12:
            raise TooLarge(f"{what} is too large for any limit")
        elif certain.sign(x - (nearest := fmpq(certain.floor(x + HALF)))) == 0:
            x = nearest
    if type(x) is not fmpq or x.q != 1:
        raise Undefined(f"{what} must be a whole number, not {format_number(x)}")
    return int(x.p)


ARITHMETIC: dict[str, Callable[..., Number]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "neg", "mul")},
    "div": divide,
    "pow": power,
}
FUNCTIONS: dict[str, Callable[..., Number]] = {
    **{name: partial(_by_record, record) for name, record in functions.FUNCTIONS.items()},
    "exp": _exp,
    "log": partial(_logarithm, "log", None),
    "log2": partial(_logarithm, "log2", 2),
    "log10": partial(_logarithm, "log10", 10),
    "factorial": _factorial,
    "sqrt": _sqrt,
    "abs": _abs,
    "sign": _sign,
    "tan": _tan,
    **{name: partial(_angle, name) for name in ("asin", "acos", "atan")},
    "relu": _relu,
    "step": _step,
    "floor": _floor,
    "ceil": lambda x: -_floor(-x),
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
}
OPERATIONS: dict[str, Callable[..., Number]] = {**ARITHMETIC, **FUNCTIONS, "pi": lambda: PI}
