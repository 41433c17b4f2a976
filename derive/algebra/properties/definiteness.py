"""Positive semidefinite matrices and valid kernels, by the operations that keep them so."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from derive.algebra.normal import folds, matrices, signs
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.translate import Locals, Translator
from derive.algebra.properties import conditions
from derive.algebra.properties.justifications import Argument, Oracle, because, say, that, together
from derive.algebra.properties.kernels import BY_SERIES, Kernels
from derive.core import build
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node

_SCHUR = " (the Schur product theorem)."
# Products of products may share their parts, and so be far too long to write out.
DEEPEST_PRODUCT = 10
Check = Callable[[Node, Locals], Argument | None]


def factors_of(node: Node) -> list[Node]:
    """The factors of a matrix product, from left to right."""
    if node.depth > DEEPEST_PRODUCT and node.op == "matmul" and all(arg.op == "matmul" for arg in node.args):
        return list(node.args)
    if node.op == "matmul":
        return [factor for arg in node.args for factor in factors_of(arg)]
    if node.op == "transpose" and node.args[0].op == "matmul":
        return [build.transpose(factor) for factor in reversed(factors_of(node.args[0]))]
    if node.op == "transpose" and node.args[0].op == "transpose":
        return factors_of(node.args[0].args[0])
    if node.op == "mul" and node.args[0].is_scalar != node.args[1].is_scalar:
        scale, matrix = sorted(node.args, key=lambda arg: not arg.is_scalar)
        return [scale, *factors_of(matrix)]
    return [node]


class Definiteness:
    def __init__(self, reader: Translator, oracle: Oracle) -> None:
        self.reader, self.ctx, self.oracle = reader, reader.ctx, oracle

    def _same(self, a: Node, b: Node, known: Locals) -> bool:
        left, right = self.reader.matrix(a, known), self.reader.matrix(b, known)
        return (left.rows, left.cols) == (right.rows, right.cols) and (left - right).is_zero()

    def _nonnegative(self, node: Node, known: Locals) -> Argument | None:
        """An argument that no entry is negative."""
        if not conditions.form_sign(self.reader, node) & signs.NEGATIVE:
            return ()
        return together([self.oracle(p) for p in self.reader.matrix(node, known).entries()])

    def _first(self, rules: Iterator[Callable[[], Argument | None]]) -> Argument | None:
        for rule in rules:
            try:
                if (argument := rule()) is not None:
                    return argument
            except GiveUp:
                self.ctx.spend()
        return None

    def _closure(self, node: Node, known: Locals, check: Check, points: Sequence[Node] = ()) -> Argument | None:
        """The operations that act entry by entry, which are the same for matrices and for kernels."""
        args = node.args
        what = that("kernel", node, *points) if points else that("psd", node)

        def is_constant(part: Node) -> bool:
            return not any(point in part.free for point in points)

        def named(part: Node) -> tuple[str | Node, ...]:
            kind = "the kernel " if points else "the semidefinite matrix "
            return ("the nonnegative constant " if check(part, known) == () else kind, part)

        def both() -> tuple[str | Node, ...]:
            return (*named(args[0]), " and ", *named(args[1]))

        if node.op == "add" and (first := check(args[0], known)) is not None:
            return because([first, check(args[1], known)], what, ", as the sum of ", *both(), ".")
        if node.op == "mul" and (first := check(args[0], known)) is not None:
            is_scaling = any(check(arg, known) == () for arg in args)
            kind, why = ("", ".") if is_scaling else ("entry-by-entry " * (not points), _SCHUR)
            return because([first, check(args[1], known)], what, f", as the {kind}product of ", *both(), why)
        if node.op == "pow" and args[1].is_scalar and is_constant(args[1]):
            exponent = self.reader.scalar(args[1], known)
            if signs.is_integer(exponent) and signs.holds(self.ctx, exponent, signs.NONNEGATIVE):
                return because([check(args[0], known)], what, ", as a product of copies of ", *named(args[0]), _SCHUR)
        if (node.op, node.function) == ("map", "exp"):
            if points:
                return because([check(args[0], known)], what, BY_SERIES)
            why = ", as the exponential series adds up powers of "
            return because([check(args[0], known)], what, why, *named(args[0]), " with positive weights.")
        if (node.op, node.kind) == ("fold", "sum") and is_constant(args[1]) and is_constant(args[3]):
            inside = folds.bind_index(self.reader, node, known)
            return because([check(args[2], inside)], what, ", as each of its terms is.")
        return None

    def matrix(self, node: Node, known: Locals | None = None) -> Argument | None:
        """An argument that the matrix is symmetric and positive semidefinite."""
        known = known or {}
        if node.is_scalar:
            return because([self._nonnegative(node, known)], that("nonnegative", node), ".")
        return self._semidefinite(node, known)

    def _semidefinite(self, node: Node, known: Locals) -> Argument | None:
        if node.is_scalar:
            # Spread over a matrix, it is a multiple of 11ᵀ.
            return None if self._nonnegative(node, known) is None else ()
        rules = (self._by_form, partial(self._closure, check=self._semidefinite), self._by_definition)
        return self.ctx.cached(
            ("semidefinite", node, *known.items()), lambda: self._first(partial(rule, node, known) for rule in rules)
        )

    def _by_form(self, node: Node, known: Locals) -> Argument | None:
        what, args = that("psd", node), node.args
        match node.op:
            case "name" if self.reader.properties(node) & {"positive definite", "positive semidefinite"}:
                return say("We are given that ", what, ".")
            case "eye":
                return say("The identity ", what, ".")
            case "diag":
                why = "As a diagonal matrix with no negative entry, "
                return because([self._nonnegative(args[0], known)], why, what, ".")
            case "inv" | "pinv" | "matpow" | "transpose":
                why = "Its eigenvalues are not negative either, so "
                return because([self._semidefinite(args[0], known)], why, what, ".")
            case "matroot":
                return say("By its definition, ", what, ".")
            case "kron":
                why = "Its eigenvalues are the products of those of its factors, so "
                return because([self._semidefinite(arg, known) for arg in args], why, what, ".")
            case "div" if args[1].is_scalar and self._semidefinite(args[1], known) is not None:
                return self._semidefinite(args[0], known)
            case "index" if args[1] is args[2]:
                return because([self._semidefinite(args[0], known)], "As a principal submatrix of it, ", what, ".")
            case "matmul":
                return self._congruence(node, known)
            case "fold" if {node.kind, args[2].kind} == {"hcat", "vcat"} and args[2].op == "fold":
                inner = args[2].args
                if args[1] is inner[1] and args[3] is inner[3] is build.ALWAYS and inner[2].is_scalar and not known:
                    return because([self._on_indices(node)], "So its Gram matrix ", what, ".")
        return None

    def _congruence(self, node: Node, known: Locals) -> Argument | None:
        parts = factors_of(node)
        numbers = [part for part in parts if part.is_scalar]
        scales = [self._semidefinite(part, known) for part in numbers]
        parts = [part for part in parts if not part.is_scalar]
        depth = 0
        while 2 * depth + 2 <= len(parts) and self._same(build.transpose(parts[depth]), parts[-1 - depth], known):
            depth += 1
        if not depth:
            return None
        outer, middle = reduce(build.times, parts[-depth:]), parts[depth:-depth]
        if middle:
            centre = reduce(build.times, [*numbers, *middle])
            premises = [*scales, self.matrix(reduce(build.times, middle), known)]
            return because(premises, that("congruent", node, centre, outer), ", and (Bh)ᵀC(Bh) is never negative.")
        length = ", and the quadratic form of a Gram matrix is a squared length, which is never negative."
        if not numbers:
            return say(that("gram", node, outer), length)
        scale = reduce(build.mul, numbers)
        return because(scales, that("scaled gram", node, scale, outer), "; ", that("nonnegative", scale), length)

    def _by_definition(self, node: Node, known: Locals) -> Argument | None:
        m = self.reader.matrix(node, known)
        if not m.is_symmetric():
            return None
        if node.contains("pinv", "inv", "ones") and (m @ m - m).is_zero():
            both = (that("symmetric", node), " and ", that("idempotent", node))
            return say(*both, ". So it has the form BᵀB, and ", that("psd", node), ".")
        heights = [self.reader.matrix(block, known).rows for block in node.args] if node.op == "vcat" else [m.rows]
        blocks = tuple(matrices.view(self.ctx, matrices.arbitrary(self.ctx, size)) for size in heights)
        h = matrices.stacked(self.ctx, blocks)
        for source, basis in self.reader.stand_ins.items():
            # Every vector is a combination of the eigenvectors.
            if source.op == "eigenvectors" and basis.rows == m.rows:
                h = basis @ h
                blocks = (h,)
        form = (h.transposed @ m @ h).at()
        reasons = self.oracle(form)
        opening = say(that("symmetric", node), ", and ", that("quadratic form", node, blocks, form), ".")
        return because([opening, reasons], "That is never negative, so ", that("psd", node), ".")

    def _on_indices(self, gram: Node) -> Argument | None:
        u, v, body = gram.args[0], gram.args[2].args[0], gram.args[2].args[2]
        loop_range = folds.range_of(self.reader, gram, {})
        known = {index: loop_range.value(self.ctx.index(loop_range.size).poly) for index in (u, v)}
        return self.kernel(body, u, v, known)

    def kernel(self, body: Node, u: Node, v: Node, known: Locals | None = None) -> Argument | None:
        """An argument that the body, as a function of u and v, has a semidefinite Gram matrix on any points."""
        argument = self._kernel(u, v, body, known or {})
        if argument == ():
            return say("As a constant that is not negative, ", that("kernel", body, u, v), ".")
        return argument

    def _kernel(self, u: Node, v: Node, node: Node, known: Locals) -> Argument | None:
        if not node.is_scalar:
            return None
        if u not in node.free and v not in node.free:
            return None if self._nonnegative(node, known) is None else ()
        closure = partial(self._closure, check=partial(self._kernel, u, v), points=(u, v))
        rules = (partial(self._kernel_by_form, u, v), closure, partial(self._kernel_by_terms, u, v))
        return self.ctx.cached(
            ("kernel", u, v, node, *known.items()), lambda: self._first(partial(rule, node, known) for rule in rules)
        )

    def _mirrors(self, u: Node, v: Node, a: Node, b: Node, known: Locals) -> bool:
        """Whether a and b are the same function, one of u and the other of v."""
        return any(
            y not in a.free and x not in b.free and self._same(substitute(a, {x: y}), b, known)
            for x, y in ((u, v), (v, u))
        )

    def _kernel_by_form(self, u: Node, v: Node, node: Node, known: Locals) -> Argument | None:
        args, what = node.args, that("kernel", node, u, v)
        mirrors = partial(self._mirrors, u, v, known=known)
        match node.op, node.function or node.kind or node.relation:
            case "matmul", _:
                return self._inner_product(u, v, node, known)
            case "mul", _ if mirrors(*args):
                return say(that("inner product", node, *args), ", so ", what, ".")
            case "div", _ if u not in args[1].free and v not in args[1].free:
                return None if self._nonnegative(args[1], known) is None else self._kernel(u, v, args[0], known)
            case "div", _ if (top := self._kernel(u, v, args[0], known)) is not None:
                return together([top, self._reciprocal(u, v, args[1], known)])
            case "map", "max" | "relu" if node.function == "relu" or build.ZERO in args:
                return self._overlap(u, v, node, known)
            case "map", "cos" if args[0].op == "sub" and mirrors(*args[0].args):
                return say(what, ": cos(a − b) = cos a cos b + sin a sin b is an inner product.")
            case "map", "min" if mirrors(*args):
                why = ": for a, b ≥ 0, min(a, b) is the inner product of the indicators of [0, a] and [0, b]."
                return because([self._nonnegative(args[0], known)], what, why)
            case "compare", "=" if mirrors(*args):
                return say(what, ": it is the inner product of indicators of the values.")
            case "index", _ if mirrors(*args[1:]) and u not in args[0].free and v not in args[0].free:
                return because([self._semidefinite(args[0], known)], "So ", what, ".")
            case ("reduce", "sum" | "prod") | ("fold", "prod"):
                return self._of_entries(u, v, node, known)
        return None

    def _reciprocal(self, u: Node, v: Node, node: Node, known: Locals) -> Argument | None:
        """An argument that 1/node is a kernel."""
        whole, args = that("kernel", build.div(build.ONE, node), u, v), node.args
        if (node.op, node.function) == ("map", "max") and self._mirrors(u, v, args[0], args[1], known):
            why = ": it is the minimum of two reciprocals, which are positive."
            return because([self._nonnegative(args[0], known)], whole, why)
        if node.op != "sub" or u in args[0].free or v in args[0].free:
            return None
        # A kernel is greatest on the diagonal, so the series converges everywhere if it does there.
        premises = [self._kernel(u, v, args[1], known), self._nonnegative(substitute(node, {v: u}), known)]
        return because(premises, whole, ": it is a convergent geometric series of kernels.")

    def _overlap(self, u: Node, v: Node, node: Node, known: Locals) -> Argument | None:
        """max(0, c − |a − b|)."""
        inner = next((arg for arg in node.args if arg.op == "sub"), None)
        if inner is None or u in inner.args[0].free or v in inner.args[0].free:
            return None
        gap = inner.args[1].args[0] if (inner.args[1].op, inner.args[1].function) == ("map", "abs") else None
        if gap is None or gap.op != "sub" or not self._mirrors(u, v, gap.args[0], gap.args[1], known):
            return None
        why = ": it is the overlap of two intervals, an inner product of their indicators."
        return say(that("kernel", node, u, v), why)

    def _of_entries(self, u: Node, v: Node, node: Node, known: Locals) -> Argument | None:
        if node.op == "fold":
            _, source, body, condition = node.args
            if {u, v} & {*source.free, *condition.free}:
                return None
            inside = folds.bind_index(self.reader, node, known)
        elif node.args[0].shape.is_column:
            index = fresh_local("i", node, *known)
            body = build.entry_of_operands(node.args[0], index)
            inside = {**known, index: self.ctx.index(self.reader.matrix(node.args[0], known).rows).poly}
        else:
            return None
        why = "Sums and products of kernels are kernels, so "
        return because([self._kernel(u, v, body, inside)], why, that("kernel", node, u, v), ".")

    def _inner_product(self, u: Node, v: Node, node: Node, known: Locals) -> Argument | None:
        parts = factors_of(node)
        scales = [self._kernel(u, v, part, known) for part in parts if part.is_scalar]
        parts = [part for part in parts if not part.is_scalar]
        middle = parts[1:-1]
        if any(u in part.free or v in part.free for part in middle):
            return None
        if len(parts) < 2 or not self._mirrors(u, v, build.transpose(parts[0]), parts[-1], known):
            return None
        core = reduce(build.times, parts) if scales else node
        features = (core, build.flipped(parts[0]), parts[-1])
        what, premises = that("inner product", *features), []
        if middle:
            weight = reduce(build.times, middle)
            what, premises = that("weighted product", *features, weight), [self.matrix(weight, known)]
        argument = because(premises, what, ", so ", that("kernel", core, u, v), ".")
        if not scales:
            return argument
        return because([argument, *scales], "As a product of kernels, ", that("kernel", node, u, v), ".")

    def _kernel_by_terms(self, u: Node, v: Node, node: Node, known: Locals) -> Argument | None:
        points = [known[x].atom if x in known else self.reader.atom(x) for x in (u, v)]
        if points[0] is None or points[1] is None:
            return None
        return Kernels(self.ctx, points[0], points[1], self.oracle).of(self.reader.scalar(node, known))
