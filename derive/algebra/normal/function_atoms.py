"""The values of declared functions and of their derivatives, as atoms."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from derive.algebra.normal import matrices
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ONE, ZERO, Atom, Poly
from derive.core import declared

# The property of each atom of a function whose values at different points bear on one another.
SHAPED = "shaped"
# Before the name of a matrix that stands for minus a Hessian, as only positive semidefiniteness has rules.
NEGATED = "-"


class Application(NamedTuple):
    """One entry of a declared function, or of a derivative of it, at some arguments."""

    function: str
    by: tuple[int, ...]
    # Scalars where the function acts entry by entry, and else tables.
    args: tuple[Poly, ...]
    # The size and the position along each axis. The size of an axis before the last two is not needed.
    places: tuple[tuple[Poly, Poly], ...] = ()

    def properties(self, ctx: Context) -> frozenset[str]:
        return declared.properties(ctx.signatures[self.function], self.by)

    def arguments(self, ctx: Context) -> list[Matrix]:
        if ctx.signatures[self.function].is_entrywise:
            return [matrices.scalar(ctx, arg) for arg in self.args]
        return [matrices.view(ctx, arg.atoms[0]) for arg in self.args]

    def value(self, ctx: Context) -> Poly:
        signature = ctx.signatures[self.function]
        # The order of the derivatives makes no difference, so they are sorted, each with its axes.
        remaining = iter(self.places)
        shapes = [(-1, signature.result), *[(k, signature.parameters[k]) for k in self.by]]
        groups = sorted([(k, list(islice(remaining, len(declared.sides(s))))) for k, s in shapes], key=lambda g: g[0])
        by, places = sorted(self.by), [place for _, group in groups for place in group]
        name, has = declared.derivative_name(self.function, signature, by), {*declared.properties(signature, by)}
        has |= {SHAPED} if signature.properties & declared.SHAPING else set()
        if signature.is_entrywise:
            return ctx.atom("each", *map(ctx.canonical, self.args), name=name, properties=has).poly
        if is_negated := "negative semidefinite" in has:
            name, has = NEGATED + name, {"positive semidefinite", SHAPED}
        shown = [(ONE, ONE)] * (declared.axes(signature, by) == [1]) + places[-2:] + [(ONE, ONE)] * 2
        (rows, row), (cols, col) = shown[:2]
        positions = [matrices.table(matrices.scalar(ctx, position)) for _, position in places[:-2]]
        operands = [*[arg.atoms[0] for arg in self.args], *positions]
        atom = matrices.named(ctx, "applied", rows, cols, *operands, name=name, has=has)
        return matrices.entry(ctx, atom, row, col) * (-1 if is_negated else 1)

    def change(self, ctx: Context, changes: Sequence[Matrix | None]) -> Poly:
        """The derivative of the value along a change in each argument."""
        total = ZERO
        for k, change in enumerate(changes):
            if change is not None:
                total += self._terms_of_change(ctx, k, change).total()
        return total

    def _terms_of_change(self, ctx: Context, k: int, change: Matrix) -> Matrix:
        sides = declared.sides(ctx.signatures[self.function].parameters[k])

        def term(i: Poly, j: Poly) -> Poly:
            added = [((change.rows, i), (change.cols, j))[side] for side in sides]
            return self._replace(by=(*self.by, k), places=(*self.places, *added)).value(ctx) * change.at(i, j)

        return Matrix(ctx, change.rows, change.cols, term)


def located(ctx: Context, name: str, operands: Sequence[Poly], *shown: tuple[Poly, Poly]) -> Application:
    """The entry of a named function whose operands are these tables. `shown` has its row and its column."""
    function, by = declared.split_name(name)
    signature = ctx.signatures[function]
    count, axes = len(signature.parameters), declared.axes(signature, by)
    positions = [matrices.view(ctx, operand.atoms[0]).at() for operand in operands[count:]]
    sizes = [ZERO] * len(declared.sides(signature.result))
    sizes += [operands[k].atoms[0].args[side] for k in by for side in declared.sides(signature.parameters[k])]
    places = (*zip(sizes, positions), *(shown if len(axes) > 1 else [shown[side] for side in axes]))
    return Application(function, by, tuple(operands[:count]), places)


def application(ctx: Context, atom: Atom) -> Application | None:
    """What the atom is the value of; minus that, if its matrix's name says so. None for any other kind of atom."""
    if atom.kind == "each":
        return Application(*declared.split_name(atom.name), atom.args)
    if atom.kind != "entry" or (matrix := atom.matrix).kind != "applied":
        return None
    return located(ctx, matrix.name.removeprefix(NEGATED), matrix.args[2:], *zip(matrix.args[:2], atom.args[1:]))
