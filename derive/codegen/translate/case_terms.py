"""The rules for a value by cases and for a sorted list."""

from __future__ import annotations

from derive.codegen.arrays.arithmetic import plain, real, truth
from derive.codegen.arrays.array_terms import Tensor, arranged, code
from derive.codegen.translate.tensors import CodeScope, Matrix
from derive.core import build, by_cases
from derive.core.operations import OPS, REBINDERS, SPREADING
from derive.core.substitute import fresh_local, substitute, transform
from derive.core.tree import Node

_ROUNDING = build.decimal("1e-12")


def cases(scope: CodeScope, node: Node) -> Matrix:
    """np.where works out both branches, so each is first given a value everywhere, or else put behind a filter."""
    if by_cases.has_join(node):
        return scope.value(by_cases.with_join_opened(node, _ROUNDING))
    node = transform(node, _inlined)
    condition, *branches = node.args
    if condition.is_scalar and any(_needs_filter(scope, branch, condition) for branch in branches):
        once, place = build.span(build.ONE, build.ONE), fresh_local("k", node)
        tests = condition, by_cases.negation(condition)
        return scope.value(build.add(*[build.fold("sum", place, once, *pair) for pair in zip(branches, tests)]))
    parts = by_cases.made_total(node, overflows=True).args
    lead = scope.value(next((part for part in parts if not part.is_scalar), condition))
    holds, then, otherwise = (scope.fit(scope.value(x), *(None, None) if x.is_scalar else lead[1:]) for x in parts)
    if holds.value is not None:
        return lead._replace(tensor=then if holds.value else otherwise)
    return lead._replace(tensor=plain("where", truth(holds), real(then), real(otherwise)))


def _inlined(node: Node) -> Node:
    is_plain = node.op == "call" and not (node.is_guard or node.is_built_in or node.args[0].contains(*REBINDERS))
    return substitute(node.args[0], dict(node.bindings)) if is_plain else node


def _needs_filter(scope: CodeScope, branch: Node, condition: Node) -> bool:
    """Whether a part of the branch may fail in a way that `made_total` does not prevent."""
    derived, tested = scope.context.derived, set(condition.walk())
    # An index that the condition compares may be kept in range by it.
    compared = {arg for part in tested if part.op != "index" for arg in part.args if arg.op == "local"}

    def may_fail(part: Node, is_shielded: bool) -> bool:
        if part in tested:
            return False
        if part.op == "name":
            meaning = None if scope.lookup(part) or part.name in scope.context.supplied else derived.meaning(part.name)
            return bool(meaning and meaning.free and may_fail(meaning, False))
        if part.op == "index":
            is_safe = all(pick in (build.ALL, build.ONE) or pick.op == "local" for pick in part.args[1:])
            is_safe = is_safe and compared.isdisjoint(part.args[1:])
        else:
            is_safe = OPS[part.op].is_total or (part.op in SPREADING and (is_shielded or not by_cases.is_partial(part)))
        return not is_safe or any(may_fail(arg, is_shielded and None not in part.scopes()) for arg in part.args)

    return may_fail(branch, True)


def ascending(scope: CodeScope, node: Node) -> Matrix:
    vector = scope.value(node.args[0])
    axes = (*vector.outer_axes, *vector.axes)
    entries = arranged(real(vector.tensor), axes)
    if not vector.axes:
        return vector
    axis = -1 if node.shape.is_row or not vector.column else -2
    return vector._replace(tensor=Tensor(code(f"np.sort({{0}}, {axis})", entries, dims=[a.size for a in axes]), axes))
