"""The forms in which a textbook leaves a polynomial: in order of its powers, and in cosh and sinh if it began so."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig, is_sum, letters_in
from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import alphabetical, atom, write
from derive.core import build
from derive.core.substitute import transform
from derive.core.tree import Node

HYPERBOLIC = ("cosh", "sinh")
_MOST_DEGREE = 12
_MOST_TERMS = 60


def expanded(tidy: Simplifier, node: Node) -> Node:
    """A polynomial in one symbol by falling powers; any other node as it is."""
    letters = list(set(letters_in(tidy, node)))
    if len(letters) == 1 and alphabetical(letters[0]) and node.is_scalar:
        functions = RationalFunctions(tidy, letters, _MOST_DEGREE, _MOST_TERMS)
        with suppress(TooBig):
            above, below = functions.fraction(node)
            if below.is_constant():
                return write([term._replace(decimal=functions.has_decimals) for term in functions.terms(above / below)])
    return node


def without_half_factorised(tidy: Simplifier, node: Node) -> Node:
    """x(x - 4) + 2 multiplied out. A sum that the sheet typed stays, as does one in powers of x - a."""

    def restated(part: Node) -> Node:
        if not is_sum(part) or part in tidy.sheet.places:
            return part
        is_mixed = any(len(term.factors) > 1 for term in tidy.terms(part))
        return expanded(tidy, part) if is_mixed else part

    return transform(node, restated)


def with_one_polynomial(tidy: Simplifier, node: Node) -> Node:
    """x(3x - 4)eˣ as (3x² - 4x)eˣ, which takes one product rule and not two."""
    term = tidy.term(node)
    own = [base for base, power in term.factors if alphabetical(base) and power > 0 or is_sum(base) and power == 1]
    polynomial, rest = term.split(own)
    if len(own) < 2 or (whole := expanded(tidy, factorised := write([polynomial]))) is factorised:
        return node
    return write([atom(whole).times(rest)])


def in_hyperbolics(tidy: Simplifier, node: Node) -> Node:
    """The node in the sheet's own cosh(u) and sinh(u), where evaluation has left it in powers of exp(u)."""
    if node.op == "matrix":
        return build.rebuild(node, [in_hyperbolics(tidy, entry) for entry in node.args])
    if node.is_scalar and node.contains("map") and any(letter.function == "exp" for letter in letters_in(tidy, node)):
        calls = [call for call in tidy.sheet.places if call.is_built_in and call.name in HYPERBOLIC]
        for call in {call.args[2]: call for call in calls if call.is_scalar}.values():
            with suppress(TooBig):
                node = min(_in_terms_of(tidy, node, call), node, key=lambda form: _length(tidy, form))
    return node


def hyperbolic(name: str, call: Node) -> Node:
    """cosh or sinh of the argument of a call of either."""
    _, x, u = call.args
    parts = build.entrywise("exp", x), build.entrywise("exp", build.neg(x))
    body = build.div((build.add if name == "cosh" else build.sub)(*parts), build.TWO)
    return build.make("call", body, x, u, name=name, is_built_in=True)


def _length(tidy: Simplifier, node: Node) -> int:
    return tidy.weight(transform(node, lambda part: part.args[2] if part.name in HYPERBOLIC else part))


def _in_terms_of(tidy: Simplifier, node: Node, call: Node) -> Node:
    u = call.args[2]
    cosh, sinh = (tidy.visit(hyperbolic(name, call)) for name in HYPERBOLIC)

    def restated(part: Node) -> Node:
        times = tidy.visit(build.div(part.args[0], u)) if part.function == "exp" and u.free else part
        if times is part or not times.is_integer:
            return part
        return build.power((build.add if times.value > 0 else build.sub)(cosh, sinh), build.number(abs(times.value)))

    if (changed := transform(node, restated)) is node:
        return node
    letters = list(dict.fromkeys([sinh, cosh, *letters_in(tidy, changed)]))
    # The one that reads would write factors after the pattern of the sums that it has met.
    reader, functions = (RationalFunctions(tidy, letters, _MOST_DEGREE, _MOST_TERMS) for _ in range(2))
    s, c, *others = functions.ring.gens()
    above, below = reader.fraction(changed)

    def reduced(polynomial: Any) -> Any:
        return polynomial % (s**2 - c**2 + 1)

    # As with a surd, the conjugate takes sinh out of the denominator.
    conjugate = below.compose(-s, c, *others)
    forms = [(reduced(above * by), reduced(below * by)) for by in (1, conjugate)]
    terms = [functions.factors(top).times(functions.factors(bottom).raised(-1)) for top, bottom in forms if bottom]
    return min([tidy.visit(write([term])) for term in terms] or [node], key=lambda form: _length(tidy, form))
