"""The functions whose derivatives a claim takes. A formula may have a value where they have none, as 1/x has."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.properties import conditions, existence
from derive.core import build
from derive.core.substitute import substitute, transform, unfold
from derive.core.tree import Node
from derive.prove.setting import Setting

# A function, and the loops around it.
FunctionInLoops = tuple[Node, tuple[Node, ...]]


def differentiated(setting: Setting) -> tuple[list[FunctionInLoops], list[Node]]:
    """The differentiated functions, and the sides that differentiate inside a search or an iteration."""
    derived, functions, opaque_sides = setting.derived, [], []

    def meaning(name: str) -> Node | None:
        tree = None if name in setting.symbolic else derived.guarded_meaning(name)
        return tree and transform(tree, _guard_as_marks)

    for side in setting.stated:
        tree = substitute(unfold(transform(derived.guarded(side), _guard_as_marks), meaning), setting.same_sizes)
        marks = [part for part in tree.walk() if _is_mark(part)]
        found = conditions.requirements([tree], _at_marks) if marks else []
        binders = [part for part in tree.walk() if part.op != "fold" and None in part.scopes()]
        is_inside_binder = any(_is_mark(part) for binder in binders for part in binder.walk())
        if is_inside_binder or any(mark.op == "needs_regular" for mark in marks):
            opaque_sides.append(side)
        else:
            functions += [(_without_marks(need.test.args[0]), tuple(map(_without_marks, need.loops))) for need in found]
    return functions, opaque_sides


def _guard_as_marks(node: Node) -> Node:
    """Rewrites a guard as `needs` marks on its formula, since unfolding drops a call's unused arguments."""
    if not node.is_guard:
        return node
    formula = node.args[0]
    for _, needed in node.bindings:
        formula = build.make("needs_regular" if node.guards_search else "needs", formula, needed)
    return formula


def _is_mark(node: Node) -> bool:
    return node.op in ("needs", "needs_regular")


def _at_marks(node: Node) -> Iterator[Node]:
    if _is_mark(node):
        yield existence.has_value(node.args[1])


def _without_marks(node: Node) -> Node:
    return transform(node, lambda part: part.args[0] if _is_mark(part) else part)
