"""A convex quadratic plus maxima of affine functions (lasso, hinge, absolute errors), as a quadratic program."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from derive.core import build
from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.linalg import declarations
from derive.exact.numbers import certain
from derive.exact.numbers.balls import working_precision
from derive.exact.numbers.reals import FIRST_BITS, ONE, ZERO, Number
from derive.exact.numbers.value import REAL, Value
from derive.solve.optimise import polyhedra
from derive.solve.optimise.polyhedra import Face
from derive.solve.outcomes import ManyOptima, NoOptimum, Optimum, Wording
from derive.solve.quoting import format_point, sentence, short_form
from derive.solve.scalarised import Polynomial, Scalars, places

Form = list[Number]
_FEW = 8


def quadratic_parts(polynomial: Polynomial, count: int) -> tuple[list[list[Number]], list[Number]]:
    """The Hessian, and the gradient at 0."""
    pairs = [[(min(i, j), max(i, j)) for j in range(count)] for i in range(count)]
    hessian = [[polynomial.get((i, j), ZERO) * (1 + (i == j)) for i, j in row] for row in pairs]
    return hessian, [polynomial.get((i,), ZERO) for i in range(count)]


def is_semidefinite(rows: Sequence[Sequence[Number]]) -> bool:
    """Of a symmetric matrix. For a large irrational one, enclosures of the pivots may show it much sooner."""
    matrix = Value.of(rows)
    if matrix.kind == REAL and matrix.rows > _FEW:
        with working_precision(FIRST_BITS + 8 * matrix.rows):
            rest = matrix.enclosed().tolist()
            while rest and rest[0][0] > 0:
                scaled = [x / rest[0][0] for x in rest[0][1:]]
                rest = [[x - row[0] * y for x, y in zip(row[1:], scaled)] for row in rest[1:]]
        if not rest:
            return True
    return declarations.missing_property(matrix, ["positive semidefinite"]) is None


def _pieces(scalars: Scalars, node: Node, unknowns: dict[Node, int]) -> list[Form] | None:
    """Affine functions whose maximum the node is."""
    if (form := scalars.affine(node, unknowns)) is not None:
        return [form]
    if node.function not in ("abs", "relu", "max"):
        return None
    first = node.args[0]
    operands = {"abs": (first, build.neg(first)), "relu": (build.ZERO, first)}.get(node.function, node.args)
    parts = [_pieces(scalars, scalars.tidy.visit(operand), unknowns) for operand in operands]
    return parts[0] + parts[1] if parts[0] and parts[1] else None


def minimise_piecewise(scalars: Scalars, node: Node, unknowns: list[Node], words: Wording) -> Optimum | None:
    order = places(unknowns)
    smooth, corners = [], []
    for coefficient, factors in scalars.summands(node):
        pieces = _pieces(scalars, factors[0][0], order) if len(factors) == 1 and factors[0][0].op == "map" else None
        if pieces is None:
            smooth.append((coefficient, factors))
            continue
        base, exponent = factors[0]
        zero = next((piece for piece in pieces if not any(piece)), None)
        if exponent == 2 and base.function == "abs":
            smooth.append((coefficient, ((base.args[0], 2),)))
        elif certain.sign(coefficient) > 0 and (exponent == 1 or (exponent == 2 and zero)):
            corners.append((coefficient, exponent, sorted(pieces, key=lambda piece: piece is not zero)))
        else:
            return None
    polynomial = scalars.polynomial(scalars.joined(smooth), order, 2)
    if polynomial is None or not is_semidefinite(quadratic_parts(polynomial, len(unknowns))[0]):
        return None
    count = len(unknowns)
    hessian, linear, faces = _with_slacks(*quadratic_parts(polynomial, count), corners, bool(scalars.domain))
    if (vertex := polyhedra.minimum(hessian, linear, faces)) is None:
        raise NoOptimum(f"it {words.falls} without bound")
    point = vertex.point[:count]
    if direction := polyhedra.other_minimisers(hessian, faces, vertex, count)[1]:
        other = polyhedra.farthest(vertex.point, direction, faces, vertex.slacks)
        raise ManyOptima(f"every point between {format_point(point)} and {format_point(other[:count])}")
    if "positive" in scalars.domain and not all(map(certain.sign, point)):
        raise NoOptimum(f"it is {words.least} only in the limit {format_point(point)}, which is not positive")

    kind = "made of linear and quadratic pieces" if corners else "quadratic"
    return Optimum(dict(zip(unknowns, point)), lambda: as_program(kind, point, words))


def as_program(kind: str, point: Form, words: Wording) -> Iterator[Step]:
    yield sentence(f"The {words.subject} is {words.convex} and {kind}, so this is a quadratic program.")
    conditions = "Its optimality (Karush–Kuhn–Tucker) conditions"
    yield sentence(f"{conditions} hold exactly at ", short_form(point)[1], ", and nowhere else.")


def _with_slacks(
    hessian: list[Form], linear: Form, corners: list[tuple[Number, int, list[Form]]], is_signed: bool
) -> tuple[list[Form], Form, list[Face]]:
    """The program with a further unknown for each maximum: by how much it exceeds its first piece."""
    count, size = len(linear), len(linear) + len(corners)
    extra: Form = [ZERO] * len(corners)
    hessian, linear = [row + extra for row in hessian], linear + extra
    faces = [Face(polyhedra.unit(place, size, -ONE)) for place in range(0 if is_signed else count, size)]
    for place, (weight, exponent, (first, *others)) in enumerate(corners, count):
        hessian.append(polyhedra.unit(place, size, 2 * weight * (exponent == 2)))
        linear[:count] = [x + weight * y for x, y in zip(linear, first[:-1])]
        linear[place] = weight * (exponent == 1)
        for other in others:
            *normal, constant = (b - a for a, b in zip(first, other))
            faces.append(Face([*normal, *polyhedra.unit(place - count, len(corners), -ONE)], constant))
    return hessian, linear, faces
