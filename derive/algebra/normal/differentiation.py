"""The derivative of a polynomial along a direction. It gives up unless the polynomial is smooth at the point."""

from __future__ import annotations

from derive.algebra.normal import inverses, matrices, named_functions, rebuild, scalars, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.function_atoms import NEGATED, application
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ONE, ZERO, Atom, GiveUp, Poly
from derive.core.caching import cached_method
from derive.core.functions import FUNCTIONS, Smoothness


def derivative(ctx: Context, p: Poly, variable: Atom, direction: Poly | Matrix = ONE) -> Poly:
    """The derivative of p by a scalar atom, or by a matrix letter along the matrix `direction`."""
    return _Differentiator(ctx, variable, direction).poly(p)


def partial(ctx: Context, p: Poly, letter: Atom, row: Poly, col: Poly = ONE) -> Poly:
    """The derivative by one entry of a letter."""
    rows, cols = letter.args[:2]
    unit = Matrix(ctx, rows, cols, lambda i, j: scalars.delta(ctx, i - row) * scalars.delta(ctx, j - col))
    return derivative(ctx, p, letter, unit)


def gradient(ctx: Context, p: Poly, variable: Atom) -> Matrix:
    """The gradient of p by a scalar symbol or a matrix letter, in the variable's shape."""
    if variable.kind == "symbol":
        return matrices.scalar(ctx, derivative(ctx, p, variable))
    rows, cols = variable.args[:2]
    return Matrix(ctx, rows, cols, lambda i, j: partial(ctx, p, variable, i, j))


def linear_system(ctx: Context, residual: Matrix, letter: Atom) -> tuple[Matrix, Matrix]:
    """A and B such that the residual is A·X − B in the letter X, if it has that form; the caller checks that."""
    origin = {letter: matrices.origin(ctx, letter)}
    right = residual.map(lambda p: -rebuild.substitute(ctx, p, origin))
    return Matrix(ctx, residual.rows, letter.args[0], lambda i, k: partial(ctx, residual.at(i), letter, k)), right


class _Differentiator:
    def __init__(self, ctx: Context, variable: Atom, direction: Poly | Matrix) -> None:
        self.ctx, self.variable, self.direction = ctx, variable, direction

    def poly(self, p: Poly) -> Poly:
        parts = []
        for term, coefficient in p.terms.items():
            self.ctx.spend()
            for atom, exponent in term:
                if self.variable not in atom.support:
                    continue
                derivative = self.atom(atom)
                if exponent < 1 and not signs.holds(self.ctx, atom.poly, signs.NONZERO):
                    raise GiveUp
                rest = Poly({tuple(pair for pair in term if pair[0] is not atom): coefficient * exponent})
                lowered = Poly.product([(atom, exponent - 1)])
                if exponent < 1 and atom.kind != "base":
                    lowered = scalars.power(self.ctx, atom.poly, exponent - 1)
                parts.append(rest * lowered * derivative)
        return Poly.total(parts)

    @cached_method
    def atom(self, atom: Atom) -> Poly:
        ctx = self.ctx
        if atom is self.variable and isinstance(self.direction, Poly):
            return self.direction
        if atom.kind == "entry" and atom.matrix is self.variable:
            return self.entry(atom)
        if (applied := application(ctx, atom)) and not any(p.mentions(self.variable) for _, p in applied.places):
            moving = [arg.mentions(self.variable) for arg in applied.args]
            changes = [arg.map(self.poly) if moves else None for arg, moves in zip(applied.arguments(ctx), moving)]
            is_negated = atom.kind == "entry" and atom.matrix.name.startswith(NEGATED)
            return applied.change(ctx, changes) * (-1 if is_negated else 1)
        match atom.operation:
            case "entry":
                return self.entry(atom)
            case "sum":
                indices, body = ctx.opened(atom)
                return sums.summed(ctx, indices, self.poly(body))
            case "det":
                m = matrices.view(ctx, atom.matrix)
                if inverses.is_invertible(m):
                    return atom.poly * (inverses.inverse(ctx, m) @ m.map(self.poly)).trace()
            case name if name == "base" or name in FUNCTIONS:
                return self.outer(atom) * self.poly(atom.arg)
        raise GiveUp

    def outer(self, atom: Atom) -> Poly:
        ctx, p = self.ctx, atom.arg
        if atom.kind in ("log", "abs") and not signs.holds(ctx, p, signs.NONZERO):
            raise GiveUp
        if atom.kind in ("base", "abs"):
            return ONE if atom.kind == "base" else scalars.signum(ctx, p)
        record = FUNCTIONS[atom.operation]
        # Across a pole, the sign of a derivative says nothing of the function.
        is_past_poles = record.last_pole is not None and signs.holds(ctx, p - record.last_pole, signs.POSITIVE)
        is_defined = record.is_total or is_past_poles or atom.kind == "log"
        if record.smoothness is not Smoothness.ANALYTIC or not is_defined or not record.derivative or record.definition:
            raise GiveUp
        return named_functions.by_formula(ctx, record.derivative, x=p, y=atom.poly)

    def entry(self, atom: Atom) -> Poly:
        ctx, matrix, place = self.ctx, atom.matrix, atom.args[1:]
        if any(slot.mentions(self.variable) for slot in (*place, *matrix.args[:2])):
            raise GiveUp
        if matrix is self.variable and isinstance(self.direction, Matrix):
            return self.direction.at(*place)
        if matrix.kind != "inv":
            raise GiveUp
        inverse, m = matrices.view(ctx, matrix), matrices.view(ctx, matrix.args[2].atoms[0])
        if not ("positive definite" in matrix.properties and inverses.is_definite(m) or inverses.is_invertible(m)):
            raise GiveUp
        return ZERO - (inverse @ m.map(self.poly) @ inverse).at(*place)
