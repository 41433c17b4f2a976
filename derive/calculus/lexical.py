"""Turns dynamic binding into lexical binding, which is the only kind that the rules of differentiation know."""

from __future__ import annotations

from collections.abc import Iterator

from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies, Meaning, parts_reached, rebound_names
from derive.core.names import GREEK
from derive.core.operations import DERIVATIVES, LIMITING
from derive.core.sheet import Sheet
from derive.core.substitute import fresh_name, substitute, unfold
from derive.core.tree import Node


def is_softmax(node: Node) -> bool:
    """The built-in softmax stays a call, as its derivative is best written with its own value."""
    return node.op == "call" and node.name == "softmax" and node.is_built_in


def base_variable(variable: Node) -> Node:
    """The name or local that a derivative's variable is, or is a part of."""
    while not variable.is_variable and variable.args:
        variable = variable.args[0]
    return variable


def changing_names(sheet: Sheet) -> frozenset[str]:
    """The names that the sheet rebinds anywhere, or by which it differentiates a derivative."""
    formulas = {name: definition.formula for name, definition in sheet.definitions.items()}
    typed = Dependencies(formulas.get)

    def reads_a_derivative(node: Node) -> bool:
        roots = [node, *map(formulas.get, typed.of(node))]
        return any(root.contains(*DERIVATIVES) for root in roots if root)

    claims = [claim for claim in sheet.claims if claim.kind in ("convex", "minimizes")]
    names = {part.name for claim in claims for part in claim.parts[-1].free}
    for root in expressions(sheet):
        for node in root.walk():
            names.update(rebound_names(node))
            if node.op == "hessian" or (node.op in DERIVATIVES and reads_a_derivative(node.args[0])):
                names.add(base_variable(node.args[1]).name)
    return frozenset(names)


def has_one_variable(sheet: Sheet) -> bool:
    """Whether all that is differentiated or optimised is a function of one number, and perhaps of parameters."""
    parts = [part for root in expressions(sheet) for part in root.walk()]
    pairs = [part.args for part in parts if part.op in DERIVATIVES]
    pairs += [part.args[1::-1] for part in parts if part.op in ("argmin", "argmax")]
    formulas = {name: item.formula for name, item in sheet.definitions.items() if item.formula and item.formula.free}
    variables = {variable for _, variable in pairs if variable.name not in formulas}
    if len(variables) != 1 or not all(variable.is_variable and variable.is_scalar for _, variable in pairs):
        return False
    reads, own = Dependencies(formulas.get), variables.pop().name
    others = {name for body, _ in pairs for name in reads.of(body)} - {own, *formulas}
    # By custom, the a and μ beside an x are constants; the b beside a w is not.
    return all(own in ("x", "t") and (name in GREEK or name in tuple("abcknp")) for name in others)


def expressions(sheet: Sheet) -> Iterator[Node]:
    yield from (definition.formula for definition in sheet.definitions.values() if definition.formula)
    yield from (find.node for find in sheet.finds)
    yield from (condition.node for condition in (*sheet.assumptions, *sheet.requirements))
    yield from (side for check in sheet.checks for side in (check.subject, check.stated))
    yield from (part for claim in sheet.claims for part in claim.parts)
    yield from (part for plot in sheet.plots for layer in plot.layers for part in layer.parts)


class Opener:
    """Inlines calls and ats, and makes the variables of iterate, argmin and solve locals.

    It unfolds only the names that depend on something rebound; the others keep their place in the formula.
    """

    def __init__(self, formula: Meaning, dependencies: Dependencies) -> None:
        self._formula = formula
        self._dependencies = dependencies
        # The call that each body was put in for.
        self.calls: dict[Node, Node] = {}
        # The names that were put in for each node that rebinds something.
        self._unfolded: dict[Node, set[str]] = {}

    def unfolded_in(self, node: Node) -> set[str]:
        self.visit(node)
        return {name for part in node.walk() for name in self._unfolded.get(part, ())}

    @cached_method
    def visit(self, node: Node) -> Node:
        if not node.args:
            return node
        if node.op == "at" or rebound_names(node):
            return self._with_locals(unfold(node, self._affected_formulas(node)))
        typed, node = node, build.rebuild(node, [self.visit(arg) for arg in node.args])
        if node.op != "call" or is_softmax(node):
            return node
        body = substitute(node.args[0], dict(node.bindings))
        self.calls.setdefault(body, typed)
        return body

    def _affected_formulas(self, node: Node) -> Meaning:
        rebound = {name for part in parts_reached(node, self._formula) for name in rebound_names(part)}

        def meaning(name: str) -> Node | None:
            formula = self._formula(name)
            if formula is None or rebound.isdisjoint(self._dependencies.of(formula)):
                return None
            self._unfolded.setdefault(node, set()).add(name)
            return formula

        return meaning

    @cached_method
    def _with_locals(self, node: Node) -> Node:
        """No definition in the unfolded tree sees a bound name any more, so each can become a local."""
        if not self._dependencies.rebinds(node):
            return node
        taken = {part.name for part in node.walk() if part.is_variable}
        if node.op in LIMITING:
            # No page shows this variable beside the name, so it may keep its letter.
            taken = {part.name for part in node.free}
        renamed = {}
        for arg, bound in zip(node.args, node.scopes()):
            if bound is None and arg.op == "name":
                renamed[arg] = build.local(fresh_name(arg.name, taken), arg.shape)
                taken.add(renamed[arg].name)
        args = [
            renamed.get(arg, arg)
            if bound is None
            else substitute(self._with_locals(arg), {old: renamed[old] for old in bound if old in renamed})
            for arg, bound in zip(node.args, node.scopes())
        ]
        return build.rebuild(node, args)
