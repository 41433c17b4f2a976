"""Substitution. Each atom that changes is made again by its own rule, so the result is in normal form."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from derive.algebra.normal import determinants, inverses, matrices, named_functions, scalars, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import Atom, Monomial, Number, Poly, multiply

_OF_ARGUMENTS: dict[str, Callable[..., Poly]] = {
    "base": lambda ctx, p: p,
    "delta": scalars.delta,
    "above": scalars.at_least,
    "order": scalars.order,
    "power": scalars.raised,
}
_LEAVES = ("index", "symbol", "pi", "letter")


def substitute(ctx: Context, p: Poly, values: Mapping[Atom, Poly]) -> Poly:
    return _Substitution(ctx, values, False).poly(p)


def refresh(ctx: Context, p: Poly) -> Poly:
    """p made again from its leaves, under the facts now in force."""
    return _Substitution(ctx, {}, True).poly(p)


class _Substitution:
    def __init__(self, ctx: Context, values: Mapping[Atom, Poly], everything: bool) -> None:
        self.ctx, self.values, self.everything = ctx, values, everything
        self.done = dict(values)
        # Other indices leave a matrix as simple as it was; other values may not.
        self.only_indices = not everything and all(atom.kind == "index" for atom in values)

    def changes(self, atom: Atom) -> bool:
        if self.only_indices:
            return any(index in self.values for index in atom.indices)
        return self.everything or not atom.support.isdisjoint(self.values)

    def poly(self, p: Poly) -> Poly:
        if not any(map(self.changes, p.atoms)):
            return p
        if p.atom:
            return self.atom(p.atom)
        return Poly.total(self.term(term, coefficient) for term, coefficient in p.terms.items())

    def term(self, term: Monomial, coefficient: Number) -> Poly:
        self.ctx.spend()
        kept, parts = [], []
        for atom, exponent in term:
            new = self.atom(atom) if self.changes(atom) else atom.poly
            is_alike = atom.kind == "exp" or (atom.kind == "sum" and self.only_indices)
            if new.atom and (exponent == 1 or (is_alike and new.atom.kind == atom.kind)):
                kept.append((new.atom, exponent))
            elif new is atom.poly and not self.everything:
                kept.append((atom, exponent))
            else:
                parts.append(scalars.power(self.ctx, new, exponent))
        return multiply([Poly.product(kept, coefficient), *parts])

    def atom(self, atom: Atom) -> Poly:
        if atom not in self.done:
            self.ctx.spend()
            self.done[atom] = atom.poly if atom.kind in _LEAVES else self.rebuild(atom)
        return self.done[atom]

    def rebuild(self, atom: Atom) -> Poly:
        ctx = self.ctx
        if atom.bound:
            return self.binder(atom)
        args = [self.poly(arg) for arg in atom.args]
        if atom.kind in _OF_ARGUMENTS:
            return _OF_ARGUMENTS[atom.kind](ctx, *args)
        if atom.kind in ("exp", "log", "abs", "sign", "cos", "sin"):
            return named_functions.applied(ctx, atom.kind, *args)
        if atom.kind == "function":
            return named_functions.function(ctx, atom.name, *args)
        if atom.kind == "each":
            args = list(map(ctx.canonical, args))
        if atom.kind == "entry":
            matrix = args[0].atoms[0]
            if matrix.kind in ("inv", "pinv") and args[0] != atom.arg and not self.only_indices:
                invert = inverses.inverse if matrix.kind == "inv" else inverses.pseudoinverse
                return invert(ctx, matrices.view(ctx, matrix.args[2].atoms[0])).at(*args[1:])
            if (matrix.kind, matrix.name) == ("derived", "matpow") and args[0] != atom.arg:
                base, exponent = (matrices.view(ctx, operand.atoms[0]) for operand in matrix.args[2:])
                return inverses.power(ctx, base, exponent.at()).at(*args[1:])
            return matrices.entry(ctx, matrix, *args[1:])
        if atom.kind == "det" and args[0] != atom.arg and not self.only_indices:
            return determinants.determinant(ctx, matrices.view(ctx, args[0].atoms[0]))
        return ctx.atom(atom.kind, *args, name=atom.name, properties=atom.properties).poly

    def binder(self, atom: Atom) -> Poly:
        ctx = self.ctx
        indices = [ctx.index(self.poly(label.arg)) for label in atom.bound]
        renamed = {label: index.poly for label, index in zip(atom.bound, indices)}
        inner = _Substitution(ctx, {**self.values, **renamed}, self.everything)
        args = [inner.poly(arg) for arg in atom.args]
        if atom.kind == "sum":
            return sums.summed(ctx, indices, *args)
        if atom.kind == "prod":
            return sums.multiplied(ctx, indices[0], *args)
        if atom.kind == "max":
            return sums.greatest(ctx, indices, *args)
        return sums.binder(ctx, atom.kind, indices, args, atom.name).poly
