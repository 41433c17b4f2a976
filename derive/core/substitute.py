"""Substitution that never captures a variable, and the unfolding of definitions that rests on it."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from itertools import count

from derive.core import build
from derive.core.dependencies import Meaning
from derive.core.operations import SUBSTITUTIONS
from derive.core.tree import Node, Shape, reachable


def fresh_name(wanted: str, taken: Container[str]) -> str:
    """`wanted` if it is free, else another index letter or a numbered form of it."""
    if wanted not in taken:
        return wanted
    letters = "ijklpqrs" if wanted in "ijkl" else ""
    stem = wanted.rstrip("0123456789")
    return next((letter for letter in letters if letter not in taken), None) or next(
        f"{stem}{suffix}" for suffix in count(1) if f"{stem}{suffix}" not in taken
    )


def fresh_local(wanted: str, *nodes: Node, shape: Shape = build.SCALAR) -> Node:
    """A local whose name differs from that of every free variable of the nodes."""
    return build.local(fresh_name(wanted, {variable.name for node in nodes for variable in node.free}), shape)


def substitute(node: Node, values: Mapping[Node, Node]) -> Node:
    """The tree with its free variables replaced, all at once. It does not look into definitions."""
    return _Rewriter(values, None).visit(node) if values else node


def unfold(node: Node, meaning: Meaning, values: Mapping[Node, Node] | None = None) -> Node:
    """The tree with no `call`, no `at`, and each name that has a `meaning` replaced by it, throughout.

    `values` are put in as `at` would. Derivatives must have been taken already, in the meanings too.
    """
    return _Rewriter(values or {}, meaning).visit(node)


def transform(node: Node, rule: Callable[[Node], Node]) -> Node:
    """The tree rebuilt from the leaves up, with `rule` applied to each node. It knows nothing of scopes."""
    done: dict[Node, Node] = {}

    def visit(part: Node) -> Node:
        if part not in done:
            done[part] = rule(build.rebuild(part, [visit(arg) for arg in part.args]))
        return done[part]

    return visit(node)


def replaced(node: Node, old: Node, new: Node) -> Node:
    """The tree with `new` for each `old`. It knows nothing of scopes."""
    return transform(node, lambda part: new if part is old else part)


class _Rewriter:
    def __init__(self, values: Mapping[Node, Node], meaning: Meaning | None) -> None:
        self.values = values
        self.meaning = meaning
        self.done: dict[Node, Node] = dict(values)
        self.inner: dict[tuple[tuple[Node, Node], ...], _Rewriter] = {}

    def visit(self, node: Node) -> Node:
        result = self.done.get(node)
        if result is None:
            result = self._rewrite(node)
            # What was a scalar stays one, though only the values now tell that its size is 1.
            is_lost = node.is_scalar and result.shape.unknown
            result = self.done[node] = build.only(result) if is_lost else result
        return result

    def _within(self, values: Mapping[Node, Node]) -> _Rewriter:
        # `at(e, c = c)` is not a no-op where c has a definition: it holds c while e rebinds what c reads.
        if all(self.visit(variable) is value and not self._definition(variable) for variable, value in values.items()):
            return self
        key = tuple(values.items())
        if key not in self.inner:
            self.inner[key] = _Rewriter({**self.values, **values}, self.meaning)
        return self.inner[key]

    def _definition(self, variable: Node) -> Node | None:
        opens = variable.op == "name" and variable not in self.values
        return self.meaning(variable.name) if self.meaning and opens else None

    def _resized(self, node: Node, args: tuple[Node, ...] = ()) -> Node:
        return Node(node.op, args, *node.detail, build.resize(node.shape, self.visit))

    def _rewrite(self, node: Node) -> Node:
        if node.op == "name" and self.meaning and (definition := self.meaning(node.name)) is not None:
            return self.visit(definition)
        if node.op == "apply" or not node.args:
            return self._resized(node, tuple([self.visit(arg) for arg in node.args]))
        if self.meaning and node.op in SUBSTITUTIONS:
            return self._within({variable: self.visit(value) for variable, value in node.bindings}).visit(node.args[0])
        scopes = node.scopes()
        if None not in scopes:
            return build.rebuild(node, [self.visit(arg) for arg in node.args])
        renamed = self._binders(node, scopes)
        args = [
            renamed[arg] if bound is None else self._within({old: renamed[old] for old in bound}).visit(arg)
            for arg, bound in zip(node.args, scopes)
        ]
        return build.rebuild(node, args)

    def _binders(self, node: Node, scopes: list[tuple[Node, ...] | None]) -> dict[Node, Node]:
        """What each variable that the node binds becomes: itself, unless it would capture something put in."""
        variables = [arg for arg, bound in zip(node.args, scopes) if bound is None]
        reached = self._reached([arg for arg, bound in zip(node.args, scopes) if bound], variables)
        # Names decide, not nodes, so that a printed formula is as unambiguous as its tree.
        taken = {free.name for variable in reached for free in self.values.get(variable, variable).free}
        renamed = {}
        for variable in variables:
            resized = self._resized(variable)
            if variable.name in taken:
                new_name = fresh_name(variable.name, taken | {other.name for other in variables})
                resized = build.local(new_name, resized.shape)
            taken.add(resized.name)
            renamed[variable] = resized
        return renamed

    def _reached(self, bodies: list[Node], bound: list[Node]) -> list[Node]:
        """The variables, other than the bound ones, that the bodies will still read once unfolded."""

        def read_by(variable: Node) -> list[Node]:
            definition = None if variable in bound else self._definition(variable)
            return list(definition.free) if definition else []

        read = reachable((variable for body in bodies for variable in body.free), read_by)
        return [variable for variable in read if variable not in bound and self._definition(variable) is None]


def with_parts(node: Node, parts: Mapping[Node, Node]) -> Node:
    """The tree with each of these parts replaced. It knows nothing of scopes."""
    return transform(node, lambda part: parts.get(part, part))
