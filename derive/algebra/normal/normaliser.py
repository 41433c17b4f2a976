"""The context with its rules filled in. Atoms nest, so the rules recurse into one another, and this is where."""

from __future__ import annotations

from derive.algebra.normal import determinants, inverses, matrices, rebuild, reduction, sums, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import Atom


class Normaliser(Context):
    substitute = rebuild.substitute
    summed = sums.summed
    settle = reduction.settle
    canonical = reduction.canonical
    vanishes = zero.vanishes
    determinant = determinants.determinant
    determinant_sign = determinants.sign

    def has_inverse(self, table: Atom) -> bool:
        return inverses.is_invertible(matrices.view(self, table))
