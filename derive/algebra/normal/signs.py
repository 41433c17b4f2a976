"""Which signs a polynomial can have, from declarations, facts and the ranges of its functions. It never searches."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice, product

from derive.algebra.normal import constants, factoring, index_graph
from derive.algebra.normal.context import Context, Known
from derive.algebra.normal.poly import ONE, ZERO, Atom, Monomial, Number, Poly, ratio
from derive.algebra.sign_sets import (
    ANY,
    NEGATIVE,
    NIL,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    declared,
    of_function,
    of_number,
    plus,
    raised,
    times,
)
from derive.core.declared import directions
from derive.core.functions import FUNCTIONS

OF_RELATION = {"<": NEGATIVE, "=": NIL, ">": POSITIVE, "<=": NONPOSITIVE, "!=": NONZERO, ">=": NONNEGATIVE}
# Why a fact holds, as a proof prints it.
SQUARES, ASSUMED = "a sum of squares", "the assumption"
MOST_INSTANCES = 30
# Making one instance of a fact may ask for another, at a new index each time.
DEEPEST_INSTANCE = 2


def holds(ctx: Context, p: Poly, allowed: int) -> bool:
    """Whether the sign of p is certainly one of these."""
    return not sign(ctx, p) & ~allowed


def within(ctx: Context, position: Poly, size: Poly) -> bool:
    """Whether the position is certainly a whole number in 1..size."""
    if (index := position.atom) and index.kind == "index" and index.arg == size:
        return True
    return is_integer(position) and holds(ctx, position - 1, NONNEGATIVE) and holds(ctx, size - position, NONNEGATIVE)


def sign(ctx: Context, p: Poly) -> int:
    """The set of signs that p can have under the facts in force."""
    if p.is_number:
        return of_number(p.constant)
    memory = ctx.scope.memory.setdefault("signs", {})
    if p not in memory:
        ctx.spend(1 + len(p.terms) / 3)
        # What is known so far answers a question that leads back to this one.
        memory[p] = ANY
        for method in (_by_terms, _by_bounds, _by_facts, _by_value, _by_exponents, _by_monotony, _by_factors):
            memory[p] &= method(ctx, p)
            if memory[p] in (NEGATIVE, NIL, POSITIVE):
                break
    return memory[p]


def is_integer(p: Poly) -> bool:
    return all(
        coefficient.denominator == 1
        and all(k.denominator == 1 and k > 0 and _is_integer_atom(atom) for atom, k in term)
        for term, coefficient in p.terms.items()
    )


def _is_integer_atom(atom: Atom) -> bool:
    if atom.kind == "entry":
        return "integer" in atom.matrix.properties
    if atom.kind in ("sum", "prod", "abs"):
        return is_integer(atom.arg)
    return atom.kind in ("index", "delta", "above", "order", "sign") or "integer" in atom.properties


def learn(ctx: Context, p: Poly, allowed: int, general: tuple[Atom, ...] = (), reason: str = "") -> None:
    """Takes it as a fact that p has one of these signs, for all values of the general indices."""
    if holds(ctx, p, allowed):
        return
    found = [(p, allowed)]
    coefficient, factors = factoring.factor(ctx, p)
    if not allowed & NIL:
        found += [(part, NONZERO) for part in factors]
    unknown_sign = [part for part, k in factors.items() if raised(sign(ctx, part), k) not in (POSITIVE, NEGATIVE)]
    if len(unknown_sign) == 1 and factors[unknown_sign[0]] % 2 == 1:
        left = times(allowed, of_number(coefficient))
        for part in factors.keys() - unknown_sign:
            left = times(left, raised(sign(ctx, part), factors[part]))
        found.append((unknown_sign[0], left))
    for part, signs in dict.fromkeys(found):
        signs &= sign(ctx, part)
        if signs in (NEGATIVE, NONPOSITIVE):
            part, signs = -part, times(signs, NEGATIVE)
        if signs == POSITIVE and is_integer(part):
            part, signs = part - 1, NONNEGATIVE
        # A fact about all of an empty range says nothing, even where it does not mention the index.
        if all(index in part.indices or holds(ctx, index.arg, POSITIVE) for index in general):
            ctx.scope.known.append(Known(part, signs, tuple(i for i in general if i in part.indices), reason))
    ctx.scope.memory.pop("signs", None)


def learn_everywhere(ctx: Context, p: Poly, allowed: int, reason: str = "") -> None:
    """As `learn`, for all values of p's indices. Inside a case, which may constrain them, only for p itself."""
    learn(ctx, p, allowed, p.indices if len(ctx.scopes) == 1 else (), reason)


