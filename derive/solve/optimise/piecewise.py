"""A convex quadratic plus maxima of affine functions (lasso, hinge, absolute errors), as a quadratic program."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flint import fmpq

from derive.core import build
from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.linalg import declarations, elimination
from derive.exact.numbers import certain
from derive.exact.numbers.balls import working_precision
from derive.exact.numbers.reals import FIRST_BITS, ONE, ZERO, Number, dot
from derive.exact.numbers.value import REAL, Value
from derive.solve.optimise.pivoting import quadratic_program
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
    program = _Program(*quadratic_parts(polynomial, len(unknowns)), corners, is_free=not scalars.domain)
    solution = quadratic_program(program.hessian, program.linear, program.rows, program.bounds)
    if solution is None:
        raise NoOptimum(f"it {words.falls} without bound")
    point = program.point(solution)
    if (other := program.other_minimiser(solution)) is not None:
        raise ManyOptima(f"every point between {format_point(point)} and {format_point(other)}")
    if "positive" in scalars.domain and not all(map(certain.sign, point)):
        raise NoOptimum(f"it is {words.least} only in the limit {format_point(point)}, which is not positive")

    kind = "made of linear and quadratic pieces" if corners else "quadratic"
    return Optimum(dict(zip(unknowns, point)), lambda: as_program(kind, point, words))


def as_program(kind: str, point: Form, words: Wording) -> Iterator[Step]:
    yield sentence(f"The {words.subject} is {words.convex} and {kind}, so this is a quadratic program.")
    conditions = "Its optimality (Karush–Kuhn–Tucker) conditions"
    yield sentence(f"{conditions} hold exactly at ", short_form(point)[1], ", and nowhere else.")


class _Program:
    """The program in nonnegative variables: the unknowns (or their two parts), then a slack for each maximum."""

    def __init__(self, hessian: list[Form], linear: Form, corners: list[tuple[Number, int, list[Form]]], is_free: bool):
        self.count = len(linear)
        self.parts = [(place, sign) for sign in (1, -1)[: 1 + is_free] for place in range(self.count)]
        extra = [ZERO] * len(corners)
        self.original_hessian = hessian
        self.hessian = [[*self._spread([sign * x for x in hessian[place]]), *extra] for place, sign in self.parts]
        self.rows, self.bounds, costs = [], [], []
        for place, (weight, exponent, (first, *others)) in enumerate(corners):
            unit = [*extra[:place], ONE, *extra[place + 1 :]]
            self.hessian.append([*[ZERO] * len(self.parts), *[2 * weight * x * (exponent == 2) for x in unit]])
            costs.append(weight if exponent == 1 else ZERO)
            linear = [x + weight * y for x, y in zip(linear, first)]
            for other in others:
                self.rows.append([*self._spread([a - b for a, b in zip(first, other)]), *unit])
                self.bounds.append(other[-1] - first[-1])
        self.linear = [*self._spread(linear), *costs]

    def _spread(self, form: Form) -> Form:
        return [sign * form[place] for place, sign in self.parts]

    def point(self, solution: Form) -> Form:
        return [dot([fmpq(sign * (own == place)) for own, sign in self.parts], solution) for place in range(self.count)]

    def other_minimiser(self, solution: Form) -> Form | None:
        """All minimisers share the Hessian's image and the linear part; each entry is pushed both ways within that."""
        if elimination.rank(Value.of(self.original_hessian)) == self.count:
            return None
        size, point = len(solution), self.point(solution)
        invariants = [[sign * x for x in row] for row in self.hessian if any(row) for sign in (1, -1)]
        invariants.append([-x for x in self.linear])
        for place in range(self.count):
            for sign in (ONE, -ONE):
                unit: Form = [sign if own == place else ZERO for own in range(self.count)]
                push = [*self._spread(unit), *[ZERO] * (size - len(self.parts))]
                rows = [*self.rows, *invariants, push]
                bounds = [*self.bounds, *[dot(row, solution) for row in invariants], sign * point[place] - 1]
                moved = quadratic_program([[ZERO] * size] * size, push, rows, bounds)
                if moved and certain.sign(self.point(moved)[place] - point[place]):
                    return self.point(moved)
        return None
