"""Completing the square, in a scalar or in a vector."""

from __future__ import annotations

from math import inf

from derive.algebra.normal import differentiation, inverses, matrices, scalars, signs, sums, words, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, Number, Poly
from derive.prove.tactics.subgoal import Subgoal
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_CHOICES = 3


def in_a_scalar(goal: Subgoal) -> Fact | None:
    ctx, options = goal.ctx, []
    for atom in goal.p.atoms:
        powers = goal.p.by_powers(atom)
        half = max(powers) * HALF
        is_power = half.denominator == 1 or signs.holds(ctx, atom.poly, signs.NONNEGATIVE)
        if half > 0 and half in powers and set(powers) <= {0, half, 2 * half} and is_power:
            a = powers[2 * half]
            if not signs.holds(ctx, a, signs.NONPOSITIVE):
                options.append((not a.is_number, half != 1, atom.serial, Poly.product([(atom, half)]), a, powers[half]))
    for *_, x, a, b in sorted(options, key=lambda option: option[:3])[:MOST_CHOICES]:
        c = goal.p - a * x * x - b * x
        if not signs.holds(ctx, a, signs.POSITIVE):
            fact = None if goal.is_strict else facts.by_discriminant(ctx, a, b, c, x, goal.prove_step)
        else:
            shift = scalars.divide(ctx, b, a) * HALF
            scale = facts.by_signs(ctx, a)
            # With a number for the leading coefficient there is nothing to choose, so the step is free.
            rest = (goal.prove_restated if a.is_number else goal.prove_step)(c - b * shift * HALF, goal.is_strict)
            fact = None
            if rest and scale:
                fact = facts.total(ctx, [facts.product(ctx, [scale, facts.square(ctx, x + shift)]), rest])
            if a.is_number and half == 1:
                return fact
        if fact:
            return fact
    return None


def length_of_entries(ctx: Context, p: Poly) -> Poly | None:
    """The sum of the squares of p's variables, if p is a quadratic form in them and they are not all zero."""
    is_form = all(sum(k for _, k in term) == 2 and all(k in (1, 2) for _, k in term) for term in p.terms)
    if not is_form or any(atom.kind not in ("entry", "symbol") for atom in p.atoms):
        return None
    length = Poly.total([atom.poly * atom.poly for atom in p.atoms])
    return length if signs.holds(ctx, length, signs.POSITIVE) else None


def above_a_length(goal: Subgoal) -> Fact | None:
    """A definite form is at least a small multiple of the squared length."""
    length = length_of_entries(goal.ctx, goal.p) if goal.is_strict else None
    for part in [length / scale for scale in (4, 64, 4096)] if length else ():
        if (least := facts.by_signs(goal.ctx, part, True)) and (rest := goal.prove_step(goal.p - part, False)):
            return facts.total(goal.ctx, [least, rest])
    return None


def in_a_vector(goal: Subgoal) -> Fact | None:
    vectors = [a for a in goal.p.nested("applied") if a.arg != ONE] + list(goal.p.nested("letter"))
    letters = [a for a in vectors if a.args[1] == ONE and not goal.ctx.is_written_out(a.arg)]
    for letter in letters[::-1][:MOST_CHOICES]:
        if _degree(goal.p, letter) == 2 and (fact := _complete_square(goal, letter)):
            return fact
    return None


def _degree(p: Poly, letter: Atom) -> float:
    """The degree of p in the letter's entries; infinite if it is not a polynomial in them."""

    def of_power(atom: Atom, k: Number) -> float:
        if k <= 0 or k.denominator != 1:
            return inf
        if atom.kind == "entry" and atom.arg.atom is letter:
            return int(k)
        return int(k) * _degree(atom.arg, letter) if atom.kind == "sum" else inf

    return max(sum(of_power(atom, k) for atom, k in term if letter in atom.support) for term in p.terms)


def _complete_square(goal: Subgoal, letter: Atom) -> Fact | None:
    """p = (x − x₀)ᵀH(x − x₀) + p(x₀), or for a form alone, p = ‖Hx‖²/c + the rest."""
    ctx = goal.ctx
    x = matrices.view(ctx, letter)
    gradient = differentiation.gradient(ctx, goal.p * HALF, letter)
    hessian, right_side = differentiation.linear_system(ctx, gradient, letter)
    if right_side.is_zero():
        definite = theorems.definite_form(ctx, hessian, x) if goal.is_strict else None
        if definite and (fact := facts.restated(ctx, goal.p, definite)):
            return fact
        return _without_gradient_square(goal, gradient, hessian)
    best = inverses.pseudoinverse(ctx, hessian) @ right_side
    if not (hessian @ best - right_side).is_zero():
        return None
    form = facts.quadratic_form(ctx, hessian, x - best, goal.prove_step)
    at_origin = ctx.substitute(goal.p, {letter: matrices.origin(ctx, letter)})
    least = ctx.settle(at_origin - (right_side.transposed @ best).at())
    rest = form and goal.prove_step(ZERO if zero.vanishes(ctx, least) else least, goal.is_strict)
    return facts.total(ctx, [form, rest]) if form and rest else None


def _without_gradient_square(goal: Subgoal, gradient: Matrix, hessian: Matrix) -> Fact | None:
    ctx, terms = goal.ctx, words.read(hessian)
    scale = terms[min(terms, key=words.order)] if terms else ZERO
    weight = facts.by_signs(ctx, scalars.power(ctx, scale, -1)) if signs.holds(ctx, scale, signs.POSITIVE) else None
    index = ctx.index(gradient.rows)
    entry = ctx.settle(gradient.at(index.poly))
    if weight is None or not zero.vanishes(ctx, goal.p - weight.poly * sums.summed(ctx, [index], entry * entry)):
        return None
    length = facts.summed(ctx, [index], facts.square(ctx, entry))
    return length and facts.product(ctx, [weight, length])