def instances(ctx: Context, p: Poly) -> Iterator[Known]:
    """The facts in force, with their general indices instantiated at the positions that p mentions."""
    places: list[Poly] = []
    for known in list(ctx.scope.known):
        if not known.general:
            yield known
        elif ctx.instances_under_way < DEEPEST_INSTANCE and all(map(p.mentions, known.poly.nested("letter"))):
            places = places or p.positions
            choices = [[place for place in places if within(ctx, place, index.arg)] for index in known.general]
            for choice in islice(product(*choices), MOST_INSTANCES):
                yield known._replace(poly=_instance(ctx, known, choice), general=())


def _instance(ctx: Context, known: Known, choice: tuple[Poly, ...]) -> Poly:
    memory, key = ctx.scope.memory, (known.poly, known.general, choice)
    if key not in memory:
        # Rebuilding asks for signs, and so for this instance; it is given a harmless one meanwhile.
        memory[key] = ZERO if known.signs & NIL else ONE
        ctx.instances_under_way += 1
        try:
            memory[key] = ctx.substitute(known.poly, dict(zip(known.general, choice)))
        finally:
            ctx.instances_under_way -= 1
    return memory[key]


def _by_terms(ctx: Context, p: Poly) -> int:
    if p.atom:
        return _of_atom(ctx, p.atom)
    signs = NIL
    for term, coefficient in p.terms.items():
        signs = plus(signs, times(of_number(coefficient), of_term(ctx, term)))
        if signs == ANY:
            break
    return signs


def of_term(ctx: Context, term: Monomial) -> int:
    signs = POSITIVE
    for atom, exponent in term:
        signs = times(signs, raised(sign(ctx, atom.poly), exponent))
    return signs


_WITHIN_ONE = {name for name, f in FUNCTIONS.items() if f.range[:2] == ("-1", "1") and not (f.branch or f.definition)}


def bounds(atom: Atom) -> tuple[Poly | None, Poly | None]:
    """The least and greatest values of a bounded atom."""
    if atom.kind == "index":
        return ONE, atom.arg
    if atom.kind == "order" or atom.operation in _WITHIN_ONE:
        return -ONE, ONE
    if atom.kind in ("delta", "above"):
        return ZERO, ONE
    return ONE if atom.kind == "symbol" and {"integer", "positive"} <= atom.properties else None, None


def gaps_to_bounds(atom: Atom) -> list[Poly]:
    """atom − low and high − atom, for each bound that is not zero."""
    return [(atom.poly - end) * side for end, side in zip(bounds(atom), (1, -1)) if end]


def _by_bounds(ctx: Context, p: Poly) -> int:
    signs = ANY
    if not any(len(term) == 1 and bounds(term[0][0])[0] is not None for term in p.terms):
        return signs
    for side in (1, -1):
        least = start = p * side
        # Indices come first, as their bounds hold sizes.
        for is_index in (True, False):
            for atom in least.atoms:
                coefficient = least.terms.get(((atom, 1),)) if (atom.kind == "index") == is_index else 0
                if coefficient and (end := bounds(atom)[coefficient < 0]) is not None:
                    least += (end - atom.poly) * coefficient
        if least is not start:
            signs &= times(plus(_by_terms(ctx, least), NONNEGATIVE), of_number(side))
    return signs


