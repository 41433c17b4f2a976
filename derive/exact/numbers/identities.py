"""The elementary functions on forms. Each rule is an identity, so equal forms have equal values."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from fractions import Fraction
from math import floor

from flint import fmpq, fmpz, fmpz_poly

from derive.core.rationals import as_fmpq
from derive.exact.numbers import polynomials
from derive.exact.numbers.balls import ball_sign
from derive.exact.numbers.polynomials import ATOMS, UNIT, Atom, Exponent, Polynomial, Ring
from derive.exact.numbers.quotients import Form, as_exponent, content, form_sum
from derive.exact.numbers.reals import FIRST_BITS, HALF, ONE, PI, Number, Real, ball_at

ONE_FORM = Form(UNIT)
_MOST_FACTORED_DEGREE = 24
_MOST_FACTORED_TERMS = 200
_MOST_FACTORED_BITS = 2_000
_MOST_ANGLE_MULTIPLE = 12
_MOST_ANGLE_PARTS = 120
_LABEL_LENGTH = 120
# The multiples of pi/12 in the range of each inverse.
_TWELFTHS = {"asin": range(-6, 7), "acos": range(13), "atan": range(-5, 6)}
# The order of factors in a printed product.
_RANKS = {"radical": 0, "pi": 1, "symbol": 2}


def atom(kind: str, key: Hashable, make: Callable[[], Number], label: object = "", positive: bool = False) -> Atom:
    found = ATOMS.get((kind, key))
    if found is None:
        found = ATOMS[kind, key] = Atom(kind, make(), (_RANKS.get(kind, 3), kind, label), positive)
    return found


def applied(kind: str, *args: Form, positive: bool = False) -> Atom:
    """The atom for a function at these arguments."""
    key = tuple(arg.key for arg in args)
    if (found := ATOMS.get((kind, key))) is None:
        found = atom(kind, key, lambda: Real(kind, [arg.number for arg in args]), _label(args[0]), positive)
        found.argument = args[0]
        found.blocks = tuple({block: None for arg in args for block in arg.blocks})
    return found


def _label(form: Form) -> tuple[fmpq, str]:
    if (value := form.rational) is not None:
        return abs(value), ""
    terms = sorted(form.top, key=polynomials.printing_order)[:4]
    text = [(form.top[term], sorted((part.label, exponent) for part, exponent in term)) for term in terms]
    return ONE, str(text)[:_LABEL_LENGTH]


def pi() -> Form:
    return Form.of(atom("pi", (), lambda: PI, positive=True))


def evident_sign(form: Form) -> int | None:
    """The sign, where the terms or a short enclosure show it."""
    if not form.top:
        return 0
    top, bottom = _polynomial_sign(form.top), _polynomial_sign(form.bottom)
    return top * bottom if top and bottom else None


def _polynomial_sign(a: Polynomial) -> int | None:
    signs = {coefficient > 0 for coefficient in a.values()}
    if len(signs) == 1:
        sign = 1 if signs.pop() else -1
        are_positive = [all(part.positive for part, _ in term) for term in a]
        if any(are_positive) and all(_is_nonnegative(power) for term in a for power in term):
            return sign
    number = Form(a).number
    if type(number) is Real and number.flags:
        return None
    return ball_sign(ball_at(number)) or ball_sign(ball_at(number, 8 * FIRST_BITS))


def _is_nonnegative(power: tuple[Atom, Exponent]) -> bool:
    part, exponent = power
    if part.positive or exponent % 2 == 0 or part.kind in ("radical", "abs"):
        return True
    return part.kind == "symbol" and "nonnegative" in part.detail.properties


def _positive_factors(form: Form) -> list[tuple[Atom | Polynomial, Exponent]] | None:
    """A positive form as powers of primes, positive atoms and positive polynomials; None if a sign is unknown."""
    factors: list[tuple[Atom | Polynomial, Exponent]] = []
    constant = ONE
    for part, direction in ((form.top, 1), (form.bottom, -1)):
        shift = polynomials.common_monomial(part)
        pieces: list[tuple[Polynomial, Exponent]] = []
        for piece, exponent in shift:
            if piece.kind == "radical" or piece.positive and piece.base is None:
                factors.append((piece, exponent * direction))
            else:
                pieces.append((Form.of(piece).top, exponent))
        scale, rest = _factored(polynomials.shifted(part, polynomials.inverted(shift)))
        constant *= scale**direction
        for polynomial, exponent in [*pieces, *rest]:
            sign = _polynomial_sign(polynomial)
            if not sign:
                return None
            factors.append((polynomials.shifted(polynomial, (), fmpq(sign)), exponent * direction))
    for whole, direction in ((abs(constant.p), 1), (constant.q, -1)):
        factors += [({(): fmpq(prime)}, exponent * direction) for prime, exponent in _primes(whole)]
    return factors


def _factored(a: Polynomial) -> tuple[fmpq, list[tuple[Polynomial, int]]]:
    """A rational and powers of polynomials, whose product is the polynomial up to sign."""
    if len(a) == 1:
        return a[()], []
    if len(a) <= _MOST_FACTORED_TERMS:
        ring = Ring([a])
        element = ring.element(a)
        if element.total_degree() <= _MOST_FACTORED_DEGREE:
            scale, factors = element.factor()
            return scale, [(ring.polynomial(factor), int(exponent)) for factor, exponent in factors]
    scale = content(a.values())
    return scale, [(polynomials.shifted(a, (), ONE / scale), 1)]


def _primes(whole: fmpz) -> list[tuple[fmpz, int]]:
    """The last factor of a long number may be composite, which hides identities but never makes a false one."""
    if whole.bit_length() > _MOST_FACTORED_BITS:
        return [(whole, 1)]
    factors = whole.factor() if whole.bit_length() <= 64 else whole.factor_smooth(15)
    return [(prime, int(exponent)) for prime, exponent in factors]


def power(base: Form, exponent: Exponent) -> Form:
    """base^exponent. For a fractional exponent, the base must not be negative."""
    if exponent.denominator == 1:
        return base ** int(exponent)
    if not base.top:
        return base
    factors = _positive_factors(base)
    if factors is None:
        if base.bottom is UNIT:
            return _radical(base.top, exponent, positive=False)
        return Form.of(applied("pow", base, Form.constant(as_fmpq(exponent))))
    result = ONE_FORM
    for factor, times in factors:
        if not isinstance(factor, Atom):
            result *= _radical(factor, times * exponent, positive=True)
        elif factor.base is not None:
            result *= _radical(factor.base, times * exponent, factor.positive)
        else:
            result *= Form.of(factor, times * exponent)
    return result


def _radical(base: Polynomial, exponent: Exponent, positive: bool) -> Form:
    form, whole = Form(base), floor(exponent)
    if exponent == whole:
        return form**whole
    radical = atom("radical", form.key, lambda: form.number, _label(form), positive)
    radical.base, radical.blocks = base, form.blocks
    if (value := form.rational) is not None and value.height_bits() <= 64:
        radical.argument = "prime"
    return form**whole * Form.of(radical, exponent - whole)


def exp(form: Form) -> Form:
    if form.bottom is not UNIT:
        scale = polynomials.leading(form.top)
        return Form.of(applied("exp", form.scaled(ONE / scale), positive=True), as_exponent(scale))
    result = ONE_FORM
    for term, coefficient in form.top.items():
        if len(term) == 1 and term[0][0].kind == "log" and term[0][1] == 1:
            result *= power(term[0][0].argument, as_exponent(coefficient))
        else:
            result *= Form.of(applied("exp", Form({term: ONE}), positive=True), as_exponent(coefficient))
    return result


def log(form: Form) -> Form:
    factors = _positive_factors(form) if form.top else None
    if factors is None:
        return Form.of(applied("log", form))
    return form_sum(_factor_log(factor).scaled(as_fmpq(exponent)) for factor, exponent in factors)


def _factor_log(factor: Atom | Polynomial) -> Form:
    if not isinstance(factor, Atom):
        return Form.of(applied("log", Form(factor), positive=Form(factor).rational is not None))
    if factor.kind == "exp":
        return factor.argument
    return Form.of(applied("log", Form.of(factor))) if factor.base is None else log(Form(factor.base))


def _leads_negative(form: Form) -> bool:
    return bool(form.top) and polynomials.leading(form.top) < 0


def is_logarithm(form: Form) -> bool:
    return all(len(term) == 1 and term[0][0].kind == "log" for term in form.top)


def sigmoid(form: Form) -> Form:
    """Keeps the sigmoid as an atom, which is shorter than its exponentials and hides only rare identities."""
    if is_logarithm(form):
        return expanded_sigmoid(form)
    if _leads_negative(form):
        return ONE_FORM - sigmoid(-form)
    return Form.of(applied("sigmoid", form, positive=True))


def expanded_sigmoid(form: Form) -> Form:
    return ONE_FORM / (ONE_FORM + exp(-form))


def usual_angle(kind: str, form: Form) -> Form | None:
    """asin, acos or atan of the form, if that is a multiple of pi/12."""
    if kind not in _TWELFTHS or any(part.kind != "radical" for term in form.top for part, _ in term):
        return None
    for multiple in (fmpq(k, 12) for k in _TWELFTHS[kind]):
        sine, cosine = _multiple_of_pi(multiple)
        if not (form - cosine if kind == "acos" else form - sine if kind == "asin" else form * cosine - sine).top:
            return pi().scaled(multiple) if multiple else Form({})
    return None


def odd(kind: str, form: Form) -> Form:
    """The odd function `kind` at the form, with a leading minus sign taken out."""
    if not form.top:
        return form
    if (angle := usual_angle(kind, form)) is not None:
        return angle
    return -odd(kind, -form) if _leads_negative(form) else Form.of(applied(kind, form))


def absolute(form: Form) -> Form:
    if (sign := evident_sign(form)) is not None:
        return form.scaled(fmpq(sign))
    found = applied("abs", -form if _leads_negative(form) else form)
    if form.bottom is UNIT:
        found.degree, found.base = 2, (form * form).top
    return Form.of(found)


def sine_and_cosine(form: Form) -> tuple[Form, Form]:
    """The sine and cosine, expanded by the addition formulas down to single terms."""
    if form.bottom is not UNIT or len(form.top) > 3:
        return _angle_atoms(form)
    result = Form({}), ONE_FORM
    for term, coefficient in form.top.items():
        if term in pi().top:
            result = _angle_sum(result, _multiple_of_pi(coefficient))
        elif coefficient.q == 1 and abs(coefficient) <= _MOST_ANGLE_MULTIPLE:
            single = _angle_atoms(Form({term: coefficient / abs(coefficient)}))
            for _ in range(abs(int(coefficient))):
                result = _angle_sum(result, single)
        elif coefficient.height_bits() <= 4 and coefficient.p % 2 == 0:
            half = sine_and_cosine(Form({term: coefficient / 2}))
            result = _angle_sum(result, _angle_sum(half, half))
        else:
            result = _angle_sum(result, _angle_atoms(Form({term: coefficient})))
    return result


def _angle_sum(a: tuple[Form, Form], b: tuple[Form, Form]) -> tuple[Form, Form]:
    return a[0] * b[1] + a[1] * b[0], a[1] * b[1] - a[0] * b[0]


def _angle_atoms(form: Form) -> tuple[Form, Form]:
    if _leads_negative(form):
        sine_form, cosine_form = _angle_atoms(-form)
        return -sine_form, cosine_form
    for term, coefficient in form.top.items() if len(form.top) == 1 and form.bottom is UNIT else ():
        if coefficient == 1 and len(term) == 1 and term[0][0].kind == "asin" and term[0][1] == 1:
            x = term[0][0].argument
            return x, power(ONE_FORM - x * x, Fraction(1, 2))
    cosine = Form.of(applied("cos", form))
    # Not the atom that is printed, whose square is left as it is.
    sine = atom("sine", form.key, lambda: Real("sin", (form.number,)), _label(form))
    sine.blocks = form.blocks
    sine.degree, sine.base = 2, (ONE_FORM - cosine * cosine).top
    return Form.of(sine), cosine


def _multiple_of_pi(multiple: fmpq) -> tuple[Form, Form]:
    """The sine and cosine of a rational multiple of pi."""
    quarters = int((2 * multiple).floor())
    rest = multiple - fmpq(quarters, 2)
    cosine, sine = _acute_cosine(rest), _acute_cosine(HALF - rest)
    for _ in range(quarters % 4):
        sine, cosine = cosine, -sine
    return sine, cosine


def _acute_cosine(multiple: fmpq) -> Form:
    def root(form: Form | int) -> Form:
        return power(form if isinstance(form, Form) else Form.constant(form), Fraction(1, 2))

    if multiple == HALF:
        return Form({})
    if not multiple:
        return ONE_FORM
    if 12 % multiple.q == 0:
        quadruple = [root(6) + root(2), root(12), root(8), root(4), root(6) - root(2)][int(12 * multiple) - 1]
        return quadruple.scaled(fmpq(1, 4))
    if multiple.q == 5:
        return (root(5) + Form.constant(1 if multiple.p == 1 else -1)).scaled(fmpq(1, 4))
    if multiple.q % 2 == 0 and (96 % multiple.q == 0 or 40 % multiple.q == 0):
        double = _acute_cosine(2 * multiple) if 2 * multiple <= HALF else -_acute_cosine(1 - 2 * multiple)
        return root((ONE_FORM + double).scaled(HALF))
    parts = int(multiple.q.lcm(2))
    if parts > _MOST_ANGLE_PARTS:
        return Form.of(applied("cos", pi().scaled(multiple)))
    # Every multiple of pi/parts has a cosine that is a polynomial in this one.
    twice = atom("cosine", parts, lambda: 2 * Real("cos", (PI / parts,)), parts, positive=True)
    *lower, _ = fmpz_poly.cos_minpoly(2 * parts).coeffs()
    twice.degree, twice.base = len(lower), _in_powers(twice, [-fmpq(part) for part in lower])
    chebyshev = fmpz_poly.chebyshev_t(int(multiple * parts)).coeffs()
    return Form(polynomials.reduced(_in_powers(twice, [fmpq(part, 2**k) for k, part in enumerate(chebyshev)])))


def _in_powers(variable: Atom, coefficients: list[fmpq]) -> Polynomial:
    return {polynomials.monomial([(variable, k)]): part for k, part in enumerate(coefficients) if part}
