"""Writes a normal form as a tree again: in matrix products where it can, and with indices where it must."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from derive.algebra.normal import factoring, matrices, rebuild, reduction, signs, sums, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.function_atoms import NEGATED
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import HALF, ONE, Atom, GiveUp, Monomial, Number, Poly, magnitude, monomial
from derive.core import build
from derive.core.declared import split_name
from derive.core.functions import FUNCTIONS
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import Node, Shape

# The indices that run down the rows and along the columns of the tree being written.
Axes = tuple[Atom | None, Atom | None]
SCALAR: Axes = (None, None)
# Nobody reads a form with thousands of terms, so writing one is made to cost more than the attempt has.
STEPS_FOR_A_TERM = 10


class NeedsIndices(GiveUp):
    """The part has no matrix form."""


class Writer:
    def __init__(self, ctx: Context, taken: Iterable[str] = ()) -> None:
        self.ctx = ctx
        self.taken = set(taken)
        self.locals: dict[Atom, Node] = {}
        self.fresh_variables: dict[Atom, Node] = {}

    def scalar(self, p: Poly) -> Node:
        for index in p.indices:
            self.local(index)
        return self._sum(p, SCALAR)

    def factored(self, p: Poly) -> Node:
        """p as one fraction, in factors."""
        coefficient, factors = factoring.factor(self.ctx, p)
        if len(p.terms) < 2 or not factors:
            return self.scalar(p)
        for index in p.indices:
            self.local(index)
        plain = [(part.atoms[0], k) for part, k in factors.items() if part.atom]
        brackets = []
        for part, exponent in factors.items():
            if part.atom is None:
                if exponent.denominator == 1 and self._reads_better_negated(part):
                    part, coefficient = -part, coefficient * (-1) ** int(exponent % 2)
                brackets.append((self.scalar(part), exponent))
        return _signed(coefficient, _fraction(magnitude(coefficient), [*self._powers(plain, SCALAR), *brackets]))

    def _reads_better_negated(self, p: Poly) -> bool:
        sign = signs.sign(self.ctx, p)
        if sign & signs.POSITIVE and sign & signs.NEGATIVE:
            return p.terms[min(p.terms, key=lambda term: (not term, Poly({term: 1}).order))] < 0
        return not sign & signs.POSITIVE

    def matrix(self, m: Matrix, settled: bool = False) -> Node:
        ctx = self.ctx
        m = m.map(lambda p: reduction.settle(ctx, p)) if settled else m
        if (m.rows, m.cols) == (ONE, ONE):
            return self.scalar(m.at())
        if ctx.is_written_out(m.rows) and ctx.is_written_out(m.cols):
            return build.matrix(map(self.scalar, m.entries()), int(m.cols.constant))
        row, col = ctx.position(m.rows), ctx.position(m.cols)
        return self.array(m.at(row, col), (row.atom, col.atom))

    def array(self, p: Poly, axes: Axes) -> Node:
        """The matrix whose entry is p, with the indices `axes` running down its rows and along its columns."""
        for index in p.indices:
            if index not in axes:
                self.local(index)
        try:
            return self._sum(p, axes) if p else build.make("zeros", *self._sizes(axes))
        except NeedsIndices:
            indices = [index for index in axes if index]
            variables = [self.local(index) for index in indices]
            node = self._sum(p, SCALAR)
            for index, variable in reversed(list(zip(indices, variables))):
                node = build.fold("hcat" if index is axes[1] else "vcat", variable, self._span(index), node)
                del self.locals[index]
            return node

    def local(self, index: Atom) -> Node:
        if index not in self.locals:
            taken = self.taken | {variable.name for variable in self.locals.values()}
            self.locals[index] = self.ctx.index_names.get(index) or build.local(fresh_name("i", taken))
        return self.locals[index]

    def _span(self, index: Atom) -> Node:
        return build.span(build.ONE, self.scalar(index.arg))

    def _sizes(self, axes: Axes) -> list[Node]:
        return [self.scalar(index.arg) if index else build.ONE for index in axes]

    def _sum(self, p: Poly, axes: Axes, broadcasts: bool = False) -> Node:
        terms = list(p.terms.items())
        first = next((pair for pair in terms if pair[1] > 0), None)
        terms.sort(key=lambda pair: pair is not first)
        return build.signed_sum(
            (c > 0, self._term(term, magnitude(c), SCALAR if broadcasts and not _touches(term, axes) else axes))
            for term, c in terms
        )

    def _term(self, term: Monomial, size: Number, axes: Axes) -> Node:
        self.ctx.spend(STEPS_FOR_A_TERM)
        scale = self._powers([pair for pair in term if not _touches([pair], axes)], SCALAR)
        if axes != SCALAR:
            scale.append((self._product(tuple(pair for pair in term if _touches([pair], axes)), axes), 1))
        return _fraction(size, scale)

    def _product(self, term: Monomial, axes: Axes) -> Node:
        """A term whose factors all depend on the axes, or one closed sum."""
        ctx = self.ctx
        bound, body = sums.flattened(ctx, term)
        hidden = [index for index in bound if any(_hides(atom, index) for atom in body.atoms)]
        if not hidden:
            try:
                if axes == SCALAR:
                    return self._scalar_sum(bound, body)
                return self._word(words.of_term(ctx, term, *axes), axes)
            except NeedsIndices:
                if not bound:
                    raise
        index = (hidden or bound)[0]
        variable = self.local(index)
        try:
            inner = self._sum(sums.summed(ctx, [other for other in bound if other is not index], body), axes)
        finally:
            del self.locals[index]
        return build.fold("sum", variable, self._span(index), inner)

    def _scalar_sum(self, bound: list[Atom], body: Poly) -> Node:
        ctx = self.ctx
        if len(body.terms) != 1 or body.lead != 1:
            raise NeedsIndices
        (term,) = body.terms

        def neighbours(index: Atom) -> set[Atom]:
            return {other for atom, _ in term if index in atom.indices for other in atom.indices if other in bound}

        ends = [index for index in bound if len(neighbours(index)) <= 2]
        is_squared = all(k == 2 and atom.kind == "entry" and set(bound) <= set(atom.indices) for atom, k in term)
        if len(bound) <= 2 and is_squared:
            axes = (bound[0], bound[1] if len(bound) == 2 else None)
            return build.power(build.make("norm", self._entrywise([(atom, 1) for atom, _ in term], axes)), build.TWO)
        loops = [atom for atom, k in term if atom.kind == "entry" and atom.args[1] == atom.args[2] and len(term) == 1]
        is_cycle = not ends or loops or (len(bound) == 2 and all(set(bound) <= set(atom.indices) for atom, _ in term))
        if len(term) == 1 < len(bound) and not loops:
            return build.total(self._entrywise(term, (bound[0], bound[1])))
        if is_cycle:
            return self._trace(bound, term)
        start = min(ends, key=lambda index: min(atom.arg.order for atom, _ in term if index in atom.indices))
        own = [pair for pair in term if {index for index in pair[0].indices if index in bound} == {start}]
        if len(bound) == 1:
            own = own[:1] if len(own) > 1 and own[0][1] == 1 else []
        rest = sums.summed(ctx, [i for i in bound if i is not start], Poly({monomial(set(term) - set(own)): 1}))
        vector = self._sum(rest, (start, None))
        return _chain([_transposed(self._entrywise(own, (start, None))), vector]) if own else build.total(vector)

    def _trace(self, bound: list[Atom], term: Monomial) -> Node:
        ctx = self.ctx
        for atom, exponent in term:
            start = atom.args[1].atom if atom.kind == "entry" and exponent > 0 else None
            if start in bound and start and not any(start in index.indices for index in atom.arg.atoms):
                cut = ctx.index(start.arg)
                opened = matrices.entry(ctx, atom.matrix, cut.poly, atom.args[2])
                rest = Poly.product([*term, (atom, -1)]) * opened
                inner = sums.summed(ctx, [i for i in bound if i is not start], rest)
                return build.make("tr", self._sum(inner, (cut, start)))
        raise NeedsIndices

    def _word(self, word: words.Word, axes: Axes) -> Node:
        if not word:
            return build.make("eye", self._sizes(axes)[0])
        return _chain([self._letter(letter) for letter in word])

    def _letter(self, letter: words.Letter) -> Node:
        if letter.atom:
            node = self._matrix_atom(letter.atom)
            return _transposed(node) if letter.is_flipped else node
        row, col = self.ctx.position(letter.rows), self.ctx.position(letter.cols)
        body = letter.at(row, row if letter.is_diagonal else col)
        # A letter that is one sum is a part that could not be read as a product.
        if list(body.terms.values()) != [1] or (not letter.is_diagonal and body.atom and body.atom.kind == "sum"):
            raise NeedsIndices
        (term,) = body.terms
        if letter.is_diagonal:
            return build.make("diag", self._entrywise(term, (row.atom, None)))
        if row.atom is None:
            return _transposed(self._entrywise(term, (col.atom, None)))
        return self._entrywise(term, (row.atom, col.atom))

    def _entrywise(self, factors: Sequence[tuple[Atom, Number]], axes: Axes) -> Node:
        if not factors:
            return build.make("ones", *self._sizes(axes))
        return _fraction(1, self._powers(factors, axes))

    def _powers(self, factors: Sequence[tuple[Atom, Number]], axes: Axes) -> list[tuple[Node, Number]]:
        ordered = sorted(factors, key=lambda pair: (pair[0].height > 0, pair[0].kind != "symbol"))
        powers = [(self._atom(atom, axes), exponent) for atom, exponent in ordered if atom.kind != "exp"]
        if exponent := Poly.total(atom.arg * exponent for atom, exponent in factors if atom.kind == "exp"):
            powers.append((build.entrywise("exp", self._sum(exponent, axes, broadcasts=True)), 1))
        return powers

    def _atom(self, atom: Atom, axes: Axes) -> Node:
        if atom in self.locals:
            return self.locals[atom]
        if any(axis and axis not in atom.indices for axis in axes):
            raise NeedsIndices
        subject = atom.arg if atom.kind == "base" else atom.poly
        if atom.kind in ("base", "sum", "max") and axes == SCALAR and subject in self.ctx.written_forms:
            return self.ctx.written_forms[subject]
        match atom.kind:
            case "index" if axes == (atom, None):
                return self._span(atom)
            case "symbol":
                return self.variable(atom)
            case "pi":
                return build.PI
            case "entry":
                return self._entry(atom, axes)
            case "sum":
                return self._product(((atom, 1),), axes)
            case "det" if axes == SCALAR:
                return build.make("det", self._matrix_atom(atom.matrix))
            case "prod" | "max" | "filtered" if axes == SCALAR:
                return self._loop(atom)
            case "index" | "det" | "prod" | "max" | "filtered":
                raise NeedsIndices
        return self._function(atom, axes)

    def _function(self, atom: Atom, axes: Axes) -> Node:
        if atom.kind in ("delta", "above"):
            ahead = atom.arg.select(lambda part: part.lead > 0)
            sides = (self._sum(side, axes, broadcasts=True) for side in (ahead, ahead - atom.arg))
            return build.compare("=" if atom.kind == "delta" else ">=", *sides)
        args = [self._sum(arg, axes, broadcasts=True) for arg in atom.args]
        match atom.operation:
            case "base":
                return args[0]
            case "each":
                return build.make("apply_each", *args, name=atom.name)
            case "power":
                return build.power(*args)
            case "pinv" if axes == SCALAR:
                return build.make("pinv", *args)
            case "pinv":
                raise NeedsIndices
            case "log":
                plain = signs.holds(self.ctx, atom.arg, signs.NONNEGATIVE)
                return build.entrywise("log", args[0] if plain else build.entrywise("abs", args[0]))
            case "order":
                return build.entrywise("sign", *args)
            case name if name in FUNCTIONS:
                return build.entrywise(name, *args)
        raise GiveUp

    def _loop(self, atom: Atom) -> Node:
        index = self.ctx.index(atom.bound[0].arg)
        variable = self.local(index)
        body, *condition = (
            self.scalar(rebuild.substitute(self.ctx, arg, {atom.bound[0]: index.poly})) for arg in atom.args
        )
        del self.locals[index]
        return build.fold(atom.name if condition else atom.kind, variable, self._span(index), body, *condition)

    def _entry(self, atom: Atom, axes: Axes) -> Node:
        matrix, slots = atom.matrix, atom.args[1:]
        if _touches([(matrix, 1)], axes):
            raise NeedsIndices
        picks = []
        for slot, size in zip(slots, matrix.args):
            if not signs.within(self.ctx, slot, size):
                raise GiveUp
            axis = next((axis for axis in axes if axis in slot.indices), None)
            if axis is None:
                picks.append(self.scalar(slot) if size != ONE else build.ONE)
            elif (start := slot - axis.poly).indices or slots[0] == slots[1]:
                raise NeedsIndices
            else:
                whole = not start and axis.arg == size
                picks.append(build.ALL if whole else build.span(self.scalar(start + 1), self.scalar(start + axis.arg)))
        node = self._matrix_atom(matrix)
        if any(pick is not build.ALL and size != ONE for pick, size in zip(picks, matrix.args)):
            node = build.index(node, *picks)
        return _transposed(node) if axes[0] in slots[1].indices or axes[1] in slots[0].indices else node

    def _matrix_atom(self, atom: Atom) -> Node:
        if atom.kind == "letter":
            return self.variable(atom)
        if atom.kind in ("table", "grid"):
            return self.matrix(matrices.view(self.ctx, atom))
        if atom.kind == "derived" and atom.name not in ("matpow", "spectral_norm", *self.ctx.integrals):
            raise GiveUp
        operands = [self._matrix_atom(arg.atoms[0]) for arg in atom.args[2:]]
        if integral := self.ctx.integrals.get(atom.name):
            return substitute(integral, dict(zip(integral.free, operands)))
        if atom.kind == "applied":
            name = atom.name.removeprefix(NEGATED)
            positions = len(operands) - len(self.ctx.signatures[split_name(name)[0]].parameters)
            node = Node("apply", tuple(operands), name, positions, self._shape(atom))
            return node if name == atom.name else build.neg(node)
        return build.make(atom.name or atom.kind, *operands)

    def _shape(self, atom: Atom) -> Shape:
        return Shape(*[build.to_size(self.scalar(size)) for size in atom.args[:2]])

    def variable(self, atom: Atom) -> Node:
        if atom in self.ctx.variables:
            return self.ctx.variables[atom]
        if atom not in self.fresh_variables:
            is_matrix = atom.args and ONE not in atom.args[:2]
            name = fresh_name(atom.name[0].upper() if is_matrix else atom.name[0], self.taken)
            self.taken.add(name)
            self.fresh_variables[atom] = build.local(name, self._shape(atom)) if atom.args else build.local(name)
        return self.fresh_variables[atom]


def _touches(factors: Iterable[tuple[Atom, Number]], axes: Axes) -> bool:
    return any(index in axes for atom, _ in factors for index in atom.indices)


def _hides(atom: Atom, index: Atom) -> bool:
    """Whether the index is inside a matrix or a loop, where only an explicit sum can reach it."""
    return any(index in inner.indices and inner.kind in ("table", "grid", "prod", "max") for inner in atom.support)


def _transposed(node: Node) -> Node:
    if node.op in ("inv", "pinv") and node.args[0].op == "transpose":
        return build.make(node.op, *node.args[0].args)
    return node if node.is_scalar and node.op != "transpose" else build.flipped(node)


def _chain(factors: list[Node]) -> Node:
    """The product of the factors, associated to the left."""
    while any(node.op == "matmul" for node in factors):
        factors = [part for node in factors for part in (node.args if node.op == "matmul" else [node])]
    return reduce(build.times, factors)


def _signed(coefficient: Number, node: Node) -> Node:
    return node if coefficient > 0 else build.neg(node)


def _fraction(size: Number, powers: list[tuple[Node, Number]]) -> Node:
    def raised(node: Node, exponent: Number) -> Node:
        if node.op == "pow" and node.args[0].op == "norm" and node.args[1] is build.TWO:
            node, exponent = node.args[0], 2 * exponent
        if exponent == HALF:
            return build.entrywise("sqrt", node)
        return node if exponent == 1 else build.power(node, build.number(exponent))

    top = [build.number(size.numerator)] * (size.numerator != 1) + [raised(n, k) for n, k in powers if k > 0]
    bottom = [build.number(size.denominator)] * (size.denominator != 1) + [raised(n, -k) for n, k in powers if k < 0]
    above = reduce(build.mul, top) if top else build.ONE
    return build.div(above, reduce(build.mul, bottom)) if bottom else above
