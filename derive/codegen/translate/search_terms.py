"""The rules for argmin, argmax, solve, solutions and separator."""

from __future__ import annotations

from collections.abc import Callable

from derive.codegen.arrays.arithmetic import neg, real
from derive.codegen.arrays.array_operations import OTHER
from derive.codegen.arrays.array_terms import ONE, Axis, Tensor, Term, arranged, code, placeholders, variable, walk
from derive.codegen.arrays.dependence import Affine, Dependence, is_smooth
from derive.codegen.translate.loop_terms import function
from derive.codegen.translate.presumed_convexity import looks_convex
from derive.codegen.translate.tensors import CodeScope, Matrix, merged, new_axis, size_of, unit_axis
from derive.core import build
from derive.core.declared import split_name
from derive.core.errors import SheetError, Unsettled
from derive.core.functions import FUNCTIONS, POSITIVE
from derive.core.operations import APPLICATIONS
from derive.core.tree import Node

_NONE = code("None", kind=OTHER)


class Unknown:
    """The variable of a search. The routines that search see its entries as one vector."""

    def __init__(self, scope: CodeScope, node: Node) -> None:
        self.scope, self.node = scope, node.args[0]
        self._stays_positive = node.domain == "positive" and node.op in ("argmin", "argmax")
        self._variables: set[Term] = set()
        self.shape = Matrix(ONE, *[self._axis(side) for side in range(2)])
        self.entries = self.shape.flat().row
        self.count = size_of(self.entries).term

    def _axis(self, side: int) -> Axis | None:
        size = self.node.shape[side]
        if size.unknown or any(atom.reads_locals for atom, _ in size.terms):
            axis = self.scope.value(self.node)[1 + side]
            return new_axis(axis.size) if isinstance(axis, Axis) else None
        return new_axis(self.scope.size(build.size_node(size)))

    def refuse_poles(self, search: Term) -> None:
        """No grid sees between infinitely many poles, so the unknown must keep clear of them."""
        for part in walk(search):
            name = part.detail.removeprefix("log_") if part.op == "map" else ""
            meets_poles = name in FUNCTIONS and FUNCTIONS[name].last_pole is not None and self._variables & part.free
            if meets_poles and not (self._stays_positive and self._is_positive(part.args[0])):
                raise Unsettled(f"a search can't go through {name}, which has infinitely many breaks")

    def _is_positive(self, term: Term) -> bool:
        if term.op == "constant" or term in self._variables:
            return term in self._variables or term.detail > 0
        keeps_sign = term.op == "contract" or term.is_code("{0}[0]") or term.is_map("add", "mul", "div")
        return keeps_sign and all(map(self._is_positive, term.args))

    def shaped(self, entries: Term) -> Matrix:
        self.refuse_poles(entries)
        sizes = [axis.size for axis in self.shape.axes]
        if len(sizes) == 1:
            return self.shape.holding(entries)
        return self.shape.holding(code("{0}.reshape({1}, {2})" if sizes else "{0}[0]", entries, *sizes, dims=sizes))

    def enter(self) -> tuple[CodeScope, Term]:
        entries = variable(self.node.name, self.scope.level + 1, (self.count,))
        self._variables.add(entries)
        return self.scope.nested({self.node.key: self.shaped(entries)}), entries

    def derivative(self, op: str, of: Node, flip: bool = False) -> Term:
        """A derivative as a function of the entries; None, for differences, where the sheet cannot give it."""
        inner, entries = self.enter()
        try:
            derived = self.scope.context.derived
            # A caller need not pass the derivatives of a declared function just to search it.
            formula = derived.lower(build.make(op, of, self.node))
            if any(part.op in APPLICATIONS and split_name(part.name)[1] for part in derived.parts(formula)):
                return _NONE
            matrix = inner.value(formula)
        except SheetError:
            return _NONE
        matrix = matrix._replace(tensor=neg(matrix.tensor)) if flip else matrix
        return function(inner, [entries], as_vector(matrix) if op == "grad" else matrix.grid())

    def system(self, residual: Affine, axes: tuple[Axis, ...], entries: Axis) -> tuple[Term, Term]:
        """A and b such that the residual's entries along the axes are A·x - b."""
        matrix, rows = _flattened(real(residual.matrix), axes)
        target, places = _flattened(real(neg(residual.offset)), axes)
        return arranged(matrix, [rows, entries]), arranged(target, [places])


def _flattened(tensor: Tensor, axes: tuple[Axis, ...]) -> tuple[Tensor, Axis]:
    first, *rest = axes or [unit_axis()]
    for axis in rest:
        tensor, first = merged(tensor, first, axis)
    return tensor, first


def as_vector(matrix: Matrix) -> Term:
    entries = matrix.single().flat()
    return arranged(real(entries.tensor), entries.axes or [unit_axis()])


