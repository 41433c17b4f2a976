"""The differentials of inverses, determinants, powers and eigenvalues."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.simplify.entry_identities import units
from derive.algebra.simplify.terms import filled
from derive.calculus.parts import only_if
from derive.core import build
from derive.core.build import ONE, add, div, entrywise, make, mul, neg, sub, times, total, transpose
from derive.core.substitute import fresh_local
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.differential import Differential

# Up to this size, a determinant's gradient is written by cofactors, which a singular matrix has too.
_COFACTOR_SIZE = 6


def _inv(d: Differential, node: Node, out: Node) -> Node | None:
    change = d.of(node.args[0])
    return change and neg(times(times(out, change), out))


def _pinv(d: Differential, node: Node, out: Node) -> Node | None:
    (a,) = node.args
    change = d.of(a)
    if change is None:
        return None
    left_over = sub(make("eye", build.rows(a)), times(a, out))
    right_over = sub(make("eye", build.cols(a)), times(out, a))
    result = add(
        sub(reduce(times, [out, transpose(out), transpose(change), left_over]), reduce(times, [out, change, out])),
        reduce(times, [right_over, transpose(change), transpose(out), out]),
    )
    if a.op == "name" and d.lowering.sheet.properties(a.name) & _FULL_RANK:
        return result
    # Where the rank can change, the pseudo-inverse jumps.
    return only_if(build.compare("=", make("rank", a), entrywise("min", build.rows(a), build.cols(a))), result)


_INVERTIBLE = frozenset({"invertible", "positive definite", "orthogonal"})
_FULL_RANK = _INVERTIBLE | {"full row rank", "full column rank"}


def _det(d: Differential, node: Node, out: Node) -> Node | None:
    (a,) = node.args
    change = d.of(a)
    if change is None or a.is_scalar:
        return change
    sheet = d.lowering.sheet
    size = sheet.bound_size(a.shape.rows)
    is_invertible = out in d.nonzero or (a.op == "name" and sheet.properties(a.name) & _INVERTIBLE)
    if is_invertible or size is None or size > _COFACTOR_SIZE:
        return mul(out, total(mul(transpose(make("inv", a)), change)))
    i, side = fresh_local("i", a, out), build.rows(a)
    j, each = fresh_local("j", a, out, i), build.span(ONE, side)
    # A determinant is linear in each entry, so adding 1 to an entry adds that entry's cofactor.
    cofactor = sub(make("det", add(a, times(units(side, i), transpose(units(side, j))))), out)
    return total(mul(build.fold("vcat", i, each, build.fold("hcat", j, each, cofactor)), change))


def _matpow(d: Differential, node: Node, _: Node) -> Node | None:
    a, exponent = node.args
    d.require_constant(node, "the power of a matrix", exponent)
    count = d.lowering.tidy.visit(exponent)
    if count.op == "number" and count.value <= 0:
        return d.of(make("matpow", make("inv", a), build.number(-count.value))) if count.value else None
    if count.op == "number" and count.value <= 4:
        return d.of(reduce(times, [a] * int(count.value)))
    change = d.of(a)
    if change is None:
        return None
    i = fresh_local("i", node)
    term = reduce(times, [make("matpow", a, sub(i, ONE)), change, make("matpow", a, sub(count, i))])
    result = build.fold("sum", i, build.span(ONE, count), term)
    is_whole = count.op == "number" or d.lowering.sheet.is_size(count.name)
    return result if is_whole else only_if(build.compare(">=", count, build.ZERO), result)


def _eigen(d: Differential, node: Node, _: Node) -> Node | None:
    (s,) = node.args
    change = d.of(s) if s.shape.rows.fixed != 0 else None
    if change is None or s.is_scalar:
        return change if node.op == "eigenvalues" else None
    values, vectors, eye = make("eigenvalues", s), make("eigenvectors", s), make("eye", build.rows(s))
    ones = filled("ones", values)
    gaps = add(sub(times(ones, transpose(values)), times(values, transpose(ones))), eye)
    is_symmetric = d.lowering.tidy.is_symmetric(s)
    if is_symmetric:
        change = div(add(change, transpose(change)), build.TWO)
    in_eigenbasis = reduce(times, [transpose(vectors) if is_symmetric else make("inv", vectors), change, vectors])
    if node.op == "eigenvalues":
        return only_if(
            make("reduce", build.compare("!=", gaps, build.ZERO), kind="prod"), make("diagonal", in_eigenbasis)
        )
    # A vector whose first entry is 0 may flip its sign.
    is_steady = make("reduce", build.compare("!=", build.index(vectors, ONE, build.ALL), build.ZERO), kind="prod")
    moved = times(vectors, mul(div(sub(ONE, eye), gaps), in_eigenbasis))
    if not is_symmetric:
        # A move along the other eigenvectors changes the length too, unless they are orthogonal.
        moved = sub(moved, times(vectors, mul(eye, times(transpose(vectors), moved))))
    return only_if(is_steady, moved)


RULES: dict[str, Callable[[Differential, Node, Node], Node | None]] = {
    "inv": _inv,
    "pinv": _pinv,
    "det": _det,
    "matpow": _matpow,
    **dict.fromkeys(("eigenvalues", "eigenvectors"), _eigen),
}
