"""Convex quadratics on polyhedra: their minima, whether those are unique, and the certificates that there are none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from derive.exact.linalg import dense, elimination, inversion
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ONE, ZERO, Number, dot
from derive.exact.numbers.value import Value
from derive.solve.optimise.pivoting import Rows, optimal_pair

Vector = Sequence[Number]


class Face(NamedTuple):
    """normal·x + constant is zero, or at most zero."""

    normal: Vector
    constant: Number = ZERO
    is_equation: bool = False


class Vertex(NamedTuple):
    """A minimiser, with a multiplier and a slack for each face."""

    point: list[Number]
    multipliers: list[Number]
    slacks: list[Number]


def unit(place: int, count: int, size: Number = ONE) -> list[Number]:
    return [size if other == place else ZERO for other in range(count)]


def diagonal(count: int, size: Number = ONE) -> Rows:
    return [unit(place, count, size) for place in range(count)]


def minimum(hessian: Rows | None, linear: Vector, faces: Sequence[Face]) -> Vertex | None:
    """A minimiser of x'·hessian·x/2 + linear'·x. None if no point is feasible, or there is no lower bound."""
    count = len(linear)
    # A face that only keeps one unknown from being negative needs no row.
    bounds: dict[int, int] = {}
    for position, face in enumerate(faces):
        read = [place for place, x in enumerate(face.normal) if x]
        if len(read) == 1 and not (face.constant or face.is_equation) and certain.sign(face.normal[read[0]]) < 0:
            bounds.setdefault(read[0], position)
    kept = sorted(set(range(len(faces))) - set(bounds.values()))
    free = {*range(count)} - bounds.keys() | {count + row for row, own in enumerate(kept) if faces[own].is_equation}
    rows, levels = [[-x for x in faces[own].normal] for own in kept], [faces[own].constant for own in kept]
    found = optimal_pair(hessian or diagonal(count, ZERO), linear, rows, levels, free)
    if found is None:
        return None
    values, slacks = found
    pairs = {own: (values[count + row], slacks[count + row]) for row, own in enumerate(kept)}
    for place, own in bounds.items():
        pairs[own] = slacks[place] / -faces[own].normal[place], values[place] * -faces[own].normal[place]
    return Vertex(values[:count], *[[pairs[own][side] for own in range(len(faces))] for side in (0, 1)])


def contradiction(faces: Sequence[Face], count: int) -> list[Number] | None:
    """Farkas' weights, by which the faces add up to a positive number that is at most 0; None if a point meets all."""
    sides = [(own, sign) for own, face in enumerate(faces) for sign in (ONE, -ONE)[: 1 + face.is_equation]]
    loosened = [Face([*[sign * x for x in faces[own].normal], -ONE], sign * faces[own].constant) for own, sign in sides]
    found = minimum(None, unit(count, count + 1), [*loosened, Face(unit(count, count + 1, -ONE))])
    assert found is not None
    if not certain.sign(found.point[-1]):
        return None
    weights: list[Number] = [ZERO] * len(faces)
    for (own, sign), weight in zip(sides, found.multipliers):
        weights[own] += sign * weight
    return in_units(weights)


def in_units(vector: Vector) -> list[Number]:
    """A positive multiple of the vector, whose least entry that is not 0 is 1 or -1."""
    least = min((x * sign for x in vector if (sign := certain.sign(x))), key=certain.BY_VALUE)
    return [x / least for x in vector]


def falling_ray(hessian: Rows, linear: Vector, faces: Sequence[Face]) -> list[Number]:
    """A direction in which a quadratic that has no lower bound falls for ever, and stays feasible."""
    level = [Face(row, is_equation=True) for row in hessian if any(row)]
    cone = [face._replace(constant=ZERO) for face in faces]
    found = minimum(None, linear, [*level, *cone, Face([-x for x in linear], -ONE)])
    assert found is not None
    return in_units(found.point)


def null_basis(rows: Iterable[Vector], count: int) -> Value:
    """As columns, the directions that change none of the rows."""
    kept = [row for row in rows if any(row)]
    return elimination.null_space(Value.of(kept)) if kept else dense.identity(count)


def in_basis(basis: Value, normals: Sequence[Vector]) -> list[Vector]:
    return dense.rows_of(dense.product(Value.of(normals), basis)) if normals else []