def _by_facts(ctx: Context, p: Poly) -> int:
    signs = ANY
    if not any(_may_apply(known, p) for known in ctx.scope.known):
        return signs
    for known in instances(ctx, p):
        ctx.spend(0.2)
        shared = [term for term in known.poly.terms if term and term in p.terms]
        for scale in dict.fromkeys(ratio(p.terms[term], known.poly.terms[term]) for term in shared):
            ctx.spend((len(p.terms) + len(known.poly.terms)) / 3)
            rest = p - known.poly * scale
            if not rest or known.signs != NONZERO:
                signs &= plus(times(known.signs, of_number(scale)), _by_terms(ctx, rest) & _by_bounds(ctx, rest))
    return signs


def _may_apply(known: Known, p: Poly) -> bool:
    if not known.general:
        return any(term and term in p.terms for term in known.poly.terms)
    letters = {atom.arg for atom in p.atoms if atom.kind == "entry"}
    return any(atom.kind != "entry" or atom.arg in letters or atom.arg.indices for atom in known.poly.atoms)


def _by_value(ctx: Context, p: Poly) -> int:
    value = constants.sign_of_constant(p)
    if value is None and len(p.atoms) == 1 < len(p.terms):
        ctx.spend(5 * len(p.terms))
        value = constants.sign_without_roots(p, not holds(ctx, p.atoms[0].poly, NONNEGATIVE))
    return ANY if value is None else of_number(value)


def _by_exponents(ctx: Context, p: Poly) -> int:
    """exp(a) − exp(b) has the sign of a − b."""
    if len(p.terms) != 2 or sum(p.terms.values()) != 0 or any(atom.kind != "exp" for atom in p.atoms):
        return ANY
    return sign(ctx, Poly.total(atom.arg * (k if c > 0 else -k) for term, c in p.terms.items() for atom, k in term))


def _by_monotony(ctx: Context, p: Poly) -> int:
    """f(a) − f(b) has the sign of a − b, where f is declared increasing."""
    if len(p.terms) != 2 or len(p.atoms) != 2 or any(atom.kind != "each" or atom.args[1:] for atom in p.atoms):
        return ANY
    a, b = p.atoms
    scale = p.terms.get(((a, 1),), 0)
    if a.name != b.name or p != (a.poly - b.poly) * scale or not (sides := directions(a.properties)):
        return ANY
    is_strict = not a.properties.isdisjoint(("increasing", "decreasing"))
    return times(sign(ctx, a.arg - b.arg), of_number(scale * sides[0])) | (0 if is_strict else NIL)


def _by_factors(ctx: Context, p: Poly) -> int:
    if len(p.terms) == 1:
        return ANY
    coefficient, factors = factoring.factor(ctx, p)
    signs = of_number(coefficient)
    for part, exponent in factors.items():
        if part in (p, -p):
            return ANY
        signs = times(signs, raised(sign(ctx, part), exponent))
    return signs


def _of_atom(ctx: Context, atom: Atom) -> int:
    match atom.kind:
        case "index" | "pi" | "exp":
            return POSITIVE
        case "delta" | "above":
            return NONNEGATIVE
        case "base" | "sign" | "order":
            return sign(ctx, atom.arg)
        case "abs":
            return raised(sign(ctx, atom.arg), 2)
        case "log":
            return sign(ctx, atom.arg - 1) if holds(ctx, atom.arg, NONNEGATIVE) else ANY
        case "power":
            base = sign(ctx, atom.arg)
            even = is_integer(atom.args[1] / 2) or not base & NEGATIVE
            return (NONNEGATIVE if even else ANY) & (ANY if base & NIL else NONZERO)
        case "function" if atom.name == "pinv":
            return sign(ctx, atom.arg)
        case "function" if not FUNCTIONS[atom.name].definition:
            return of_function(atom.name, sign(ctx, atom.arg)) & declared(atom.properties)
        case "entry":
            properties = atom.matrix.properties
            return declared(properties) & (_of_definite(properties) if atom.args[1] == atom.args[2] else ANY)
        case "det":
            return ctx.determinant_sign(atom.matrix)
        case "sum":
            return _of_sum(ctx, atom)
        case "prod" | "max":
            body = sign(ctx, ctx.opened(atom)[1])
            return body if atom.kind == "max" else (ANY if body & NEGATIVE else NONNEGATIVE) & (body & NIL | NONZERO)
    return declared(atom.properties)


