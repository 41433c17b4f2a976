"""Eigenvalues, eigenspaces and null spaces as a textbook states them, in the working and in the answer alike."""

from __future__ import annotations

import re
from math import lcm
from typing import NamedTuple

from derive.core import build
from derive.core.operations import SPECTRAL
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.exact.linalg.unsymmetric import eigenspace, eigenvalues_by_kind
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.explain.worked.numerals import negated, scaled, signed_sum
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, fixed_shape

MOST_ROWS = 4
_MOST_SPANNED = 8
_LARGEST_SCALE = 1000
_NORMALISED = re.compile(r"\bunit\b|normali[sz]|orthonormal|orthogonal|length|principal", re.IGNORECASE)


class Space(NamedTuple):
    """A real eigenvalue, its places from 1 in descending order, and a basis of its eigenspace."""

    value: Node
    places: range
    basis: list[Node]


def is_eigenspaces(node: Node) -> bool:
    return node.is_built_in and node.name == "eigenspaces"


def matrix_of(node: Node) -> Node:
    return node.args[2 if is_eigenspaces(node) else 0]


def shifted(label: Node, size: int, value: Node) -> Node:
    """A − λI."""
    identity = build.make("eye", build.number(size))
    if value.op != "number":
        return build.sub(label, build.mul(value, identity))
    return signed_sum([label, scaled(negated(value), identity)]) if value.value else label


def _closed(entry: Value, decimals: bool = False) -> Node | None:
    return Quantity(build.ZERO, entry, Precision(4), decimals).exact(0, 0)


def whole_columns(basis: Value) -> list[Node] | None:
    """The columns of a `nullspace` in closed form, each cleared of its fractions if their denominators are small."""
    if basis.is_formula or not 1 < basis.rows <= _MOST_SPANNED:
        return None
    columns = []
    for j in range(basis.cols):
        forms = [_closed(basis.entry(i, j)) for i in range(basis.rows)]
        if not all(forms):
            return None
        parts = [part for form in filter(None, forms) for part in form.walk()]
        divisors = [part.args[1].value.numerator for part in parts if part.op == "div" and part.args[1].is_integer]
        scale = lcm(*divisors, *[part.value.denominator for part in parts if part.op == "number"])
        if scale <= _LARGEST_SCALE:
            whole = [_closed(Value(1, 1, [x * scale])) for x in basis.cells[j :: basis.cols]]
            forms = whole if all(whole) else forms
        columns.append(build.matrix(filter(None, forms)))
    return columns


def span_of(columns: list[Node]) -> Link:
    return Link("=", Node("apply", tuple(columns), "span") if columns else build.words("{0}"))


def spaces_of(scope: Scope, matrix: Node) -> list[Space] | None:
    """The real eigenspaces of a small rational matrix, if all have closed forms."""
    value = scope.value(matrix)
    if not 1 < value.rows <= MOST_ROWS or value.fractions() is None:
        return None
    spaces: list[Space] = []
    for root, count in eigenvalues_by_kind(value)[0]:
        form = _closed(Value(1, 1, [root]), scope.in_decimals(matrix))
        if not form or not (basis := whole_columns(eigenspace(value, root))):
            return None
        first = spaces[-1].places.stop if spaces else 1
        spaces.append(Space(form, range(first, first + count), basis))
    return spaces


def is_operand(scope: Scope, formula: Node) -> bool:
    """Whether something that the sheet asks or claims calculates with the formula's value."""
    sheet, typed = scope.derived.sheet, scope.derived.typed
    others = [f.node for f in sheet.finds if ((f.node.op == "name" and typed(f.node.name)) or f.node) is not formula]
    others += [side for check in sheet.checks for side in (check.subject, check.stated)]
    parts = list(scope.derived.parts(*others, *[part for claim in sheet.claims for part in claim.parts]))
    # To count a basis is not to calculate with it.
    names = {name for name in sheet.definitions if typed(name) is formula}
    users = {
        part.op for part in parts for arg in part.args if arg is formula or (arg.op == "name" and arg.name in names)
    }
    return formula in parts and not (formula.op == "nullspace" and users == {"cols"})


def is_wanted_as_spaces(scope: Scope, node: Node) -> bool:
    """Whether the sheet asks for eigenvectors of any length: it neither names them, uses them nor speaks of lengths."""
    sheet = scope.derived.sheet
    if node.op != "eigenvectors" or _NORMALISED.search(" ".join([sheet.title, *sheet.prose])):
        return is_eigenspaces(node)
    asked = [find.node for find in sheet.finds if node in scope.derived.parts(find.node)]
    return set(asked) == {node} and not is_operand(scope, node)


def _letter(scope: Scope, stem: str) -> bool:
    """Whether the letter is free, and would be understood, as the sheet speaks of the spectrum of one matrix."""
    sheet = scope.derived.sheet
    parts = scope.derived.parts(*[find.node for find in sheet.finds], *[p for c in sheet.claims for p in c.parts])
    matrices = {matrix_of(part) for part in parts if part.op in SPECTRAL or is_eigenspaces(part)}
    taken = {name.rstrip("_0123456789") for name in (*sheet.definitions, *sheet.symbols)}
    return len(matrices) < 2 and stem not in taken and not scope.bound


def value_label(scope: Scope, matrix: Node, place: int) -> Node:
    """λ₁, by the sheet's own name for the eigenvalues if it has one."""
    sheet, values = scope.derived.sheet, build.make("eigenvalues", matrix)
    own = next((entry.node for entry in sheet.definitions.values() if entry.formula is values), None)
    if own is None and _letter(scope, "lambda"):
        return build.local(f"lambda{place}")
    return build.index(scope.shown(own or values), build.number(place))


def value_stated(scope: Scope, matrix: Node, places: range, *links: Link) -> Step:
    """λ₁ = 5, or λ₂ = λ₃ = 1."""
    first, *others = (value_label(scope, matrix, place) for place in places)
    return Step((), first, (*[Link("=", other) for other in others], *links))


def space_stated(scope: Scope, node: Node, space: Space, spaces: list[Space]) -> Step:
    """v₁ = (1, 2) where eigenvectors are asked for and no eigenvalue repeats; else E₅ = ker(A − 5I) = span(…)."""
    matrix, size = matrix_of(node), len(space.basis[0].args)
    if node.op == "eigenvectors" and len(spaces) == size and _letter(scope, "v"):
        return Step((), build.local(f"v{space.places[0]}", fixed_shape(size, 1)), (Link("=", space.basis[0]),))
    kernel = build.make("nullspace", shifted(scope.shown(matrix), size, space.value))
    if not _letter(scope, "E") or space.value.op != "number":
        return Step((), kernel, (span_of(space.basis),))
    label = Node("index", (build.local("E", fixed_shape(size, 1)), space.value, build.ONE))
    return Step((), label, (Link("=", kernel), span_of(space.basis)))
