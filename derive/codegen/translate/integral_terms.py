"""The rule for integrals, infinite sums and limits: a closed form that holds for any arguments, or else quadrature."""

from __future__ import annotations

from derive.calculus.parts import only_if
from derive.codegen.arrays.arithmetic import real
from derive.codegen.arrays.array_terms import Tensor, code, variable
from derive.codegen.translate.loop_terms import function
from derive.codegen.translate.tensors import CodeScope, Matrix
from derive.core import build
from derive.core.errors import SheetError
from derive.core.tree import Node
from derive.core.unparse import brief


def limiting(scope: CodeScope, node: Node) -> Matrix:
    derived, (x, body, *ends) = scope.context.derived, node.args
    names = derived.depends_on(node)
    changed = [name for name in names if name in scope.context.supplied or scope.lookup(derived.sheet.node(name))]
    can_sample = node.op != "limit" and x.is_scalar and body.is_scalar
    if not any((meaning := derived.meaning(name)) and meaning.free for name in changed):
        integrals = derived.integrals.without_givens
        closed = integrals.closed(integrals.opened(node))
        is_whole = all(is_needed and test.relation != "!=" for test, is_needed in closed.conditions.items())
        if closed.is_finished and (is_whole or not can_sample):
            tests = [*closed.conditions, *integrals.background(node, changed)]
            return scope.value(
                only_if(build.make("logic", *tests, kind="and"), closed.formula) if tests else closed.formula
            )
    if not can_sample:
        raise SheetError(f"{brief(node)} has no closed form, and no code is generated for it without one", node=node)
    point = variable(x.name, scope.level + 1, ())
    inner = scope.nested({x.key: Matrix(Tensor(point))})
    f = function(inner, [point], Matrix(inner.scalar(body)).array())
    scope.context.labels[f] = "integrand" if node.op == "integral" else "term"
    limits = [Matrix(real(scope.scalar(end))).array() for end in ends[: 1 + (node.op == "integral")]]
    return Matrix(
        Tensor(code("definite_integral({0}, {1}, {2})" if limits[1:] else "infinite_sum({0}, {1})", f, *limits))
    )
