"""The working for a polynomial equation with rational coefficients: expand, factorise, and use the formula."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce

from flint import fmpq, fmpq_poly, fmpz_poly

from derive.algebra.simplify.terms import UNIT, atom, write
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.solve.quoting import listed, sentence, stated
from derive.solve.scalarised import Scalars
from derive.syntax.record_formulas import formula

_HIGHEST_DEGREE, _MOST_BITS = 8, 24


def polynomial_steps(scalars: Scalars, equation: Node) -> list[Step]:
    """No steps unless the equation is such a polynomial, and a short one."""
    (unknown,) = scalars.unknowns
    x, coefficients = scalars.labels[unknown], scalars.coefficients(equation, unknown) or []
    if not 2 < len(coefficients) <= _HIGHEST_DEGREE + 1 or any(type(part) is not fmpq for part in coefficients):
        return []
    whole = fmpq_poly([part for part in coefficients if type(part) is fmpq]).numer()
    if whole.height_bits() > _MOST_BITS:
        return []

    def written(polynomial: fmpz_poly) -> Node:
        powers = [(power, Fraction(int(part))) for power, part in enumerate(polynomial.coeffs()) if part]
        terms = [(atom(x).raised(power) if power else UNIT).scaled(part) for power, part in reversed(powers)]
        return reduce(
            lambda total, term: (build.add if term.coefficient > 0 else build.sub)(
                total, write([term._replace(coefficient=abs(term.coefficient))])
            ),
            terms[1:],
            write(terms[:1]),
        )

    def is_zero(side: Node) -> Node:
        return build.compare("=", side, build.ZERO)

    scale, factors = whole.factor()
    # x itself first, then by degree and by root.
    factors.sort(key=lambda pair: (bool(pair[0][0]), pair[0].degree(), fmpq(-pair[0][0], pair[0][pair[0].degree()])))
    powers = [
        written(base) if times == 1 else build.power(written(base), build.number(times)) for base, times in factors
    ]
    expanded, product = written(whole // scale), reduce(build.mul, powers)
    steps = [sentence("The equation to solve is ", is_zero(expanded), ".")]
    if product is not expanded:
        roots = [[fmpq(-base[0], base[1])] for base, _ in factors if base.degree() == 1 and base[0]]
        degrees = [base.degree() * times for base, times in factors if base[0]]
        if roots and sum(degrees) > 2:
            kind = (
                "the divisors of the lowest coefficient" if (whole // scale)[whole.degree()] == 1 else "small fractions"
            )
            steps.append(sentence(f"Trying {kind} finds ", *stated(x, *roots), ". Divide out each such factor:"))
        steps.append(Step(() if steps[1:] else ("Factorise:",), expanded, (Link("=", product),)))
    for base in (base for base, _ in factors if base.degree() == 2):
        c, b, a = (build.number(int(part)) for part in base.coeffs())
        value = build.number(int(base[1] ** 2 - 4 * base[2] * base[0]))
        if b is build.ZERO and value.value > 0:
            square = build.compare("=", build.power(x, build.TWO), build.number(-c.value / a.value))
            steps.append(sentence(*((is_zero(written(base)), " gives ") if factors[1:] else ("So ",)), square, "."))
            continue
        sign = Link("<>"[value.value > 0], build.ZERO)
        start = formula("b^2 - 4*a*c", a=a, b=b, c=c)
        steps.append(Step(("The discriminant of ", written(base), " is"), start, (Link("=", value), sign)))
        if value.value > 0:
            root, below = build.entrywise("sqrt", value), build.number(2 * a.value)
            both = [build.div(join(build.number(-b.value), root), below) for join in (build.sub, build.add)]
            steps.append(sentence("The quadratic formula gives ", *listed([(part,) for part in both]), "."))
    return steps
