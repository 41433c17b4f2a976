"""A standard derivative from first principles: the formula is written in entries, and one partial derivative taken."""

from __future__ import annotations

from derive.algebra.simplify.as_written import product, rebuilt
from derive.calculus.lowering import Lowering
from derive.calculus.working.by_differential import Differentials
from derive.calculus.working.hand_operator import ByScalar, Operator
from derive.calculus.working.rewriting import worked
from derive.calculus.working.rule_lines import chain_of, lines_from
from derive.calculus.working.usual_forms import is_by_selectors
from derive.core import build
from derive.core.build import ONE, TWO
from derive.core.operations import SPREADING
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node


def by_entries(d: Operator, node: Node, formula: Node, result: Node) -> tuple[Step, ...] | None:
    """The steps for a linear form, a norm, Ax, tr(AX), or a function taken entry by entry, with its sum."""
    x, expression = d.variable, node.args[0]
    k, last, i, j = indices(d.lowering, formula)
    is_row = formula.shape.is_row and not formula.is_scalar
    if not formula.is_scalar and not ((formula.shape.is_column or is_row) and x.shape.is_column):
        return None
    own_place = (ONE, i) if is_row else (i, ONE)
    place = (k, ONE if x.shape.is_column else last) if formula.is_scalar else (j, ONE)
    entry = build.index(x, *place)
    written = _Entries(d, (i, j) if formula.is_scalar else (k, last)).of(formula, *own_place)
    if written is None or written.contains("fold") < formula.is_scalar:
        return None
    label = expression if formula.is_scalar else build.index(expression, *own_place)
    partial = ByScalar(d.lowering, written, entry)
    if written.contains("fold"):
        if not (d.is_affine(formula) or (formula.is_scalar and _is_standard(d, formula))):
            return None
        if sum(part.op == "fold" and x in part.free for part in written.walk()) > 1 + (not x.shape.is_column):
            return None
        if x.shape.is_column and not all(partial.only_term(part) for part in _outer_sums(written) if x in part.free):
            return None
        links = [Link("=", partial.open(written), ("in entries",)), *lines_from(partial, partial.left_open(written))]
    else:
        own = ByScalar(d.lowering, written, build.index(x, i))
        delta = build.compare("=", i, j)
        why: Phrase = ("entry ", i, " depends on ", own.variable, " alone")
        links = [Link("=", partial.open(written), ("in entries",))]
        links += [Link("=", build.mul(own.left_open(written), delta), why)]
        links += lines_from(own, links[-1].node)
    line = links[-1].node
    if not x.shape.is_column and line.contains("compare"):
        links.append(Link("=", d.tidy.visit(build.index(result, *place)), ("all the other terms are 0",)))
    elif written.contains("fold") and d.tidy.weight(end := d.tidy.visit(line)) < d.tidy.weight(line):
        links.append(Link("=", end))
    why = ("entry ", k, " is ", partial.open(label)) if formula.is_scalar else ()
    if not (formula.is_scalar and x.shape.is_column):
        row, column = place if formula.is_scalar else (i, j)
        why = (partial.open(label), " goes in row ", row, ", column ", column)
    return chain_of(partial.open(label), links), Step((), node, (Link("=", result, why),))


def typical_entry(lowering: Lowering, node: Node) -> Step | None:
    """∂fᵢ/∂Wₖₗ, for a column's Jacobian by a matrix that has no formula but a stack of selectors."""
    if node.op != "jacobian" or (x := node.args[1]).op != "name" or not (function := node.args[0]).shape.is_column:
        return None
    if function.is_scalar or x.shape.is_column or x.shape.is_row or not is_by_selectors(lowering.lower(node)):
        return None
    k, last, i, j = indices(lowering, node)
    partial = build.make("diff", build.index(function, i), build.index(x, k, last))
    d, result = Differentials(lowering, lowering.lower(function), x), lowering.lower(partial)
    formula = d.behind(d.chain.expression)
    if d.is_affine(formula) and (written := _Entries(d, (j,)).of(formula, i, ONE)):
        first = Link("=", build.with_argument(partial, 0, written), ("in entries",))
        return chain_of(partial, [first, Link("=", result, ("all the other terms are 0",))])
    return worked(lowering, partial, result)[-1]


def indices(lowering: Lowering, formula: Node) -> list[Node]:
    taken = [build.local(name) for name in (*lowering.sheet.symbols, *lowering.sheet.definitions)]
    taken += [part for part in formula.walk() if part.op == "local"]
    for letter in "klij":
        taken.append(fresh_local(letter, *taken))
    return taken[-4:]


def _is_standard(d: Operator, formula: Node) -> bool:
    """Whether at most one function is applied to the sum, and that is no linear form, whose gradient is quoted."""
    functions = []
    while formula.op in SPREADING and (varying := [arg for arg in formula.args if d.varies(arg)]):
        is_square = formula.op == "pow" and formula.args[0].op == "norm" and formula.args[1] is TWO
        if not is_square and (formula.op in ("map", "pow") or (formula.op == "div" and varying != [formula.args[0]])):
            functions += [formula] * (1 + (varying[0].op == "norm"))
        formula = varying[0]
    return not functions or (len(functions) == 1 and not d.is_affine(formula))


def _outer_sums(node: Node) -> list[Node]:
    return [node] if node.op == "fold" else [part for arg in node.args for part in _outer_sums(arg)]


class _Entries:
    """Writes a formula with indices. It gives None where that takes more sums within sums than it has letters."""

    def __init__(self, d: Operator, letters: tuple[Node, ...]) -> None:
        self.d, self.letters = d, letters

    def of(self, node: Node, row: Node, column: Node) -> Node | None:
        row, column = (ONE if size.fixed == 1 else place for place, size in zip((row, column), node.shape))
        if not self.d.varies(node) or node is self.d.variable:
            if node.is_scalar or node.contains("matmul"):
                return node if node.is_scalar else None
            return self.d.tidy.visit(build.index(node, row, column))
        match node.op, node.args:
            case "pow", (base, exponent) if base.op == "norm" and exponent is TWO:
                return self.of(build.total(build.power(base.args[0], TWO)), ONE, ONE)
            case "norm", _:
                squares = self.of(build.power(node, TWO), ONE, ONE)
                return squares and build.entrywise("sqrt", squares)
            case "transpose", (a,):
                return self.of(a, column, row)
            case "matmul", (a, b) if self.letters:
                (i, *_), inner = self.letters, _Entries(self.d, self.letters[1:])
                left, right = inner.of(a, row, i), inner.of(b, i, column)
                term = left and right and (build.power(left, TWO) if left is right else product(left, right))
                return _summed(i, build.cols(a), term)
            case "tr", (a,) if self.letters:
                i = self.letters[0]
                return _summed(i, build.rows(a), _Entries(self.d, self.letters[1:]).of(a, i, i))
            case "reduce", (a,) if node.kind == "sum" and len(self.letters) == 2:
                i, j = self.letters
                term = _Entries(self.d, ()).of(a, i, j)
                return _summed(i, build.rows(a), _summed(j, build.cols(a), term))
            case "fold", _ if node.kind == "sum" and node.is_scalar:
                return node
        if node.op not in SPREADING:
            return None
        args = [self.of(arg, row, column) for arg in node.args]
        return rebuilt(node, [arg for arg in args if arg]) if all(args) else None


def _summed(index: Node, count: Node, term: Node | None) -> Node | None:
    if term is None or count is ONE:
        return term and substitute(term, {index: ONE})
    return build.fold("sum", index, build.span(ONE, count), term)
