"""Reads a tree with no definitions or derivatives left as matrices of polynomials."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from derive.algebra.normal import (
    determinants,
    folds,
    inverses,
    kronecker,
    matrices,
    named_functions,
    reduction,
    scalars,
    signs,
)
from derive.algebra.normal.context import Context
from derive.algebra.normal.function_atoms import Application, located
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.operator_norm import spectral_norm
from derive.algebra.normal.poly import ONE, ZERO, Atom, GiveUp, Poly, multiply
from derive.core import build
from derive.core.by_cases import made_total
from derive.core.declared import split_name
from derive.core.operations import LIMITING, OPS, SINGULAR, SPECTRAL
from derive.core.sheet import Sheet
from derive.core.substitute import substitute
from derive.core.tree import Node, Size

Locals = Mapping[Node, Poly]
_MOST_SORTED = 4

OF_MATRICES: dict[str, Callable[..., Matrix | Poly]] = {
    "pi": lambda ctx: ctx.atom("pi").poly,
    "matmul": lambda ctx, a, b: a @ b,
    "matpow": lambda ctx, a, k: inverses.power(ctx, a, k.at()),
    "transpose": lambda ctx, a: a.transposed,
    "only": lambda ctx, a: a.at(),
    "norm": lambda ctx, a: a.norm(),
    "inv": lambda ctx, a: inverses.inverse(ctx, a),
    "pinv": lambda ctx, a: inverses.pseudoinverse(ctx, a),
    "rank": lambda ctx, a: inverses.rank(ctx, a),
    "kron": kronecker.Kronecker,
    "vec": kronecker.vec,
    "spectral_norm": spectral_norm,
    "matroot": inverses.root,
    "tr": lambda ctx, a: a.trace(),
    "diag": lambda ctx, a: matrices.diagonal(ctx, a.as_column().rows, a.as_column().at),
    "diagonal": lambda ctx, a: Matrix(ctx, a.rows, ONE, lambda i, j: a.at(i, i)),
    "eye": lambda ctx, n: matrices.identity(ctx, _count(ctx, n.at())),
    "ones": lambda ctx, m, n: Matrix(ctx, _count(ctx, m.at()), _count(ctx, n.at()), lambda i, j: ONE),
    "zeros": lambda ctx, m, n: Matrix(ctx, _count(ctx, m.at()), _count(ctx, n.at()), lambda i, j: ZERO),
    "rows": lambda ctx, a: a.rows,
    "cols": lambda ctx, a: a.cols,
    "vcat": lambda ctx, *blocks: matrices.stacked(ctx, blocks),
    "hcat": lambda ctx, *blocks: matrices.side_by_side(ctx, blocks),
    "span": lambda ctx, a, b: Matrix(ctx, _count(ctx, b.at() - a.at() + 1), ONE, lambda i, j: a.at() + i - 1),
}


class Translator:
    def __init__(self, sheet: Sheet, ctx: Context) -> None:
        self.sheet, self.ctx = sheet, ctx
        ctx.signatures = sheet.signatures
        # What is known of variables that the sheet does not declare.
        self.declared: dict[Node, frozenset[str]] = {}
        # Variables that are read as something else: a symmetric matrix as VΛVᵀ.
        self.stand_ins: dict[Node, Matrix] = {}
        # Matrices that are semidefinite though their normal form does not show it, and whether each is definite.
        self.semidefinite: dict[Node, bool] = {}
        # Functions that are not written out in exponentials.
        self.opaque_functions: tuple[str, ...] = ()

    def scalar(self, node: Node, known: Locals | None = None) -> Poly:
        return self.matrix(node, known).at()

    def size(self, size: Size) -> Poly:
        if size.unknown:
            raise GiveUp
        return self.scalar(build.size_node(size))

    def matrix(self, node: Node, known: Locals | None = None) -> Matrix:
        values = {variable: known[variable] for variable in node.free if variable in known} if known else {}
        return self.ctx.cached((node, *values.items()), lambda: self._read(node, values))

    def _read(self, node: Node, known: Locals) -> Matrix:
        ctx = self.ctx
        ctx.spend()
        if node in self.stand_ins and node.args:
            return self.stand_ins[node]
        if (
            node.op in kronecker.OPS
            and (found := kronecker.of_factors(node.op, self.matrix(node.args[0], known))) is not None
        ):
            value = found
        elif node.op in named_functions.ARITHMETIC:
            value = self._entrywise(node, known, named_functions.ARITHMETIC[node.op])
        elif node.op in OF_MATRICES:
            value = OF_MATRICES[node.op](ctx, *[self.matrix(arg, known) for arg in node.args])
        elif node.op in RULES:
            value = RULES[node.op](self, node, known)
        else:
            raise GiveUp
        if not isinstance(value, Poly):
            return value
        is_extreme = node.op in ("reduce", "fold") and node.kind in ("max", "min")
        if not known and (is_extreme or node.op in ("norm", "rank")):
            self._record_written_form(node, value)
        return matrices.scalar(ctx, value)

    def _record_written_form(self, node: Node, value: Poly) -> None:
        if node.op == "norm":
            node, value = build.power(node, build.TWO), value * value
        elif node.op == "rank":
            value = reduction.settle(self.ctx, value)
        elif node.kind == "min":
            node, value = build.neg(node), -value
        # One that rests on the facts of a case would not hold outside it.
        if len(self.ctx.scopes) == 1 and not value.is_number:
            self.ctx.written_forms.setdefault(value, node)

    def _entrywise(self, node: Node, known: Locals, function: Callable[..., Poly]) -> Matrix:
        ctx = self.ctx
        if node.op == "pow" and node.args[0].op == "norm" and node.args[1] is build.TWO:
            return matrices.scalar(ctx, self.matrix(node.args[0].args[0], known).squared_norm())
        operands = [(self.matrix(arg, known), arg.is_scalar) for arg in node.args]
        shape = next((m for m, broadcasts in operands if not broadcasts), operands[0][0])

        def rule(i: Poly, j: Poly) -> Poly:
            return function(ctx, *[m.at() if broadcasts else m.at(i, j) for m, broadcasts in operands])

        return Matrix(ctx, shape.rows, shape.cols, rule)

    def _map(self, node: Node, known: Locals) -> Matrix:
        rule = named_functions.function if node.function in self.opaque_functions else named_functions.applied
        return self._entrywise(node, known, lambda ctx, *args: rule(ctx, node.function, *args))

    def _compare(self, node: Node, known: Locals) -> Matrix:
        return self._entrywise(node, known, lambda ctx, a, b: scalars.indicator(ctx, a - b, node.relation))

    def _cases(self, node: Node, known: Locals) -> Matrix:
        # Rewriting takes a denominator or the argument of a log to have a value everywhere, so they are given one.
        total = build.make("cases", *made_total(node).args[:3])
        truth = self.scalar(total.args[0], known) if node.is_scalar else None
        if truth is not None and truth.is_number:
            return self.matrix(node.args[1 if truth else 2], known)
        return self._entrywise(total, known, lambda ctx, truth, a, b: b + truth * (a - b))

    def _sort(self, node: Node, known: Locals) -> Matrix:
        count = build.entry_count(node.shape).fixed
        if not count or count > _MOST_SORTED:
            raise GiveUp
        vector = self.matrix(node.args[0], known).as_column()
        entries = [vector.at(Poly.of(k + 1)) for k in range(count)]
        for k in (k for end in range(count - 1, 0, -1) for k in range(end)):
            entries[k : k + 2] = [named_functions.applied(self.ctx, end, *entries[k : k + 2]) for end in ("min", "max")]
        return matrices.listed(self.ctx, entries, 1 if node.shape.is_column else count)

    def properties(self, variable: Node) -> frozenset[str]:
        if variable.op != "name" or variable in self.declared:
            return self.declared.get(variable, frozenset())
        whole = {"integer", "positive"} if self.sheet.is_size(variable.name) else set()
        return self.sheet.properties(variable.name) | whole

    def atom(self, variable: Node) -> Atom:
        """The symbol or the letter for a free variable."""
        ctx, has = self.ctx, set(self.properties(variable))
        name = variable.name if variable.op == "name" else f"{variable.name}′"
        if variable.is_scalar:
            has |= {"positive"} if "positive definite" in has else set()
            has |= {"nonnegative"} if "positive semidefinite" in has else set()
            atom = ctx.atom("symbol", name=name, properties=has)
        else:
            rows, cols = map(self.size, variable.shape)
            atom = matrices.named(ctx, "letter", rows, cols, name=name, has=has)
        ctx.variables.setdefault(atom, variable)
        return atom

    def _variable(self, node: Node, known: Locals) -> Matrix | Poly:
        if node in known:
            return known[node]
        if node in self.stand_ins:
            return self.stand_ins[node]
        atom = self.atom(node)
        return atom.poly if node.is_scalar else matrices.view(self.ctx, atom)

    def _apply(self, node: Node, known: Locals) -> Matrix:
        ctx = self.ctx
        if node in self.stand_ins:
            return self.stand_ins[node]
        if node.op == "apply_each":
            function, by = split_name(node.name)
            return self._entrywise(node, known, lambda _, *args: Application(function, by, args).value(ctx))
        operands = [matrices.table(self.matrix(arg, known), ctx.canonical).poly for arg in node.args]
        rows, cols = map(self.size, node.shape)
        return Matrix(ctx, rows, cols, lambda i, j: located(ctx, node.name, operands, (rows, i), (cols, j)).value(ctx))

    def _limiting(self, node: Node, known: Locals) -> Matrix:
        """An integral with no closed form is a function, of which little is known, of the variables that it reads."""
        variable, body, *ends = node.args
        is_nonnegative = node.is_scalar and self._is_never_negative(node, known)
        if node.op != "integral" or any(end.contains("inf") for end in ends):
            is_upwards = node.op != "integral" or ends[1] is build.INF or ends[0] is build.neg(build.INF)
            return self._unclosed(node, known, {}, is_upwards and is_nonnegative)
        low, high = (self.scalar(end, known) for end in ends)
        is_signed = is_nonnegative and signs.holds(self.ctx, high - low, signs.NONNEGATIVE)
        is_whole = all(
            OPS[part.op].is_total or (part.op == "pow" and part.args[1].is_integer and part.args[1].value > 0)
            for part in body.walk()
            if variable in part.free and part is not variable
        )
        if not (is_whole and variable.is_scalar and node.is_scalar):
            return self._unclosed(node, known, {}, is_signed)
        # With an integrand that has a value everywhere, it is the difference of two integrals from 0.
        top = build.local("~top")
        whole = build.rebuild(node, [variable, body, build.ZERO, top])
        upper, lower = (self._unclosed(whole, known, {top: end}, False).at() if end else ZERO for end in (high, low))
        return self._signed(matrices.scalar(self.ctx, upper - lower), is_signed)

    def _is_never_negative(self, node: Node, known: Locals) -> bool:
        variable, body = node.args[:2]
        anywhere = build.local(f"~{node!r}", variable.shape)
        try:
            return signs.holds(self.ctx, self.scalar(substitute(body, {variable: anywhere}), known), signs.NONNEGATIVE)
        except GiveUp:
            return False

    def _unclosed(self, node: Node, known: Locals, ends: Locals, is_nonnegative: bool) -> Matrix:
        variable, body = node.args[:2]
        plain = build.local("~", variable.shape)
        name = repr(build.rebuild(node, [plain, substitute(body, {variable: plain}), *node.args[2:]]))
        self.ctx.integrals.setdefault(name, node)
        operands = [matrices.table(self.matrix(free, {**known, **ends}), self.ctx.canonical) for free in node.free]
        rows, cols = map(self.size, node.shape)
        atom = matrices.named(self.ctx, "derived", rows, cols, *operands, name=name, has=set())
        return self._signed(matrices.view(self.ctx, atom), is_nonnegative)

    def _signed(self, value: Matrix, is_nonnegative: bool) -> Matrix:
        if is_nonnegative and not value.at().indices and not value.at().is_number:
            signs.learn(self.ctx, value.at(), signs.NONNEGATIVE, (), "the integrand is not negative")
        return value

    def _determinant(self, node: Node, known: Locals) -> Poly:
        whole = self.matrix(node.args[0], known)
        blocks = (
            None if self.ctx.is_written_out(whole.rows) or whole.rows in self.ctx.cuts else _four_blocks(node.args[0])
        )
        value = determinants.of_blocks(*[self.matrix(block, known) for block in blocks]) if blocks else None
        return determinants.determinant(self.ctx, whole) if value is None else value

    def _undecomposed(self, node: Node, known: Locals) -> Matrix:
        """A factor that has no stand-in. Of those, only the eigenvalues of a 2×2 matrix have a formula."""
        if node.op != "eigenvalues" or node.shape.rows.fixed != 2:
            raise GiveUp
        a, b, c, d = (build.entry(node.args[0], i, j) for i in (0, 1) for j in (0, 1))
        gap = build.add(build.power(build.sub(a, d), build.TWO), build.mul(build.number(4), build.mul(b, c)))
        roots = [join(build.add(a, d), build.entrywise("sqrt", gap)) for join in (build.add, build.sub)]
        return self.matrix(build.div(build.matrix(roots), build.TWO), known)

    def _index(self, node: Node, known: Locals) -> Matrix:
        ctx, whole = self.ctx, self.matrix(node.args[0], known)
        rows, cols = (
            Matrix(ctx, size, ONE, lambda i, j: i) if pick is build.ALL else self.matrix(pick, known).as_column()
            for pick, size in zip(node.args[1:], (whole.rows, whole.cols))
        )

        def place(p: Poly, size: Poly) -> Poly:
            if not signs.is_integer(p) or (p.is_number and size.is_number and not 1 <= p.constant <= size.constant):
                raise GiveUp
            return ONE if size == ONE else p

        def rule(i: Poly, j: Poly) -> Poly:
            return whole.at(place(rows.at(i), whole.rows), place(cols.at(j), whole.cols))

        return Matrix(ctx, rows.rows, cols.rows, rule)

    def truth(self, node: Node, known: Locals) -> Poly:
        """1 where every entry of the node is not zero, else 0."""
        m = self.matrix(node, known)
        if not (self.ctx.is_written_out(m.rows) and self.ctx.is_written_out(m.cols)):
            raise GiveUp
        if node.op in ("compare", "logic"):
            return multiply(m.entries())
        return multiply(scalars.indicator(self.ctx, p, "!=") for p in m.entries())

    def _logic(self, node: Node, known: Locals) -> Poly:
        values = [self.truth(arg, known) for arg in node.args]
        if not all(signs.is_total(self.ctx, value) for value in values[1:]):
            raise GiveUp
        if node.kind == "and":
            return multiply(values)
        neither = multiply(1 - value for value in values)
        return neither if node.kind == "not" else 1 - neither


def _four_blocks(node: Node) -> tuple[Node, ...] | None:
    """The blocks A, B, C and D, by rows, of a matrix that is written in two by two."""
    if {node.op, *[arg.op for arg in node.args]} != {"hcat", "vcat"} or node.args[0].op != node.args[-1].op:
        return None
    if [len(part.args) for part in (node, *node.args)] != [2, 2, 2] or node.op == node.args[0].op:
        return None
    (a, b), (c, d) = (arg.args for arg in node.args)
    return (a, b, c, d) if node.op == "vcat" else (a, c, b, d)


def _count(ctx: Context, size: Poly) -> Poly:
    if size.indices or not (signs.is_integer(size) and signs.holds(ctx, size, signs.NONNEGATIVE)):
        raise GiveUp
    return size


RULES: dict[str, Callable[[Translator, Node, Locals], Matrix | Poly]] = {
    "number": lambda self, node, known: Poly.of(node.value),
    "name": Translator._variable,
    "local": Translator._variable,
    "map": Translator._map,
    "compare": Translator._compare,
    "logic": Translator._logic,
    "cases": Translator._cases,
    "sort": Translator._sort,
    "matrix": lambda self, node, known: matrices.listed(
        self.ctx, [self.scalar(arg, known) for arg in node.args], node.columns
    ),
    "index": Translator._index,
    "reduce": lambda self, node, known: folds.of_reduction(self.matrix(node.args[0], known), node.kind),
    "fold": folds.of_fold,
    **dict.fromkeys(("apply", "apply_each"), Translator._apply),
    **dict.fromkeys(LIMITING, Translator._limiting),
    "det": Translator._determinant,
    **dict.fromkeys((*SPECTRAL, *SINGULAR, "cholesky"), Translator._undecomposed),
}
