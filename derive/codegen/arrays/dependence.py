"""How a tensor depends on an unknown: as an affine map, as a sum of squares, or smoothly."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from derive.codegen.arrays.arithmetic import Product, add, div, factors, from_factors, linear, mul, multiplied, neg, sub
from derive.codegen.arrays.array_terms import ONE, ZERO, Axis, Tensor, Term, axes_of, constant, identity, walk
from derive.codegen.arrays.contraction import contract
from derive.core.caching import cached_method
from derive.core.functions import FUNCTIONS, Smoothness

_KINKS = ("root", "<", "<=", ">", ">=", *[f.name for f in FUNCTIONS.values() if f.smoothness != Smoothness.ANALYTIC])


class Affine(NamedTuple):
    """`offset` + Σ `matrix`·x, summed over the axis that counts the entries of the unknown x."""

    offset: Tensor
    matrix: Tensor


class Square(NamedTuple):
    """Σ weight·residual², over the axes."""

    weight: Tensor
    residual: Affine
    axes: tuple[Axis, ...]


class Dependence:
    """Takes apart tensors that depend on an unknown vector. Each method gives None where it cannot."""

    def __init__(self, unknown: Term, entries: Axis) -> None:
        self.unknown, self.entries = unknown, entries

    @cached_method
    def affine(self, a: Tensor) -> Affine | None:
        if self.unknown not in a.term.free:
            return Affine(a, ZERO)
        term = a.term
        if term is self.unknown:
            return Affine(ZERO, identity(a.axes[0], self.entries))
        if (term.op == "slice" or term.is_code_like("{0}[")) and term.args[0] is self.unknown:
            size = self.entries.size
            rows = identity(Axis(size), self.entries).term
            picked = Term(term.op, (rows, *term.args[1:]), term.detail, (*term.dims, size))
            return None if self.unknown in picked.free else Affine(ZERO, Tensor(picked, (*a.axes, self.entries)))
        if term.op != "contract" and not term.is_map("add", "sub", "neg", "mul", "div"):
            return None
        operands = a.operands()
        parts = [part for operand in operands if (part := self.affine(operand))]
        varying = [position for position, part in enumerate(parts) if part.matrix != ZERO]
        if len(parts) < len(operands):
            return None
        if term.is_map("add", "sub", "neg"):
            combine = {"add": add, "sub": sub, "neg": neg}[term.detail]
            return Affine(*[combine(*halves) for halves in zip(*parts)])  # type: ignore[operator]
        if len(varying) != 1 or (term.is_map("div") and varying == [1]):
            return None
        others = [operand for position, operand in enumerate(operands) if position != varying[0]]
        others = [div(ONE, others[0])] if term.is_map("div") else others
        summed = [axis for axis in axes_of(operands) if axis not in a.axes]
        return Affine(*[half if half == ZERO else contract([*others, half], summed) for half in parts[varying[0]]])

    def squares(self, a: Tensor, weight: Tensor = ONE, axes: tuple[Axis, ...] = ()) -> list[Square] | None:
        """The squares of affine maps whose sum is Σ weight·a, but for a constant."""
        if self.unknown not in a.term.free:
            return []
        if a.term.is_map("add", "sub"):
            parts = [self.squares(atom, mul(constant(scale), weight), axes) for atom, scale in linear(a).items()]
            return None if None in parts else [square for part in parts for square in part or ()]
        operands = a.operands() if a.term.op == "contract" else [a]
        axes = tuple(dict.fromkeys(axes + axes_of(operands)))
        product = reduce(multiplied, map(factors, operands))
        varying = {base: exponent for base, exponent in product.powers.items() if self.unknown in base.term.free}
        if len(varying) != 1:
            return None
        ((base, exponent),) = varying.items()
        fixed = {other: count for other, count in product.powers.items() if other != base}
        weight = mul(from_factors(Product(product.coefficient, fixed)), weight)
        if exponent == 2 and (residual := self.affine(base)):
            return [Square(weight, residual, axes)]
        return self.squares(base, weight, axes) if exponent == 1 and base != a else None


def is_smooth(term: Term, unknown: Term) -> bool:
    varying = [part for part in walk(term) if unknown in part.free]
    return not any(part.is_map(*_KINKS) or part.is_code_like("{0}.max", "{0}.min") for part in varying)
