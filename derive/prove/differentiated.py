"""The functions whose derivatives a claim takes. A formula may have a value where they have none, as 1/x has."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.properties import conditions, existence
from derive.core import build
from derive.core.substitute import substitute, transform, unfold
from derive.core.tree import Node
from derive.prove.setting import Setting

# A function, and the loops around it.
Placed = tuple[Node, tuple[Node, ...]]


def differentiated(setting: Setting) -> tuple[list[Placed], list[Node]]:
    """The functions, and the sides in which one is inside a search or an iteration, and so can't be named."""
    derived, functions, unread = setting.derived, [], []

    def meaning(name: str) -> Node | None:
        tree = None if name in setting.kept else derived.guarded_meaning(name)
        return tree and transform(tree, _marked)

    for side in setting.stated:
        tree = substitute(unfold(transform(derived.guarded(side), _marked), meaning), setting.same_sizes)
        marks = [part for part in tree.walk() if _is_mark(part)]
        found = conditions.requirements([tree], _at_marks) if marks else []
        binders = [part for part in tree.walk() if part.op != "fold" and None in part.scopes()]
        if any(mark.op == "needs_regular" for mark in marks) or any(
            _is_mark(part) for b in binders for part in b.walk()
        ):
            unread.append(side)
        else:
            functions += [(_plain(need.test.args[0]), tuple(map(_plain, need.loops))) for need in found]
    return functions, unread


def _marked(node: Node) -> Node:
    """A guard as marks on its formula, since unfolding drops a call's unread arguments."""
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


def _plain(node: Node) -> Node:
    return transform(node, lambda part: part.args[0] if _is_mark(part) else part)
