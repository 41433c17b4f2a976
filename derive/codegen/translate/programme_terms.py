"""The rule for a search with several unknowns or with constraints."""

from __future__ import annotations

from derive.algebra.properties.degree import is_affine
from derive.algebra.simplify.terms import filled
from derive.calculus import programmes
from derive.calculus.programmes import Lagrangian, Stack, column, gap
from derive.codegen.arrays.array_terms import Term, code, placeholders
from derive.codegen.translate import search_terms
from derive.codegen.translate.loop_terms import function
from derive.codegen.translate.presumed_convexity import looks_convex, meaning_in
from derive.codegen.translate.search_terms import Unknown, as_vector
from derive.codegen.translate.tensors import CodeScope, Matrix
from derive.core import build
from derive.core.errors import SheetError
from derive.core.programme import Programme
from derive.core.tree import Node
from derive.core.unparse import brief


def joint(scope: CodeScope, node: Node) -> Matrix:
    programme = programmes.opened(Programme.of(node), meaning_in(scope))
    is_solving, domain = node.goal in ("solve", "solutions"), programmes.shared_domain(programme)
    if domain is None or (programme.stated and not is_solving):
        for test in (part for part in programme.implied if not programmes.is_constraint(part)):
            raise SheetError(f"there is no generated code for a search that keeps to {brief(test)}", node=node)
    if is_solving:
        return _roots(scope, node, programme, domain)
    lifted = programmes.presumably_lifted(programme)
    if domain is None or programme.stated or (lifted.unknowns != programme.unknowns and not domain):
        return _constrained(scope, node, programme, lifted)
    stack = Stack(programme.unknowns, programme.result(0))
    search = build.make(node.goal, stack.vector, stack.put(programme.objective), domain=domain)
    return _part(scope, stack, scope.value(search), stack.part(stack.vector, node.position))


def _part(scope: CodeScope, stack: Stack, whole: Matrix, part: Node) -> Matrix:
    return scope.within({stack.vector.key: whole}).value(part)


def _marks(scope: CodeScope, parts: list[Node], marks: list[int]) -> Term:
    """A vector with each part's mark for each of its entries."""
    entries = [build.mul(build.number(mark), filled("ones", part)) for part, mark in zip(parts, marks)]
    return as_vector(scope.value(column(entries)))


def _kinds(scope: CodeScope, constraints: list[Node]) -> Term:
    return _marks(scope, constraints, [{"=": 0, "<": 2, ">": 2}.get(part.relation, 1) for part in constraints])


def _roots(scope: CodeScope, node: Node, programme: Programme, domain: str | None) -> Matrix:
    stack = Stack(programme.unknowns, programme.result(0))
    sides = stack.put(column(programmes.equations(programme))), build.ZERO
    search = build.make(node.goal, stack.vector, *sides, domain=domain or "")
    limits = [part for part in programme.implied if domain is None and part.relation != "="]

    def feasible(roots: Term) -> Term:
        inner, entries = Unknown(scope, search).enter()
        gaps = function(inner, [entries], as_vector(inner.value(stack.put(column(list(map(gap, limits)))))))
        return code("feasible_roots({0}, {1}, {2})", roots, gaps, _kinds(scope, limits), dims=roots.dims)

    found = search_terms.equation(scope, search, feasible if limits else None)
    return found if node.goal == "solutions" else _part(scope, stack, found, stack.part(stack.vector, node.position))


def _constrained(scope: CodeScope, node: Node, typed: Programme, programme: Programme) -> Matrix:
    lagrangian = Lagrangian(programme._replace(stated=(*programme.stated, *programme.implied), implied=()))
    variables, count = [*programme.unknowns, *lagrangian.letters], len(programme.unknowns)
    stack = Stack(variables, programme.result(0))
    body = stack.put(lagrangian.function)
    unknown = Unknown(scope, build.make("argmin", stack.vector, body))
    inner, entries = unknown.enter()
    functions = {
        "lagrangian": function(inner, [entries], Matrix(inner.scalar(body)).array()),
        "lagrangian_gradient": unknown.derivative("grad", body),
        "lagrangian_hessian": unknown.derivative("hessian", body),
    }
    scope.context.labels.update((term, label) for label, term in functions.items() if term.op == "function")
    parts = [(stack.put(gap(part)), part.relation == "=") for part in lagrangian.constraints]
    convex = all(
        is_affine(part, stack.vector)
        or (not is_equation and looks_convex(scope, build.make("argmin", stack.vector, part)))
        for part, is_equation in [(stack.put(programmes.minimised(programme)), False), *parts]
    )
    wanted = range(count, count + len(typed.stated)) if node.goal == "multipliers" else range(len(typed.unknowns))
    marks = _marks(scope, variables, [int(place in wanted) for place in range(len(variables))])
    arguments = [*functions.values(), unknown.count, _kinds(scope, list(lagrangian.constraints)), marks]
    found = code(f"constrained_minimum({placeholders(6)}, convex={convex})", *arguments, dims=[unknown.count])
    chosen = [stack.part(stack.vector, place) for place in wanted]
    return _part(
        scope, stack, unknown.shaped(found), column(chosen) if node.goal == "multipliers" else chosen[node.position]
    )