def extremum(scope: CodeScope, node: Node) -> Matrix:
    unknown, objective, flip = Unknown(scope, node), node.args[1], node.op == "argmax"
    inner, entries = unknown.enter()
    value = real(Matrix(inner.scalar(objective)).single().tensor)
    value = neg(value) if flip else value
    axis = Axis(unknown.count)
    squares = None if node.domain else Dependence(entries, axis).squares(value)
    if squares and not any(entries in check.free for check in inner.checks):
        scope.checks.update(inner.checks)
        parts = []
        for square in squares:
            weights, rows = _flattened(real(square.weight), square.axes if square.weight.axes else ())
            scale = arranged(weights, [rows]) if square.weight.axes else weights.term
            system = unknown.system(square.residual, square.axes, axis)
            parts.append(code("({0}, {1}, {2})", *system, scale, kind=OTHER))
        return unknown.shaped(code(f"fit_squares({placeholders(len(parts))})", *parts, dims=[unknown.count]))
    smooth = is_smooth(value.term, entries)

    f, gradient = function(inner, [entries], value.term), unknown.derivative("grad", objective, flip)
    hessian = unknown.derivative("hessian", objective, flip) if smooth else _NONE
    labels = {f: "objective", gradient: "objective_gradient", hessian: "objective_hessian"}
    scope.context.labels.update((term, label) for term, label in labels.items() if term is not _NONE)
    is_quadratic = hessian is not _NONE and hessian.args[-1].free.isdisjoint(hessian.detail)
    convex = is_quadratic or looks_convex(scope, node)
    options = f"convex={convex}, smooth={smooth}" + f", domain={node.domain!r}" * bool(node.domain)
    arguments = [f, gradient, hessian, unknown.count]
    if Tensor(unknown.count).value == 1:
        inner, entries = unknown.enter()
        sums = _inner_parts([inner.scalar(objective).term], entries)[1]
        arguments, options = [*arguments, function(inner, [entries], sums)], options + ", sums={4}"
    template = "minimise({0}, {1}, {2}, {3}, " + options + ")"
    return unknown.shaped(code(template, *arguments, dims=[unknown.count]))


def _inner_parts(roots: list[Term], entries: Term) -> list[Term]:
    """The list of the divisors and the list of the inner sums of a search in one unknown. See `scalar_roots`."""
    maps = [part for part in walk(*roots) if part.op == "map"] if Tensor(entries.size(0)).value == 1 else []
    logarithms = [name for name, record in FUNCTIONS.items() if record.domain == POSITIVE]
    divisors = [part.args[-1] for part in maps if part.is_map("div", *logarithms)]
    divisors += [part.args[0] for part in maps if part.is_map("pow") and part.args[1].detail < 0]

    def listed(terms: list[Term]) -> Term:
        parts = [t for t in dict.fromkeys(terms) if entries in t.free and t.level == entries.level and t.ndim < 2]
        return code(f"[{placeholders(len(parts))}]", *parts, kind=OTHER)

    return [listed(divisors), listed([part for part in maps if part.is_map("add", "sub")])]


def equation(scope: CodeScope, node: Node, kept: Callable[[Term], Term] | None = None) -> Matrix:
    """`kept` chooses among the roots."""
    unknown, gap, domain = Unknown(scope, node), build.sub(*node.args[1:]), code(repr(node.domain), kind=OTHER)
    inner, entries = unknown.enter()
    residual, axis = inner.value(gap).single(), Axis(unknown.count)
    affine = Dependence(entries, axis).affine(residual.tensor)
    if affine and not any(entries in check.free for check in inner.checks):
        scope.checks.update(inner.checks)
        found = code("linear_roots({0}, {1}, {2})", *unknown.system(affine, residual.axes, axis), domain)
    else:
        sides = [inner.value(side) for side in node.args[1:]]
        sides = [side if side.axes else residual._replace(tensor=side.tensor) for side in sides]
        parts = [as_vector(side) for side in sides]
        maps = {part.detail for part in walk(*parts) if part.op == "map" and entries in part.free}
        if "tan" in maps and node.op == "solutions":
            raise SheetError("solutions can't go through tan, which has infinitely many poles", node=node)
        options = ", wants_all=True" * (node.op == "solutions") + ", steps=True" * ("step" in maps)
        parts += _inner_parts(parts, entries)
        both = function(inner, [entries], code(f"({placeholders(len(parts))})", *parts, kind=OTHER))
        scope.context.labels[both] = "sides"
        jacobian = unknown.derivative("jacobian", gap) if gap.shape.is_column else _NONE
        found = code("find_roots({0}, {1}, {2}, {3}" + options + ")", both, jacobian, unknown.count, domain)
    found = code(found.detail, *found.args, dims=[None, unknown.count])
    found = kept(found) if kept else found
    if node.op == "solve":
        return unknown.shaped(code("only_root({0})", found, dims=[unknown.count]))
    unknown.refuse_poles(found)
    return Matrix.of(found)


def separator(scope: CodeScope, node: Node) -> Matrix:
    points, labels = map(scope.value, node.args)
    scope.same_size(points.row, labels.flat().row)
    return Matrix.of(code("separating_weights({0}, {1})", points.grid(), as_vector(labels), dims=[None]))
