"""Completing the square, in a scalar or in a vector."""

from __future__ import annotations

from derive.algebra.normal import (
    differentiation,
    inverses,
    matrices,
    rebuild,
    reduction,
    scalars,
    signs,
    sums,
    words,
    zero,
)
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, Poly
from derive.prove.tactics.subgoal import Goal
from derive.prove.trusted import facts
from derive.prove.trusted.facts import Fact

MOST_CHOICES = 3


def in_a_scalar(goal: Goal) -> Fact | None:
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
            fact = None if goal.is_strict else facts.by_discriminant(ctx, a, b, c, x, goal.deeper)
        else:
            shift = scalars.divide(ctx, b, a) * HALF
            scale = facts.by_signs(ctx, a)
            # With a number for the leading coefficient there is nothing to choose, so the step is free.
            rest = (goal.level if a.is_number else goal.deeper)(c - b * shift * HALF, goal.is_strict)
            fact = (
                rest and scale and facts.total(ctx, [facts.product(ctx, [scale, facts.square(ctx, x + shift)]), rest])
            )
            if a.is_number and half == 1:
                return fact
        if fact:
            return fact
    return None


def in_a_vector(goal: Goal) -> Fact | None:
    letters = [
        atom for atom in goal.p.nested("letter") if atom.args[1] == ONE and not goal.ctx.is_written_out(atom.arg)
    ]
    for letter in letters[::-1][:MOST_CHOICES]:
        if _degree(goal.p, letter) == 2 and (fact := _completed(goal, letter)):
            return fact
    return None


def _degree(p: Poly, letter: Atom) -> float:
    """The degree of p in the letter's entries; infinite if it is not a polynomial in them."""

    def of_atom(atom: Atom) -> float:
        if atom.kind == "entry" and atom.arg.atom is letter:
            return 1
        return _degree(atom.arg, letter) if atom.kind == "sum" else float("inf")

    return max(
        sum(
            of_atom(atom) * (k if k > 0 and k.denominator == 1 else float("inf"))
            for atom, k in term
            if letter in atom.support
        )
        for term in p.terms
    )


def _completed(goal: Goal, letter: Atom) -> Fact | None:
    """p = (x − x₀)ᵀH(x − x₀) + p(x₀), or for a form alone, p = ‖Hx‖²/c + the rest."""
    ctx = goal.ctx
    x = matrices.view(ctx, letter)
    gradient = differentiation.gradient(ctx, goal.p * HALF, letter)
    hessian, pull = differentiation.linear_system(ctx, gradient, letter)
    if pull.is_zero():
        return _without_gradient_square(goal, gradient, hessian)
    best = inverses.pseudoinverse(ctx, hessian) @ pull
    if not (hessian @ best - pull).is_zero():
        return None
    form = facts.quadratic_form(ctx, hessian, x - best, goal.deeper)
    origin = {letter: matrices.table(x * ZERO).poly}
    least = reduction.settle(ctx, rebuild.substitute(ctx, goal.p, origin) - (pull.transposed @ best).at())
    rest = form and goal.deeper(ZERO if zero.vanishes(ctx, least) else least, goal.is_strict)
    return facts.total(ctx, [form, rest]) if form and rest else None


def _without_gradient_square(goal: Goal, gradient: Matrix, hessian: Matrix) -> Fact | None:
    ctx, terms = goal.ctx, words.read(hessian)
    scale = terms[min(terms, key=words.order)] if terms else ZERO
    weight = facts.by_signs(ctx, scalars.power(ctx, scale, -1)) if signs.holds(ctx, scale, signs.POSITIVE) else None
    index = ctx.index(gradient.rows)
    entry = reduction.settle(ctx, gradient.at(index.poly))
    if weight is None or not zero.vanishes(ctx, goal.p - weight.poly * sums.summed(ctx, [index], entry * entry)):
        return None
    length = facts.summed(ctx, [index], facts.square(ctx, entry))
    return length and facts.product(ctx, [weight, length])