def _of_definite(properties: frozenset[str]) -> int:
    if "positive definite" in properties:
        return POSITIVE
    return NONNEGATIVE if "positive semidefinite" in properties else ANY


def _of_sum(ctx: Context, atom: Atom) -> int:
    indices, body = ctx.opened(atom)
    signs = sign(ctx, body)
    signs = plus(signs, signs) | (0 if all(holds(ctx, index.arg, POSITIVE) for index in indices) else NIL)
    return NONNEGATIVE if signs == ANY and _is_square(ctx, indices, body) else signs


def _is_square(ctx: Context, indices: list[Atom], body: Poly) -> bool:
    """Whether the sum is one of squares, once each semidefinite matrix in it is written RᵀR."""
    if len(body.terms) != 1 or body.lead < 0:
        return False
    indices = list(indices)
    factors: index_graph.Factors = []
    for atom, exponent in next(iter(body.terms)):
        matrix = atom.matrix if atom.kind == "entry" else None
        if matrix and exponent == 1 and "positive semidefinite" in matrix.properties:
            root = ctx.atom("derived", *matrix.args[:2], matrix.poly, name="root")
            indices.append(ctx.index(matrix.arg))
            factors += [(ctx.atom("entry", root.poly, indices[-1].poly, slot), 1) for slot in atom.args[1:]]
        else:
            factors.append((atom, exponent))
    for cut in cuts(ctx, indices, factors):
        rest = ctx.summed([index for index in indices if index not in cut], Poly.product(factors))
        if all(c > 0 and not of_term(ctx, term) & NEGATIVE for term, c in rest.terms.items()):
            return True
    return False


def cuts(ctx: Context, indices: list[Atom], factors: list[tuple[Atom, Number]]) -> Iterator[list[Atom]]:
    """The sets of indices across which a sum could be its own mirror image."""
    counts: dict[tuple, Number] = {}
    for atom, exponent in factors:
        if exponent % 2 and not holds(ctx, atom.poly, NONNEGATIVE):
            counts[atom.outline] = counts.get(atom.outline, 0) + exponent
    if any(count % 2 for count in counts.values()):
        return
    groups = index_graph.alike(indices, factors)
    single = [group[0] for group in groups if len(group) == 1]
    paired = [index for group in groups if len(group) > 1 for index in group]
    for count in range(len(paired) % 2, min(len(paired), 2) + 1, 2):
        for extra in combinations(paired, count):
            yield [*single, *extra]


# The kinds of atom that have a value wherever their arguments have, but for the cases in `_has_value`.
_WITH_VALUES = frozenset(
    {"index", "symbol", "pi", "entry", "base", "exp", "sin", "cos", "log", "abs", "sign", "delta", "above", "order"}
    | {"power", "function", "det", "sum", "prod", "max", "filtered", "table", "grid", "letter", "inv", "pinv"}
    | {"derived", "applied", "each"}
)


def is_total(ctx: Context, p: Poly) -> bool:
    """Whether p has a value whatever its indices are."""
    return all(
        (exponent > 0 or holds(ctx, atom.poly, NONZERO)) and _has_value(ctx, atom)
        for term in p.terms
        for atom, exponent in term
    )


def _has_value(ctx: Context, atom: Atom) -> bool:
    match atom.kind:
        case "log" if not holds(ctx, atom.arg, NONZERO):
            return False
        case "power" if not (is_integer(atom.args[1]) and holds(ctx, atom.args[1], NONNEGATIVE)):
            return False
        case "inv" if not ctx.has_inverse(atom.args[2].atoms[0]):
            return False
        case kind if kind not in _WITH_VALUES:
            return False
    if atom.bound:
        return atom.kind == "filtered" or is_total(ctx, ctx.opened(atom)[1])
    return all(is_total(ctx, arg) for arg in atom.args)
