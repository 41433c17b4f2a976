"""An equation in one number, solved line by line. Under the conditions asked for, no line loses a solution."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from math import lcm
from typing import NamedTuple

from derive.algebra.simplify.rational_functions import letters_in
from derive.algebra.simplify.terms import UNIT, Term, atom, collect, write
from derive.core import build
from derive.core.functions import FUNCTIONS
from derive.core.steps import Phrase, listed
from derive.core.substitute import with_parts
from derive.core.tree import Node
from derive.solve.by_hand.plain_conditions import require
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import Algebra, over
from derive.syntax.record_formulas import formula

_MOST_LINES = 14
_UNDOING = {"exp": "take logarithms", "log": "exponentiate", "sqrt": "square both sides"}


class Line(NamedTuple):
    left: Node
    right: Node
    rule: Phrase = ()


class Cases(NamedTuple):
    """The equation holds just where one of these does."""

    lines: list[Line]
    rule: Phrase = ()


class Solved(NamedTuple):
    # Each line holds at every root. With one root, the last line gives it.
    lines: list[Line]
    roots: list[Node]
    # How the last line leads to several roots, or none.
    rule: Phrase = ()


def solved(algebra: Algebra, line: Line, depth: int = 3) -> Solved:
    lines = [line]
    while not (line.left is algebra.unknown and not algebra.varies(line.right)):
        if not depth or len(lines) > _MOST_LINES or not algebra.varies(build.sub(line.left, line.right)):
            raise Stuck
        following = next((new for move in _MOVES if (new := move(algebra, line)) and new[:2] != line[:2]), None)
        if following is None:
            raise Stuck
        if isinstance(following, Cases):
            roots = [root for case in following.lines for root in solved(algebra, case, depth - 1).roots]
            return Solved(lines, _ascending(algebra, list(dict.fromkeys(roots))), following.rule)
        # Swapping the sides is no step.
        if following[:2] != (line.right, line.left) or following.left is algebra.unknown:
            lines.append(following)
        line = following
    # A root that was only moved across may be far from its shortest form.
    neat = algebra.neat(line.right) if len(algebra.tidy.terms(line.right)) > 2 else line.right
    if 2 * algebra.tidy.weight(neat) < algebra.tidy.weight(line.right):
        lines.append(Line(line.left, neat, ("put over one denominator, and factorise",)))
    return Solved(lines, [lines[-1].right if lines[-1].left is line.left else line.right])


def _ascending(algebra: Algebra, roots: list[Node]) -> list[Node]:
    """As far as their order is known."""
    return sorted(roots, key=lambda root: sum(algebra.provisos.side(build.sub(root, other)) for other in roots))


def _gap(algebra: Algebra, line: Line) -> list[Term]:
    return algebra.tidy.terms(build.sub(line.left, line.right))


def _swapped(algebra: Algebra, line: Line) -> Line | None:
    return None if algebra.varies(line.left) else Line(line.right, line.left)


def _spread(algebra: Algebra, line: Line) -> Line | None:
    """Takes the unknown out of sums and matrix products."""
    letters = letters_in(algebra.tidy, build.sub(*line[:2]))
    has_sums = any(map(algebra.can_be_split, letters))
    products = [part for part in letters if part.op in ("matmul", "tr", "only", "norm")]
    if not has_sums and not any(map(algebra.varies, products)):
        return None
    rule = "split the sum" if has_sums else "multiply out"
    terms = algebra.tidy.terms(line.left)
    if line.right is build.ZERO and len(terms) == 1:
        constant, varying = algebra.split(terms[0])
        if constant != UNIT and algebra.provisos.side(write([constant])):
            scaling = ("divide by ", write([constant]))
            if all(power < 0 for _, power in constant.factors) and abs(constant.coefficient.numerator) == 1:
                scaling = ("multiply by ", write([constant.raised(-1)]))
            return Line(write(algebra.spread(write([varying]))), line.right, (*scaling, f", and {rule}"))
    return Line(write(algebra.spread(line.left)), write(algebra.spread(line.right)), (rule,))


def _assumed(algebra: Algebra, line: Line) -> Line | None:
    """Uses an assumption that makes a constant plainer, as that of a unit vector does."""
    if not (equations := algebra.provisos.assumed_equations):
        return None
    left, right = map(algebra.by_assumptions, line[:2])
    return Line(left, right, ("as ", *listed([(equation,) for equation in equations])))


def _moved(algebra: Algebra, line: Line) -> Line | None:
    """Leaves the only term that holds the unknown alone on the left."""
    terms = algebra.tidy.terms(line.left)
    varying = [term for term in terms if algebra.varies(write([term]))]
    if algebra.varies(line.right) or len(varying) != 1 or len(terms) == 1:
        return None
    if len(algebra.split(varying[0])[1].factors) > 1 and all(power > 0 for _, power in varying[0].factors):
        return None
    sign = 1 if varying[0].coefficient > 0 else -1
    rest = [*algebra.tidy.terms(line.right), *[term.scaled(-1) for term in terms if term is not varying[0]]]
    return Line(write([varying[0].scaled(sign)]), algebra.tidy.visit(write([term.scaled(sign) for term in rest])))


def _divided(algebra: Algebra, line: Line) -> Line | None:
    """c·u = r gives u = r/c, and c/u = r gives u = c/r."""
    terms = algebra.tidy.terms(line.left)
    if algebra.varies(line.right) or len(terms) != 1:
        return None
    constant, varying = algebra.split(terms[0])
    if len(varying.factors) != 1:
        return None
    if varying.factors[0][1] < 0:
        require(algebra, line.right, "!=")
        return Line(write([varying.raised(-1)]), algebra.neat(build.div(write([constant]), line.right)))
    if constant == UNIT:
        return None
    before = len(algebra.provisos.asked)
    require(algebra, write([constant]), "!=")
    if algebra.provisos.side(line.right):
        algebra.provisos.necessary += algebra.provisos.asked[before:]
    return Line(write([varying]), algebra.neat(over(line.right, write([constant]))))


def _undone(algebra: Algebra, line: Line) -> Line | Cases | None:
    """Applies the inverse of a function or a power that stands alone on the left."""
    left, right = algebra.tidy.visit(line.left), line.right
    if algebra.varies(right) or left.op not in ("map", "pow"):
        return None
    inner = left.args[0]
    if left.op == "map":
        record = FUNCTIONS[left.function]
        if not record.inverse or record.branch:
            return None
        reach = record.range
        if reach.low:
            require(algebra, build.sub(right, formula(reach.low)), ">=" if reach.has_low else ">")
        if reach.high:
            require(algebra, build.sub(formula(reach.high), right), ">=" if reach.has_high else ">")
        value = formula(record.inverse, y=right)
        if len(parts := algebra.tidy.terms(inner)) and all(part.coefficient < 0 for part in parts):
            inner, value = algebra.tidy.visit(build.neg(inner)), build.neg(value)
        return Line(inner, algebra.neat(value), (_UNDOING.get(left.function, f"invert the {left.function}"),))
    exponent = left.args[1]
    if algebra.varies(exponent):
        if algebra.varies(inner):
            return None
        require(algebra, inner, ">")
        require(algebra, right, ">")
        require(algebra, build.sub(inner, build.ONE), "!=")
        value = build.div(build.entrywise("log", right), build.entrywise("log", inner))
        return Line(exponent, algebra.neat(value), ("take logarithms",))
    if right is build.ZERO and exponent.is_integer:
        return Line(inner, right)
    root = algebra.root(right) if exponent is build.TWO else build.power(right, build.div(build.ONE, exponent))
    is_even = exponent.is_integer and exponent.value % 2 == 0
    if is_even and not algebra.is_nonnegative(inner):
        if algebra.provisos.side(right) < 0:
            return Cases([], ("an even power is never negative",))
        require(algebra, right, ">")
        return Cases([Line(inner, algebra.neat(side)) for side in (build.neg(root), root)])
    if not exponent.is_integer and algebra.provisos.side(inner) != 1:
        return None
    require(algebra, exponent, "!=")
    if exponent.is_integer and not is_even and algebra.provisos.side(right) < 0:
        root = build.neg(build.with_argument(root, 0, build.neg(right)))
    else:
        require(algebra, right, ">")
    return Line(inner, algebra.neat(root), ("take the positive root" if is_even else "take the root",))


def _cleared(algebra: Algebra, line: Line) -> Line | None:
    """Multiplies by the common denominator, which is not zero where the equation has a value."""
    sides = [algebra.tidy.terms(side) for side in line[:2]]
    powers: dict[Node, int] = {}
    for term in (*sides[0], *sides[1]):
        for base, power in term.factors:
            if power < 0:
                powers[base] = max(powers.get(base, 0), -power)
    if not powers:
        return None
    numbers = [term.coefficient.denominator for side in sides for term in side if not term.decimal]
    common = Term(Fraction(lcm(*numbers)), tuple(powers.items()))
    left, right = (write(collect(term.times(common) for term in side)) for side in sides)
    return Line(left, right, ("multiply by ", write([common])))


def _joined_exponentials(algebra: Algebra, line: Line) -> Line | None:
    """a·eᵘ = b·eᵛ gives eᵘ⁻ᵛ = b/a."""
    terms = _gap(algebra, line)
    if len(terms) != 2:
        return None
    (a, u), (b, v) = map(algebra.split, sorted(terms, key=lambda term: term.coefficient < 0))
    ratio = u.times(v.raised(-1))
    if len(ratio.factors) < 2 or any(base.function != "exp" for base, _ in ratio.factors) or _has_zeros(algebra, u):
        return None
    if algebra.varies(line.left) and line.right is build.ZERO:
        return Line(write([a.times(u)]), write([b.times(v).scaled(-1)]))
    require(algebra, write([a]), "!=")
    exponent = write([part.scaled(power) for base, power in ratio.factors for part in algebra.tidy.terms(base.args[0])])
    value = algebra.neat(write([b.times(a.raised(-1)).scaled(-1)]))
    return Line(build.entrywise("exp", algebra.tidy.visit(exponent)), value, ("divide by ", write([a.times(v)])))


def _one_exponential(algebra: Algebra, line: Line) -> Line | None:
    """Writes e⁻ᵘ and e²ᵘ as powers of eᵘ."""
    letters = dict.fromkeys(letters_in(algebra.tidy, build.sub(*line[:2])))
    exponents = {
        part: algebra.tidy.term(part.args[0]) for part in letters if part.function == "exp" and algebra.varies(part)
    }
    if len(exponents) < 2 or len({term.key for term in exponents.values()}) > 1:
        return None
    least = min(exponents.values(), key=lambda term: abs(term.coefficient))
    base = build.entrywise("exp", write([least._replace(coefficient=abs(least.coefficient))]))
    counts = {letter: term.coefficient / abs(least.coefficient) for letter, term in exponents.items()}
    if any(count.denominator > 1 for count in counts.values()):
        return None
    powers = {letter: write([atom(base).raised(int(count))]) for letter, count in counts.items()}
    left, right = (algebra.neat(with_parts(side, powers)) for side in line[:2])
    return Line(left, right, ("in terms of ", base))


def _has_zeros(algebra: Algebra, term: Term) -> bool:
    return not all(algebra.provisos.side(base) for base, _ in term.factors)


def _joined_logarithms(algebra: Algebra, line: Line) -> Line | None:
    """log u − log v = r gives log(u/v) = r."""
    terms = _gap(algebra, line)
    varying = [term for term in terms if algebra.varies(write([term]))]
    logs = [(term.factors[0][0], term.coefficient) for term in varying if term.factors == ((term.factors[0][0], 1),)]
    if len(logs) != len(varying) or len(logs) < 2 or any(log.function != "log" or k.denominator > 1 for log, k in logs):
        return None
    inner = reduce(Term.times, [algebra.tidy.term(log.args[0]).raised(int(k)) for log, k in logs])
    rest = write([term.scaled(-1) for term in terms if term not in varying])
    return Line(build.entrywise("log", write([inner])), rest, ("join the logarithms",))


def _factorised(algebra: Algebra, line: Line) -> Line | Cases | None:
    """A product is zero just where one of its factors is."""
    term = algebra.factorised(algebra.with_like_letters(write(_gap(algebra, line))))
    constant, varying = algebra.split(term)
    if not varying.factors or (len(varying.factors) == 1 and varying.factors[0][1] == 1):
        return None
    as_typed = algebra.tidy.terms(line.left)
    if (
        line.right is not build.ZERO
        or len(as_typed) > 1
        or len(algebra.split(as_typed[0])[1].factors) < len(varying.factors)
    ):
        return Line(write([term]), build.ZERO, ("factorise",))
    require(algebra, write([constant]), "!=")
    vanishing = [base for base, power in varying.factors if power > 0 and not algebra.provisos.side(base)]
    others = Term(Fraction(1), tuple(factor for factor in varying.factors if factor[0] not in vanishing))
    rule = ("as ", write([others]), " is not zero") if others.factors else ()
    cases = [Line(base, build.ZERO, rule) for base in vanishing]
    return cases[0] if len(cases) == 1 else Cases(cases, rule)


def _collected(algebra: Algebra, line: Line) -> Line | Cases | None:
    """Collects the powers of the one letter that varies. A quadratic goes by the formula."""
    by_power = coefficients(algebra, algebra.with_like_letters(write(_gap(algebra, line))))
    if by_power is None:
        return None
    letter, parts = by_power
    top = max(parts)
    if (
        sum(1 if part.coefficient > 0 else -1 for part in parts[top]) < 0
        or algebra.provisos.side(write(parts[top])) < 0
    ):
        parts = {power: [term.scaled(-1) for term in terms] for power, terms in parts.items()}
    content = algebra.without_content([term for terms in parts.values() for term in terms])[1] if len(parts) > 2 else 1
    parts = {power: [term.scaled(1 / Fraction(content)) for term in terms] for power, terms in parts.items()}
    a, b, c = (algebra.neat(write(parts.get(power, []))) for power in (top, 1, 0))
    if set(parts) <= {0, top}:
        left = write([algebra.tidy.term(a).times(atom(letter).raised(top))])
        return Line(left, algebra.neat(build.neg(c)), ("collect the terms in ", letter))
    if top != 2:
        return None
    standard = write([algebra.tidy.term(k).times(atom(letter).raised(n)) for n, k in ((2, a), (1, b), (0, c))])
    if line.right is not build.ZERO or len(algebra.tidy.terms(line.left)) != len(algebra.tidy.terms(standard)):
        return Line(standard, build.ZERO, ("collect the powers of ", letter))
    require(algebra, a, "!=")
    discriminant = algebra.neat(formula("b^2 - 4*a*c", a=a, b=b, c=c))
    if algebra.provisos.side(discriminant) < 0:
        return Cases([], ("the discriminant ", discriminant, " is negative"))
    require(algebra, discriminant, ">=")
    start, root = algebra.tidy.visit(build.neg(b)), algebra.root(discriminant)
    below = algebra.tidy.visit(build.mul(build.TWO, a))
    roots = [build.div(join(start, root), below) for join in (build.sub, build.add)]
    is_plain = root.function == "sqrt" and discriminant.free
    cases = [Line(letter, value if is_plain else algebra.neat(value)) for value in roots]
    return Cases(cases, ("by the quadratic formula",))


def coefficients(algebra: Algebra, node: Node) -> tuple[Node, dict[int, list[Term]]] | None:
    """The one letter that varies in a polynomial, and the coefficient of each of its powers."""
    functions = algebra.fractions(node)
    above, below = map(functions.terms, functions.fraction(node))
    letters = {base for term in above for base, _ in term.factors if algebra.varies(base)}
    if len(letters) != 1 or len(below) != 1 or algebra.varies(write(below)):
        return None
    (letter,) = letters
    parts: dict[int, list[Term]] = {}
    for term in above:
        term = term.times(below[0].raised(-1))._replace(decimal=functions.has_decimals)
        parts.setdefault(dict(term.factors).get(letter, 0), []).append(algebra.split(term)[0])
    return letter, parts


def _tidied(algebra: Algebra, line: Line) -> Line:
    return Line(algebra.tidy.visit(line.left), line.right)


_MOVES: tuple[Callable[[Algebra, Line], Line | Cases | None], ...] = (
    _swapped, _spread, _assumed, _moved, _divided, _undone, _joined_exponentials, _one_exponential,
    _joined_logarithms, _cleared, _factorised, _collected, _tidied,
)  # fmt: skip
