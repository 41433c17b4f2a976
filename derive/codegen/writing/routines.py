"""Picks a library routine for each part of a finished program, from what is known of it and of how it is used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache

from derive.codegen.arrays.arithmetic import div, factors, mul, neg, power, real
from derive.codegen.arrays.array_operations import EIGENPAIRS, EIGENVALUES, INVERSE, OTHER, PSEUDO_INVERSE
from derive.codegen.arrays.array_terms import (
    ONE,
    TWO,
    Tensor,
    Term,
    arranged,
    code,
    labelled,
    placeholders,
    walk,
    wired,
)
from derive.codegen.arrays.contraction import diagonal_entries, is_distances
from derive.codegen.arrays.exponentials import PEAK, as_one_exponential, may_overflow
from derive.codegen.arrays.selection import through_one_hot
from derive.codegen.translate.term_rules import Program

PLUS_DIAGONAL = "plus_diagonal({0}, {1})"
_DEEPEST_SUM = 5
_CHAIN = "np.linalg.multi_dot(["


def count_uses(*roots: Term) -> Counter[Term]:
    return Counter([*roots, *[arg for term in walk(*roots) for arg in term.args]])


def rewrite(program: Program, rule: Callable[[Term, Term, Callable[[Term], Term]], Term]) -> Program:
    """Each term is replaced by `rule(original, the same with new arguments, the rewriting itself)`."""
    labels = dict(program.labels)

    @cache
    def visit(term: Term) -> Term:
        if not term.args:
            return term
        dims = tuple([dim and visit(dim) for dim in term.dims])
        rebuilt = Term(term.op, tuple(map(visit, term.args)), term.detail, dims, term.kind, term.wiring)
        result = rule(term, rebuilt, visit)
        if term in labels:
            labels.setdefault(result, labels[term])
        return result

    return Program(tuple(map(visit, program.checks)), visit(program.result), labels)


def is_symmetric(matrix: Term) -> bool:
    """Whether swapping the axes gives the same expression, but for the order of sums and products."""

    numbers: dict[Hashable, int] = {}

    @cache
    def form(term: Term, labels: tuple[int, ...], even: bool = False) -> int:
        """A number that equal expressions share. With `even`, the sign of a difference does not count."""
        if term.op == "identity":
            return numbers.setdefault(frozenset(labels), len(numbers))
        is_spread = term.op == "arrange" and len(term.args) > 1
        if not term.wiring or term.op == "join" or is_spread or max(labels, default=0) > _DEEPEST_SUM:
            return numbers.setdefault((term, labels), len(numbers))
        fresh = max((1, *labels)) + 1
        labels += tuple(range(fresh, fresh + sum(map(len, term.wiring))))
        is_even = term.is_map("abs", "cos") or (term.is_map("pow") and term.args[1].detail % 2 == 0)
        parts = [form(arg, tuple(labels[w] for w in wires), is_even) for arg, wires in zip(term.args, term.wiring)]
        if term.op == "arrange":
            return parts[0]
        commutes = term.op == "contract" or is_distances(term) or term.is_map("add", "mul", "max", "min", "=", "!=")
        parts = sorted(parts) if commutes or (even and term.is_map("sub")) else parts
        return numbers.setdefault((term.op, term.detail, even, term.ndim, *parts), len(numbers))

    return matrix.ndim == 2 and form(matrix, (0, 1)) == form(matrix, (1, 0))


def _summed_axis_first(a: Tensor, summed: object) -> Term:
    return arranged(a, sorted(a.axes, key=lambda axis: axis is not summed))


class _Chooser:
    def __init__(self, program: Program) -> None:
        self.uses, self.result = count_uses(*program.checks, program.result), program.result

    def __call__(self, old: Term, new: Term, visit: Callable[[Term], Term]) -> Term:
        if old.op == "contract" and (selected := _selected(labelled(new))):
            return selected
        if new.op == "contract" and new.extreme and len(new.args) == 2:
            first, second = (total := labelled(new)).operands()
            masked = [as_one_exponential(first, [second]), as_one_exponential(second, [first])]
            new = wired("contract", masked, total.axes).term if masked != [first, second] else new
        if old.op == "contract" and len(old.args) == 2:
            return self._solved(old, visit) or self._chained(old, new) or new
        if old.is_map("add", "sub") and old.ndim == 2:
            return self._with_diagonal(old, visit) or new
        if old.is_map("mul", "div") and (entries := diagonal_entries(a := labelled(old), a.axes)) and entries.axes:
            return code("np.diag({0})", visit(entries.term), dims=new.dims)
        is_risky = new.is_map("mul", "div") and new.extreme
        if is_risky and (safer := as_one_exponential(product := labelled(new))) != product:
            return arranged(real(safer), product.axes)
        if old.is_map("mul", "div", "neg") and old.ndim > 1 and (scaled := self._scaled_once(old, visit)):
            return scaled
        if old.is_map("pow") and old.ndim and 2 < old.args[1].detail <= 16:
            return _by_squaring(labelled(new.args[0]), int(old.args[1].detail)).term
        if old.is_code(EIGENPAIRS) and (count := self._leading_count(old)):
            return code(f"leading_eigenpairs({{0}}, {count})", *new.args, kind=OTHER)
        if old.is_code(EIGENVALUES) and self.uses[old.args[0]] == 1:
            return code("eigenvalues_of({0})", *new.args[0].args, dims=new.dims)
        return new

    def _leading_count(self, pairs: Term) -> int | None:
        """How many eigenvalues and eigenvectors are read, if only the first few are."""
        counts = []
        for user in self.uses:
            source = user.args[0] if user.args else user
            if any(arg.args == (pairs,) for arg in user.args):
                axis = source.ndim - 1
                picks = user.detail == axis if user.op == "slice" else user.is_code("{0}[" + ":, " * axis + "{1}]")
                if not picks or any(arg.op != "constant" for arg in user.args[1:]):
                    return None
                counts.append(int(sum(arg.detail for arg in user.args[1:])) + (user.op != "slice"))
        return None if self.result.args == (pairs,) else max(counts, default=None)

    def _scaled_once(self, old: Term, visit: Callable[[Term], Term]) -> Term | None:
        """A matrix that meets several scalars in turn, as in -D/(2·σ²), as one product with their combined scale."""
        result, scale, steps = labelled(old), ONE, 0
        matrix = result
        while matrix.term.is_map("mul", "div", "neg") and (not steps or self.uses[matrix.term] == 1):
            first, *rest = matrix.operands()
            if not rest:
                matrix, scale = first, neg(scale)
            elif not rest[0].axes:
                matrix, scale = first, (mul if matrix.term.detail == "mul" else div)(scale, rest[0])
            elif not first.axes and matrix.term.detail == "mul":
                matrix, scale = rest[0], mul(scale, first)
            else:
                break
            steps += 1
        if steps < 2:
            return None
        operands = [Tensor(visit(real(scale).term)), Tensor(visit(matrix.term), matrix.axes)]
        return wired("map", operands, result.axes, "mul").term

    def _with_diagonal(self, old: Term, visit: Callable[[Term], Term]) -> Term | None:
        result = labelled(old)
        left, right = result.operands()
        for full, other in ((left, right), (right, left)):
            entries = diagonal_entries(other, other.axes)
            if entries and len(full.axes) == 2:
                is_subtracted = old.detail == "sub" and full is right
                entries = neg(entries) if old.detail == "sub" and full is left else entries
                matrix = visit(arranged(real(neg(full) if is_subtracted else full), result.axes))
                return code(PLUS_DIAGONAL, matrix, visit(entries.term), dims=[visit(old.size(0))] * 2)
        return None

    def _solved(self, old: Term, visit: Callable[[Term], Term]) -> Term | None:
        """A product with an inverse, as the solution of a system."""
        result = labelled(old)
        operands = result.operands()
        for inverse, right in (operands, operands[::-1]):
            shared = [axis for axis in inverse.axes if axis in right.axes]
            is_inverse = inverse.term.is_code(INVERSE)
            # A loop applies a pseudo-inverse that was formed once, before it.
            if not (is_inverse or (inverse.term.is_code(PSEUDO_INVERSE) and inverse.term.free == old.free)):
                continue
            if len(shared) != 1 or shared[0] in result.axes or len(right.axes) > 2:
                continue
            matrix = labelled(inverse.term.args[0])
            system = arranged(matrix, matrix.axes if shared[0] is inverse.axes[1] else matrix.axes[::-1])
            sides = [visit(system), visit(_summed_axis_first(right, shared[0]))]
            hint = ", symmetric=True" * is_symmetric(system)
            template = "least_squares({0}, {1})"
            if is_inverse and (data := _normal_equations(matrix, right, shared[0])):
                template, sides = "normal_equations({0}, {1})", list(map(visit, data))
            elif is_inverse and (self.uses[inverse.term] > 1 or inverse.term.free != old.free):
                template, sides[0] = "{0}({1})", code("factorise({0}" + hint + ")", sides[0], kind=OTHER)
            elif is_inverse:
                template = "solve_once({0}, {1}" + hint + ")"
            axes = tuple(axis for axis in inverse.axes + right.axes if axis is not shared[0])
            return arranged(Tensor(code(template, *sides, dims=[visit(axis.size) for axis in axes]), axes), result.axes)
        return None

    def _chained(self, old: Term, new: Term) -> Term | None:
        """Three matrices or more in a row are ordered by their sizes, which are known only when the function runs."""
        if not _is_matrix_product(old):
            return None
        row, column = (result := labelled(new)).axes
        links: list[Term] = []
        for arg, operand in zip(old.args, result.operands()):
            is_flipped = operand.axes[0] is not row and operand.axes[1] is not column
            inner = operand.term
            if self.uses[arg] > 1 or arg.free != old.free or is_flipped:
                links.append(arranged(operand, operand.axes[:: -1 if is_flipped else 1]))
            elif inner.is_code_like(_CHAIN):
                links += inner.args
            elif _is_matrix_product(inner) and inner.args[0] is not inner.args[1]:
                first, second = (product := labelled(inner)).operands()
                links.append(arranged(first, first.axes[:: 1 if first.axes[0] in product.axes else -1]))
                links.append(arranged(second, second.axes[:: 1 if second.axes[1] in product.axes else -1]))
            else:
                links.append(inner)
        template = _CHAIN + placeholders(len(links)) + "])"
        is_plain = len(links) > 2 and not any(link.is_map("mul") for link in links)
        return code(template, *links, dims=new.dims) if is_plain else None


def _selected(a: Tensor) -> Term | None:
    operands = [*a.operands(), real(ONE)][:2]
    for first, other in (operands, operands[::-1]):
        coefficient, powers = factors(first)
        selector = next(iter(powers), ONE)
        if coefficient == 1 and powers == {selector: 1} and selector.term.is_map("one_hot") and len(selector.axes) > 1:
            result = through_one_hot(selector, other, a.axes)
            return result and arranged(result, a.axes)
    return None


def _is_matrix_product(term: Term) -> bool:
    return term.op == "contract" and [sorted(wires) for wires in term.wiring] == [[0, 2], [1, 2]] and term.ndim == 2


def _normal_equations(matrix: Tensor, right: Tensor, summed: object) -> tuple[Term, Term] | None:
    """X and y, where the system is XᵀX·w = Xᵀy."""
    if not _is_matrix_product(matrix.term) or not is_symmetric(matrix.term) or right.term.op != "contract":
        return None
    first = matrix.operands()[0]
    data = _summed_axis_first(first, next(axis for axis in first.axes if axis not in matrix.axes))
    operands = right.operands()
    for factor, targets in (operands, operands[::-1]) if len(operands) == 2 else ():
        rows = [axis for axis in factor.axes if axis not in right.axes]
        is_product = len(rows) == 1 and summed in factor.axes and summed not in targets.axes and rows[0] in targets.axes
        if is_product and _summed_axis_first(factor, rows[0]) is data:
            return data, _summed_axis_first(targets, rows[0])
    return None


def _by_squaring(base: Tensor, exponent: int) -> Tensor:
    """NumPy's general power is many times slower than a few products."""
    if exponent == 1:
        return base
    square = power(_by_squaring(base, exponent // 2), TWO)
    return mul(square, base) if exponent % 2 else square


def with_routines(program: Program) -> Program:
    """The program with solvers for inverses, indexing for selections, and the like."""
    program = rewrite(program, _Chooser(program))
    if not any(term.is_code(PEAK) for term in walk(program.result)):
        return program

    def checked(_: Term, new: Term, __: object) -> Term:
        # Beside a softmax, an exponential that is not shifted would turn a moderate result into nan.
        is_risky = new.is_map("exp") and may_overflow(labelled(new))
        return Term("map", new.args, "finite_exp", new.dims, new.kind, new.wiring) if is_risky else new

    return rewrite(program, checked)