def free_direction(basis: Value, limits: Sequence[Vector], watched: Iterable[int]) -> Vector | None:
    """A combination of the columns that raises none of the limits, and moves one of the watched entries."""
    if not basis.cols:
        return None
    cone = [Face(normal) for normal in in_basis(basis, limits)]
    for push in dict.fromkeys(tuple(dense.row(basis, place)) for place in watched):
        for sign in (-ONE, ONE) if any(push) else ():
            found = minimum(diagonal(basis.cols), [sign * x for x in push], cone)
            if found and certain.sign(dot(push, found.point)):
                return [dot(row, found.point) for row in dense.rows_of(basis)]
    return None


def other_minimisers(hessian: Rows, faces: Sequence[Face], vertex: Vertex, count: int) -> tuple[Value, Vector | None]:
    """A basis of the plane that holds all the minimisers, and the way to one whose first `count` entries differ.

    They all have one image under the Hessian, and keep to each face that has a multiplier.
    """
    pressed = [face.normal for face, x in zip(faces, vertex.multipliers) if face.is_equation or certain.sign(x)]
    basis = null_basis([*hessian, *pressed], len(vertex.point))
    touched = [face.normal for face, slack in zip(faces, vertex.slacks) if basis.cols and not certain.sign(slack)]
    return basis, free_direction(basis, touched, range(count))


def nearest_origin(point: Vector, basis: Value, faces: Sequence[Face], slacks: Vector) -> list[Number]:
    """The feasible point of least norm that the columns lead to from this one."""
    normals, across = in_basis(basis, [face.normal for face in faces]), dense.transpose(basis)
    limits = [Face(normal, -slack) for normal, slack in zip(normals, slacks) if any(normal)]
    gram, pull = dense.rows_of(dense.product(across, basis)), [dot(row, point) for row in dense.rows_of(across)]
    found = minimum(gram, pull, limits)
    assert found is not None
    return [x + dot(row, found.point) for x, row in zip(point, dense.rows_of(basis))]


def farthest(point: Vector, direction: Vector, faces: Sequence[Face], slacks: Vector) -> list[Number]:
    """Where the direction leaves the polyhedron, or a point along it if it never does."""
    direction = in_units(direction)
    rates = [(slack, dot(face.normal, direction)) for face, slack in zip(faces, slacks)]
    steps = [slack / rate for slack, rate in rates if certain.sign(rate) > 0]
    step = min(steps, key=certain.BY_VALUE, default=ONE)
    return [x + step * move for x, move in zip(point, direction)]


def balancing(gradient: Vector, faces: Sequence[Face]) -> list[Number] | None:
    """Multipliers by which the faces' normals cancel the gradient at an optimum; None if there are none."""
    if not faces:
        return []
    normals = Value.of([face.normal for face in faces])
    if elimination.rank(normals) == len(faces):
        return least_squares(gradient, normals)
    count = len(faces)
    balance = [Face(row, x, is_equation=True) for row, x in zip(dense.rows_of(dense.transpose(normals)), gradient)]
    signs = [Face(unit(own, count, -ONE)) for own, face in enumerate(faces) if not face.is_equation]
    found = minimum(None, [ZERO] * count, [*balance, *signs])
    return found.point if found else None


def least_squares(gradient: Vector, normals: Value) -> list[Number]:
    gram, pull = dense.product(normals, dense.transpose(normals)), dense.product(normals, Value.of(gradient))
    return [certain.simplified_if_rational(-x) for x in inversion.solve(gram, pull).cells]


def other_multipliers(faces: Sequence[Face], multipliers: Vector, watched: Iterable[int]) -> Vector | None:
    """Other multipliers of the active faces that do as well, and differ at one of the watched places."""
    count = len(faces)
    basis = null_basis(zip(*[face.normal for face in faces]), count)
    if not basis.cols:
        return None
    signs = {own: Face(unit(own, count, -ONE)) for own, face in enumerate(faces) if not face.is_equation}
    limits = [sign.normal for own, sign in signs.items() if not certain.sign(multipliers[own])]
    direction = free_direction(basis, limits, watched)
    return direction and farthest(multipliers, direction, [*signs.values()], [multipliers[own] for own in signs])
