"""Reads the random part of a number or a vector as a sum of coefficients times entries of random variables."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from derive.algebra.simplify.as_written import negative, product
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.build import ALL, ALWAYS, ONE
from derive.core.caching import cached_method
from derive.core.idioms import identity_for
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.probability.inference import Inference
from derive.probability.model.common_formulas import column, with_positions


class NotLinear(Exception):
    """The model or the expression is not linear and Gaussian, as far as can be seen."""


class Term(NamedTuple):
    """coefficient*source[picks], as a column. A coefficient that is a scalar scales each entry."""

    coefficient: Node
    source: Node
    picks: Node = ALL

    @property
    def matrix(self) -> Node:
        """The coefficient, with a column for each entry that is picked."""
        entries = picked(column(self.source), self.picks)
        is_scaling = self.coefficient.is_scalar and not entries.is_scalar
        return product(self.coefficient, identity_for(entries)) if is_scaling else self.coefficient

    @property
    def whole_matrix(self) -> Node:
        """The coefficient, with a column for each entry of the source."""
        if self.picks is ALL:
            return self.matrix
        return product(self.coefficient, build.index(identity_for(column(self.source)), self.picks, ALL))


def picked(matrix: Node, rows: Node, columns: Node = ALL) -> Node:
    if matrix.is_scalar or rows is columns is ALL:
        return matrix
    if matrix.op == "transpose":
        entries = picked(matrix.args[0], columns, rows)
        return entries if entries.is_scalar else build.transpose(entries)
    rows, columns = (
        ONE if pick is ALL and size.fixed == 1 else pick for pick, size in zip((rows, columns), matrix.shape)
    )
    entries = build.index(matrix, rows, columns)
    return filled("zeros", entries) if matrix.op == "zeros" and not entries.shape.unknown else entries


def parts_of(source: Node) -> tuple[Node, ...]:
    """What a source that is a stack is made of; nothing for a variable."""
    return source.args if source.op in ("matrix", "vcat", "hcat") else ()


class AffineReader:
    """`source_of` gives the term for a variable or for entries of one, and None for any other node."""

    def __init__(self, work: Inference, source_of: Callable[[Node], Term | None]) -> None:
        self.work, self.source_of, self.tidy = work, source_of, work.derived.tidy
        self._pins: dict[Node, None] = {}

    def count(self, node: Node) -> int | None:
        """A length or a position. What is worked from then on holds only for that value of it."""
        value = self.work.whole_number(node)
        if value is not None and node.free:
            self._pins[build.compare("=", node, build.number(value))] = None
        return value

    def guards(self) -> tuple[Node, ...]:
        cause = (
            "this chain was written out for the sheet's own lengths; to change those, change the sheet or use `given`"
        )
        return self.work.guard(build.make("logic", *self._pins, kind="and"), cause) if self._pins else ()

    @cached_method
    def terms(self, node: Node) -> tuple[Term, ...]:
        if not self.work.is_random(node):
            return ()
        if node.shape.is_matrix or node.shape.unknown:
            raise NotLinear
        if own := self.source_of(node):
            return (own,)
        like: dict[tuple[Node, Node], Term] = {}
        for term in self._read(node):
            if earlier := like.get(term[1:]):
                pair = (earlier, term)
                alike = earlier.coefficient.is_scalar == term.coefficient.is_scalar
                both = build.add(*[each.coefficient if alike else each.matrix for each in pair])
                term = term._replace(coefficient=self.tidy.visit(both))
            like[term[1:]] = term
        return tuple(like.values())

    def _read(self, node: Node) -> list[Term]:
        is_random = self.work.is_random
        match node.op, node.args:
            case "add", (a, b):
                return [*self._spread(a, node), *self._spread(b, node)]
            case "sub", (a, b):
                return [*self._spread(a, node), *self._spread(build.neg(b), node)]
            case "neg", (a,):
                return [term._replace(coefficient=negative(term.coefficient)) for term in self.terms(a)]
            case "transpose" | "only", (a,):
                return list(self.terms(a))
            case "mul", (a, b) if not (is_random(a) and is_random(b)):
                fixed, rest = (b, a) if is_random(a) else (a, b)
                is_each = not (fixed.is_scalar or rest.is_scalar)
                return self._times(build.make("diag", column(fixed)) if is_each else column(fixed), rest)
            case "div", (a, b) if not is_random(b):
                return list(self.terms(build.mul(build.div(ONE, b), a)))
            case "matmul", (a, b) if not is_random(a) and b.shape.is_column:
                return self._times(a, b)
            case "matmul", (a, b) if not is_random(b) and a.shape.is_row:
                return self._times(build.flipped(b), a)
            case "reduce", (a,) if node.kind == "sum":
                return self._times(ONE if a.is_scalar else build.transpose(filled("ones", column(a))), a)
            case "index", (a, down, across) if not (is_random(down) or is_random(across)):
                return [self._entries(term, down if a.shape.is_column else across) for term in self.terms(a)]
            case "matrix" | "vcat" | "hcat", _:
                return self._stacked(node)
            case "fold", (_, source, _, condition) if condition is ALWAYS and not is_random(source):
                if node.kind in ("sum", "vcat", "hcat") and source.op == "span":
                    return self._folded(node)
        raise NotLinear

    def _times(self, factor: Node, node: Node) -> list[Term]:
        return [term._replace(coefficient=product(factor, term.coefficient)) for term in self.terms(node)]

    def _spread(self, part: Node, whole: Node) -> list[Term]:
        return self._times(filled("ones", column(whole)) if part.is_scalar else ONE, part)

    def _entries(self, term: Term, picks: Node) -> Term:
        if picks is ALL:
            return term
        if not term.coefficient.is_scalar:
            return term._replace(coefficient=picked(term.coefficient, picks))
        if column(term.source).is_scalar or term.picks.is_scalar and term.picks is not ALL:
            raise NotLinear
        return term._replace(picks=picks if term.picks is ALL else picked(column(term.picks), picks))

    def _stacked(self, node: Node) -> list[Term]:
        """[x[2], x[3]] is x at two positions. Any other stack is a source of its own."""
        terms = [term for part in node.args for term in self.terms(part)]
        are_entries = all(part.op == "index" and part.is_scalar and self.work.is_random(part) for part in node.args)
        are_entries &= len(terms) == len(node.args) and all(term.picks is not ALL for term in terms)
        if are_entries and {term[:2] for term in terms} == {(ONE, terms[0].source)}:
            return [Term(ONE, terms[0].source, build.matrix([term.picks for term in terms]))]
        return [Term(ONE, node)]

    def _folded(self, fold: Node) -> list[Term]:
        index, source, body, _ = fold.args
        try:
            if body.is_scalar:
                terms = self.listed(body, index, source)
                total = build.transpose(filled("ones", source)) if fold.kind == "sum" else ONE
                return [term._replace(coefficient=product(total, term.coefficient)) for term in terms]
        except NotLinear:
            pass
        return list(self.terms(self.written_out(fold)))

    def written_out(self, fold: Node) -> Node:
        index, source, body, _ = fold.args
        first, last = map(self.count, source.args)
        if first is None or last is None or last < first:
            raise NotLinear
        items = [with_positions(substitute(body, {index: build.number(k)})) for k in range(first, last + 1)]
        return reduce(build.add, items) if fold.kind == "sum" else build.make(fold.kind, *items)

    def listed(self, body: Node, index: Node, source: Node) -> list[Term]:
        """The terms of the vector [body for index in source]."""
        found = []
        for term in self.terms(body):
            if index in term.source.free or parts_of(term.source):
                raise NotLinear
            if term.picks is ALL or index not in term.picks.free:
                found.append(term._replace(coefficient=self.vector(term.coefficient, index, source)))
                continue
            if not term.picks.is_scalar:
                raise NotLinear
            is_whole = term.picks is index and self.tidy.covers(source, column(term.source).shape.rows)
            picks = ALL if is_whole else source if term.picks is index else self.vector(term.picks, index, source)
            scale = term.coefficient
            if index in scale.free:
                scale = build.make("diag", self.vector(scale, index, source))
            found.append(Term(scale, term.source, picks))
        return found

    def vector(self, row: Node, index: Node, source: Node) -> Node:
        """The rows, one under another, in whole vectors and matrices where that can be done."""
        if index not in row.free:
            return product(filled("ones", source), row)
        return self.tidy.visit(build.fold("vcat", index, source, row))
