"""Determinants, inverses and pseudo-inverses. An inverse that is only multiplied by is never written out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from flint import arb, ctx, fmpq_mat

from derive.core.errors import Undefined
from derive.exact.linalg import dense, elimination, symmetries
from derive.exact.linalg.dense import add, product, transpose
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.balls import working_precision
from derive.exact.numbers.canonical import PRINTED, Reader
from derive.exact.numbers.polynomials import FormTooLarge
from derive.exact.numbers.reals import FIRST_BITS, ONE, ZERO, Block, Number, Symbolic, dot
from derive.exact.numbers.value import BALL, FORMULA, RATIONAL, REAL, Deferred, Packed, Value

_MOST_EXPANDED_SIDE = 6
_MOST_RELATION_TERMS = 100_000
_MOST_EXACT_WORK = 3e10
_MOST_SYMBOLIC_ENTRIES = 24
_EFFORT = 300_000


def determinant(a: Value) -> Number:
    if _is_quick_exactly(a, 1):
        return a.packed.det()
    if _has_many_symbols(a):
        raise Symbolic
    if a.rows <= 4:
        return _by_cofactors(dense.rows_of(a))
    if a.kind == BALL:
        return a.enclosed().det()
    if a.kind <= REAL:
        return ZERO if elimination.rank(a) < a.rows else _Determinant(a).entry(0)
    return _by_elimination(a)


def _by_cofactors(rows: Sequence[Sequence[Number]]) -> Number:
    if len(rows) == 1:
        return rows[0][0]
    minors = [_by_cofactors([[*row[:j], *row[j + 1 :]] for row in rows[1:]]) for j in range(len(rows))]
    return dot(rows[0], [-minor if j % 2 else minor for j, minor in enumerate(minors)])


def _by_elimination(a: Value) -> Number:
    _, pivots, scale = elimination.eliminate(a)
    return _in_lowest_terms([scale])[0] if len(pivots) == a.rows else ZERO


def _in_lowest_terms(numbers: list[Number]) -> list[Number]:
    """Elimination divides by pivots that are zero for some values of the symbols. They must not stay in a formula."""
    reader = Reader(PRINTED, _EFFORT)
    try:
        return [reader.number(x) if elementary.is_formula(x) else x for x in numbers]
    except FormTooLarge:
        raise Symbolic from None


class _Determinant(Block):
    def __init__(self, a: Value) -> None:
        self.a = a
        self.most_bits = dense.bits_within(a.rows**3)
        self.is_writable = a.rows <= _MOST_EXPANDED_SIDE

    def enclose(self) -> Sequence[arb]:
        return [self.a.enclosed().det()]

    def expand(self, position: int, thorough: bool) -> Number | None:
        return _by_elimination(self.a) if thorough and self.is_writable else None


def _is_quick_exactly(a: Value, columns: int) -> bool:
    """Whether a rational system is solved exactly in a second or two. If not, enclosures give the digits sooner."""
    if a.kind != RATIONAL:
        return False
    if a.rows < 10:
        return True
    numerators, _ = fmpq_mat(1, a.cols, [a.packed[a.rows // 2, j] for j in range(a.cols)]).numer_denom()
    bits = max(x.bit_length() for x in numerators.entries()) + 10
    return columns * a.rows**2.8 * bits**1.7 <= _MOST_EXACT_WORK


def _has_many_symbols(a: Value) -> bool:
    return a.kind == FORMULA and len({cell for cell in a.cells if elementary.is_formula(cell)}) > _MOST_SYMBOLIC_ENTRIES


def solve(a: Value, b: Value) -> Value:
    """The x with a·x = b, for an `a` that is known to be invertible, or that is made of formulas or balls."""
    kind = max(a.kind, b.kind)
    if kind == RATIONAL and _is_quick_exactly(a, b.cols):
        return Packed(a.packed.solve(b.packed))
    if kind > RATIONAL and _is_quick_exactly(a, a.rows):
        return product(Packed(a.packed.inv()), b)
    if _has_many_symbols(a):
        raise Symbolic
    if kind <= REAL and a.rows > 1:
        return _Solution(a, b).value
    if kind == BALL:
        return dense.from_balls(elimination.ball_solution(a.enclosed(), b.enclosed()))
    return _solve_by_elimination(a, b)


def _solve_by_elimination(a: Value, b: Value) -> Value:
    rows, pivots, _ = elimination.eliminate(dense.augmented(a, b), a.cols)
    if len(pivots) < a.rows:
        raise _singular(a, len(pivots))
    return Value(b.rows, b.cols, _in_lowest_terms([x for row in rows for x in row[a.cols :]]))


class _Solution(Block):
    def __init__(self, a: Value, b: Value) -> None:
        self.a, self.b = a, b
        self.most_bits = dense.bits_within(a.rows**2 * (a.rows + b.cols))
        self.least_bits = 2 * FIRST_BITS
        self.is_writable = a.rows <= 4
        self._symmetries = symmetries.DependentEntries(self._symmetry)
        self.value = dense.entries_of(self, b.rows, b.cols)

    def enclose(self) -> Sequence[arb]:
        with working_precision(ctx.prec + elimination.spare_bits(self.a.rows)):
            return elimination.ball_solution(self.a.enclosed(), self.b.enclosed()).entries()

    def expand(self, position: int, thorough: bool) -> Number | None:
        if not thorough:
            return None
        if self.a.rows <= _MOST_EXPANDED_SIDE:
            return self._eliminated.cells[position]
        row, column = divmod(position, self.b.cols)
        if row in self._symmetries[column]:
            return self._symmetries[column][row]
        is_suspect = self.a.rows <= 2 * _MOST_EXPANDED_SIDE and self.ball(position).contains(0)
        return self._eliminated.cells[position] if is_suspect else None

    def _symmetry(self, column: int) -> dict[int, Number]:
        """The entries that a guessed affine subspace determines, once the solution is proved to lie in it.

        It does if the matrix maps the subspace's directions to themselves, and the residual of one point is among them.
        """
        target = Value(self.b.rows, 1, dense.column(self.b, column))
        if target.kind == RATIONAL and _is_quick_exactly(self.a, 1):
            return dict(enumerate(solve(self.a, target).cells))
        unknowns = [*dense.column(self.value, column), ONE]
        rows = symmetries.guess_for(unknowns)
        if not rows.rows:
            return {}
        side = self.a.rows
        linear_part = Value(rows.rows, side, [x for row in dense.rows_of(rows) for x in row[:side]])
        fixed = symmetries.solved(rows, [*[ZERO] * side, ONE])
        point = Value(side, 1, [fixed.get(k, ZERO) for k in range(side)])
        residual = add(target, product(self.a, point), -ONE)
        if side in fixed or not symmetries.maps_into(dense.identity(side), residual, linear_part):
            return {}
        holds = symmetries.maps_into(self.a, elimination.null_space(linear_part), linear_part)
        return symmetries.solved(rows, unknowns) if holds else {}

    @cached_property
    def _eliminated(self) -> Value:
        return _solve_by_elimination(self.a, self.b)

    def known_zeros(self, key: None) -> Sequence[Number]:
        if self.a.rows**2 * self.b.cols > _MOST_RELATION_TERMS:
            return ()
        columns = [dense.column(self.value, j) for j in range(self.b.cols)]
        images = [dot(row, column) for row in dense.rows_of(self.a) for column in columns]
        return [image - wanted for image, wanted in zip(images, self.b.cells)]


def _singular(a: Value, rank: int) -> Undefined:
    return Undefined(
        f"the matrix is singular, so it is not invertible: it is {dense.size(a)} and has rank {rank}; "
        "pinv gives the least-squares solution of least norm"
    )


def inverse(a: Value) -> Value:
    if isinstance(a, dense.Diagonal) and all(map(certain.quick_sign, a.diagonal)):
        return dense.Diagonal([ONE / x for x in a.diagonal])
    if a.kind <= REAL and (rank := elimination.rank(a)) < a.rows:
        raise _singular(a, rank)
    return _lazy_inverse(a, a, lambda b: solve(a, b))


def _lazy_inverse(a: Value, system: Value, times: Callable[[Value], Value]) -> Value:
    """The inverse or pseudo-inverse of `a`, from the way to multiply by it, which solves `system`."""
    if a.kind > REAL:
        return times(dense.identity(a.rows))
    kind = RATIONAL if _is_quick_exactly(system, a.rows) else REAL
    return Deferred(a.cols, a.rows, kind, lambda: times(dense.Diagonal([ONE] * a.rows)), times)


def pseudo_inverse(a: Value) -> Value:
    if not a.rows * a.cols:
        return Value(a.cols, a.rows, [])
    flipped = transpose(a)
    if a.rows == a.cols and a.kind != FORMULA:
        return _square_pseudo_inverse(a, flipped)
    tall, wide = (a, flipped) if a.rows > a.cols else (flipped, a)
    gram = product(wide, tall)
    if a.kind == FORMULA:
        # The rank must be full for all values of the symbols.
        if not certain.sign(determinant(gram)):
            raise Symbolic
    elif (null := elimination.null_space(gram if a.kind == RATIONAL else tall)).cols:
        # The added term acts only on the null space, which the right side has no part in.
        gram = add(gram, product(null, transpose(null)))
    if a is tall:
        return _lazy_inverse(a, gram, lambda b: solve(gram, product(flipped, b)))
    return _lazy_inverse(a, gram, lambda b: product(flipped, solve(gram, b)))


def _square_pseudo_inverse(a: Value, flipped: Value) -> Value:
    right = elimination.null_space(a)
    if not right.cols:
        return _lazy_inverse(a, a, lambda b: solve(a, b))
    left = right if a.equals(flipped) else elimination.null_space(flipped)
    regular = add(a, product(left, transpose(right)))
    left_gram = product(transpose(left), left)

    def times(b: Value) -> Value:
        unreachable = product(left, solve(left_gram, product(transpose(left), b)))
        return solve(regular, add(b, unreachable, -ONE))

    return _lazy_inverse(a, regular, times)
