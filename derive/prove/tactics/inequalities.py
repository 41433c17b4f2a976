"""Shows that a polynomial is not negative, by trying each tactic in turn to a bounded depth."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from derive.algebra.normal import factoring, reduction, scalars, signs, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, Atom, Monomial, Poly, magnitude, multiply
from derive.algebra.normal.translate import Translator
from derive.core.tree import Node
from derive.prove.tactics import analysis, combinations, declared_bounds, probe, squares, weighting
from derive.prove.tactics.subgoal import Subgoal
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

# Each round may take this many steps that are more than a restatement, and this share of the steps that are left.
ROUNDS = ((1, 0.3), (2, 0.4), (4, 1.0))
# So that one tactic that goes astray leaves steps for the others.
TACTIC_SHARE = 0.7
MOST_SPLITS = 7
Tactic = Callable[[Subgoal], Fact | None]


class InequalityProver:
    def __init__(self, ctx: Context, reader: Translator, trees: Sequence[Node], given: Sequence[Fact] = ()) -> None:
        self.ctx, self.reader, self.trees, self.given = ctx, reader, trees, given

    def prove(self, p: Poly, is_strict: bool, rounds: Sequence[tuple[int, float]] = ROUNDS) -> Fact | None:
        for depth, share in rounds:
            with self.ctx.budget(share):
                if fact := self._prove(p, is_strict, depth, MOST_SPLITS):
                    return fact
        return None

    def _prove(self, p: Poly, is_strict: bool, depth: int, splits: int) -> Fact | None:
        ctx = self.ctx
        if fact := facts.by_signs(ctx, p, is_strict):
            return fact
        tried = ctx.scope.memory.setdefault(("tried", *self.trees, *self.given), {})
        if (p, is_strict) in tried and (tried[p, is_strict][1] or tried[p, is_strict][0] >= depth):
            return tried[p, is_strict][1]
        tried[p, is_strict] = depth, None
        settled = reduction.settle(ctx, p)
        if settled != p:
            fact = self._prove(settled, is_strict, depth, splits)
            fact = fact and facts.restated(ctx, p, fact)
        elif signs.holds(ctx, p, signs.NONPOSITIVE if is_strict else signs.NEGATIVE) or probe.is_false(ctx, p):
            depth = ROUNDS[-1][0]
        else:
            fact = self._by_tactics(p, is_strict, depth, splits)
        tried[p, is_strict] = depth, fact
        return fact

    def _by_tactics(self, p: Poly, is_strict: bool, depth: int, splits: int) -> Fact | None:
        deeper = partial(self._prove, depth=depth - 1, splits=splits)
        level = partial(self._prove, depth=depth if splits else 0, splits=max(splits - 1, 0))
        goal = Subgoal(self.reader, self.trees, p, is_strict, deeper, level, self.given)
        if indicators := p.nested(*zero.INDICATORS):
            return _split(goal, zero.cases(self.ctx, indicators[0])) if splits else None
        for tactic in _tactics(goal, depth, splits):
            self.ctx.spend()
            with self.ctx.budget(1.0 if tactic in _RESTATING else TACTIC_SHARE):
                fact = tactic(goal)
                if fact and (fact.is_strict or not is_strict) and (fact := facts.restated(self.ctx, p, fact)):
                    return fact
        return None


def _tactics(goal: Subgoal, depth: int, splits: int) -> Iterator[Tactic]:
    """The tactics to try, most promising first. Those that only restate the goal cost no depth."""
    p = goal.p
    if depth > 1 and p.nested("max"):
        # Once a maximum is taken apart, an assumed bound on it no longer fits.
        yield from [_by_factors] * (splits > 0) + [combinations.after_an_assumption]
    if splits:
        yield from (_as_zero, _by_alternatives, _by_maximum)
        if zero.kinks(p):
            yield from [_by_roots] * (depth > 0) + [_by_kinks]
            return
    # Clearing a denominator would only mix a variable further with its own functions.
    inner = (x for atom in p.nested("exp", "log") for x in atom.arg.nested("symbol"))
    is_mixed = not p.nested("sum") and any(x in p.atoms for x in inner)
    has_denominator = factoring.numerator(p) != p
    if depth > 0 and is_mixed and has_denominator:
        yield analysis.by_derivative
    yield from [_by_factors] * (splits > 0)
    if depth <= 0:
        return
    if declared_bounds.bears_on(goal):
        yield from (
            declared_bounds.by_tangents,
            declared_bounds.by_chords,
            declared_bounds.by_monotony,
            combinations.of_declarations,
        )
    yield from [combinations.of_schur_forms] * bool(goal.reader.semidefinite)
    if not has_denominator:
        yield from (combinations.of_known_facts, combinations.of_hints, _by_roots, squares.in_a_scalar)
        yield from (squares.above_a_length, analysis.by_ends)
    yield combinations.after_an_assumption
    inverts_a_sum = any(node.op == "inv" and node.args[0].op == "add" for tree in goal.trees for node in tree.walk())
    yield from [combinations.of_schur_forms] * (inverts_a_sum and not goal.reader.semidefinite)
    yield from [combinations.of_forms] * bool(p.nested("inv"))
    yield from (_as_kernel, partial(_term_by_term, 1), combinations.of_sums, weighting.by_duality)
    yield from (squares.in_a_vector, combinations.of_theorems)
    yield from (analysis.by_jensen, _by_logarithms, _by_weights, combinations.of_assumed_products)
    yield from [combinations.of_forms] * (not p.nested("inv"))
    yield from (partial(_term_by_term, 2), analysis.by_derivative, analysis.by_tangent)


def _split(goal: Subgoal, cases: list[zero.Case]) -> Fact | None:
    subject = cases[0][0]
    choices = [choice if p == subject else signs.ANY - cases[0][1] for p, choice in cases]
    return facts.by_cases(goal.ctx, goal.p, goal.is_strict, subject, choices, goal.prove_restated)


def _as_zero(goal: Subgoal) -> Fact | None:
    if goal.is_strict or not goal.p.has_kind("base", "cos") or not zero.vanishes(goal.ctx, goal.p, 0):
        return None
    return facts.by_signs(goal.ctx, Poly.of(0))


def _by_alternatives(goal: Subgoal) -> Fact | None:
    return facts.by_alternatives(goal.ctx, goal.p, goal.is_strict, goal.prove_restated)


def _by_kinks(goal: Subgoal) -> Fact | None:
    return combinations.of_known_facts(goal) or _split(goal, zero.cases(goal.ctx, zero.kinks(goal.p)[0]))


def _by_factors(goal: Subgoal) -> Fact | None:
    """Sets aside the factors whose signs are known."""
    ctx = goal.ctx
    coefficient, factors = factoring.factor(ctx, goal.p)
    side, plain, unknown_sign = 1 if coefficient > 0 else -1, [Poly.of(magnitude(coefficient))], []
    for part, exponent in factors.items():
        sign = signs.raised(signs.sign(ctx, part), exponent)
        if not sign & signs.POSITIVE:
            part, side = -part, -side
        elif sign & signs.NEGATIVE or (goal.is_strict and sign & signs.NIL and exponent == 1):
            unknown_sign.append(part)
            exponent -= 1
        plain.append(scalars.power(ctx, part, exponent))
    known = [facts.by_signs(ctx, part) for part in plain if part != ONE]
    if None in known or not unknown_sign:
        return None
    rest = multiply(unknown_sign) * side
    if (
        any(not part.is_number for part in plain)
        and rest != goal.p
        and (fact := goal.prove_restated(rest, goal.is_strict))
    ):
        return facts.product(ctx, [*filter(None, known), fact])
    if len(unknown_sign) == 2 and rest in (goal.p, goal.p / magnitude(coefficient)):
        return _by_two_factors(goal, unknown_sign[0] * side * magnitude(coefficient), unknown_sign[1])
    return None


def _by_two_factors(goal: Subgoal, a: Poly, b: Poly) -> Fact | None:
    ctx = goal.ctx
    for side in (1, -1):
        first = goal.prove_step(a * side, goal.is_strict)
        if first and (second := goal.prove_step(b * side, goal.is_strict)):
            return facts.product(ctx, [first, second])
    simpler = min((a, b), key=lambda p: sum(len(atom.support) for atom in p.atoms))
    if signs.sign(ctx, simpler) & signs.NONZERO != signs.NONZERO:
        return None
    return facts.by_cases(
        ctx, goal.p, goal.is_strict, simpler, [signs.NONNEGATIVE, signs.NEGATIVE], goal.prove_restated
    )


def _by_maximum(goal: Subgoal) -> Fact | None:
    """A maximum that is to be bounded above is taken where it is reached. Otherwise, it may do that it bounds each."""
    ctx, atoms = goal.ctx, goal.p.nested("max")[::-1]
    if atoms and factoring.numerator(goal.p) != goal.p and (fact := _by_factors(goal)):
        return fact
    above = [atom for atom in atoms if not _rises_with(goal, atom)]
    simpler = _by_kinks if zero.kinks(goal.p) else _by_roots if _has_root(goal.p) else combinations.of_sums
    if atoms and not above and (fact := simpler(goal)):
        return fact
    return facts.at_maximum(ctx, goal.p, goal.is_strict, (above or atoms)[0], goal.prove_restated) if atoms else None


def _rises_with(goal: Subgoal, atom: Atom) -> bool:
    powers = goal.p.by_powers(atom)
    are_weights = all(k > 0 and signs.holds(goal.ctx, p, signs.NONNEGATIVE) for k, p in powers.items() if k)
    return are_weights and not any(p.mentions(atom) for p in powers.values())


def _by_weights(goal: Subgoal) -> Fact | None:
    """Takes the logarithms that have one weight together, and proves each such group."""
    groups: dict[Monomial, Poly] = {}
    for term, c in goal.p.terms.items():
        weight = tuple(pair for pair in term if pair[0].kind != "log")
        groups[weight] = groups.get(weight, Poly.of(0)) + Poly({term: c})
    if len(groups) < 2 or not all(group.has_kind("log") for group in groups.values()):
        return None
    found = facts.prove_all(goal.ctx, goal.prove_restated, groups.values(), False)
    return facts.total(goal.ctx, found) if found else None


def _has_root(part: Poly) -> bool:
    return any(k.denominator == 2 and atom.kind != "exp" for term in part.terms for atom, k in term)


def _by_roots(goal: Subgoal) -> Fact | None:
    """Squares both sides."""
    ctx, p = goal.ctx, goal.p
    if not (roots := sum(map(_has_root, p.parts()))):
        return None

    is_nonnegative = partial(signs.holds, ctx, allowed=signs.NONNEGATIVE)
    choices: list[Callable[[Poly], bool]] = [
        lambda part: _has_root(part) and is_nonnegative(part),
        lambda part: is_nonnegative(part) or not _has_root(part),
        is_nonnegative,
    ]
    for a in dict.fromkeys(map(p.select, choices)):
        b = a - p
        is_progress = a and b and sum(map(_has_root, (a * a - b * b).parts())) < roots + (roots > 1)
        if is_progress and (fact := facts.by_monotonicity(ctx, "square", a, b, goal.is_strict, goal.prove_restated)):
            return fact
    return None


def _by_logarithms(goal: Subgoal) -> Fact | None:
    """Takes the exponential of both sides if that removes the logarithms, or their logarithms if they are products."""
    ctx, p = goal.ctx, goal.p
    logs = [atom for atom in p.atoms if atom.kind == "log"]
    a = p.select(lambda part: part.lead > 0)
    b = a - p
    if logs and all((line := p.linear_in(atom)) and line[0].is_number for atom in logs):
        return facts.by_monotonicity(ctx, "exp", a, b, goal.is_strict, goal.prove_step)
    is_exponential = any(len(side.terms) == 1 and any(atom.kind == "exp" for atom in side.atoms) for side in (a, b))
    if is_exponential and all(signs.holds(ctx, side, signs.POSITIVE) for side in (a, b)):
        return facts.by_monotonicity(ctx, "log", a, b, goal.is_strict, goal.prove_step)
    return None


def _term_by_term(count: int, goal: Subgoal) -> Fact | None:
    """Writes the goal as one sum over `count` indices, and proves the summand."""
    for indices, body in zero.summands(goal.ctx, goal.p, count):
        if (each := goal.prove_step(body, goal.is_strict)) and (fact := facts.summed(goal.ctx, indices, each)):
            return fact
    return None


def _as_kernel(goal: Subgoal) -> Fact | None:
    if any(len(inner.indices) > 1 and inner.kind != "entry" for atom in goal.p.atoms for inner in atom.support):
        for (i, j), body in islice(zero.summands(goal.ctx, goal.p, 2), 1):
            return theorems.sum_of_kernel(goal.ctx, i, j, body, goal.prove_step)
    return None


_RESTATING = (_by_alternatives, _by_maximum, _by_kinks, _by_factors)
