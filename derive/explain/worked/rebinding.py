"""`at`: the steps that the new values change are taken again, under new names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.core import build
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node
from derive.explain.worked.calculation import Task
from derive.explain.worked.captions import caption_for
from derive.explain.worked.numerals import literal
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Binding, Scope, fixed_shape

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

# A point with more entries gets a name.
_LONGEST_POINT = 3


def by_recomputing(planner: Planner, task: Task, result: Quantity) -> None:
    body = task.node.args[0]
    if task.scope is planner.root:
        _work_named_parts(planner, task.node)
    inner, changes = _body_scope(planner, task)
    formula = None
    if body.op == "name" and not inner.binding(body) and inner.changes(body):
        # The sheet's own name for the new value is better than one made up here.
        if task.label.name in planner.sheet.definitions and task.label.op == "name":
            inner.labels.given.setdefault(inner.identity(body), task.label)
        is_known = inner.identity(body) in inner.labels.given and planner.knows(body, inner)
        formula = None if is_known else planner.formula(body.name)
    first = (formula and planner.formula_behind(formula, inner)) or formula or body
    if renamed := _first_renamed(planner, first, inner):
        new, old = inner.shown(renamed), planner.root.shown(renamed)
        # R(h₀) explains itself, unless h has a value of its own.
        if "^@" not in new.name or any(planner.derived.meaning(name.name) for name, _ in task.node.bindings[:1]):
            planner.note(Step(("With ", *changes, ", write ", new, " for ", old, ":")), minor=False)
    planner.prepare(first, inner)
    rest = task.then(formula or body, inner)
    # Whole matrices make a poor subscript, and the lines above have given them.
    if task.label.op == "name" and any(value.op == "matrix" for _, value in task.node.bindings):
        rest = rest._replace(forms=task.forms)
    planner.plan_from(rest, result)


def _work_named_parts(planner: Planner, node: Node) -> None:
    """Works first any other answer that is a part of this `at`, so that it is not given a second name."""
    parts = set(planner.derived.depends_on(node.args[0])) - {node.args[0].name}
    for name in planner.asked:
        other = planner.formula(name.name) if name.op == "name" else None
        if other and other.op == "at" and other.args[0].op == "name" and other.args[0].name in parts:
            is_needed_first = name.name in planner.derived.depends_on(node)
            if set(other.bindings) <= set(node.bindings) and not is_needed_first:
                planner.prepare(name, planner.root)


def _body_scope(planner: Planner, task: Task) -> tuple[Scope, Phrase]:
    """The scope of the body of an `at`, and its changes in words."""
    node, scope = task.node, task.scope
    typed, sizes = node.bindings[: node.typed_count], node.bindings[node.typed_count :]
    tag = scope.labels.tag({variable: scope.shown(value) for variable, value in typed})
    bindings = [_bind(planner, task, variable, value, tag) for variable, value in typed]
    words: Phrase = listed(
        [(binding.shown, " in place of ", planner.root.shown(binding.variable)) for binding in bindings]
    )
    for variable, value in sizes:
        size = build.number(scope.integers(value)[0])
        if scope.value(variable).fractions() != [size.value]:
            bindings.append(scope.alias(variable, size))
    return scope.within(*bindings, tag=tag), words


def _bind(planner: Planner, task: Task, variable: Node, value: Node, tag: str) -> Binding:
    """The binding for one pair of an `at`. A value that takes arithmetic gets a step and a label first."""
    scope = task.scope
    is_part = value.op == "index" and value.args[0].is_variable
    is_point = value.op == "matrix" and value.shape.is_column and len(value.args) <= _LONGEST_POINT
    is_point = is_point and all(map(literal, value.args)) and planner.derived.meaning(variable.name) is None
    if value.is_variable or is_part or ((literal(value) or is_point) and scope.shown(value) not in scope.labels.marks):
        planner.prepare(value, scope)
        return scope.alias(variable, value)
    identity = (variable.name, scope.shown(value))
    labels = scope.labels
    if identity not in labels.given:
        labels.given[identity] = label = labels.fresh(variable.name, tag, fixed_shape(*scope.size(value)))
        caption = () if task.minor else caption_for(label, value)
        planner.work(Task(label, value, scope, caption, task.minor), prepare=True)
    quantity = planner.quantity(labels.given[identity], planner.root)
    return Binding(variable, quantity.label, quantity.value, quantity)


def _first_renamed(planner: Planner, node: Node, scope: Scope) -> Node | None:
    """The first name that gets a new value when the node is worked out in this scope."""
    found, formula = None, planner.derived.lower(node)
    while names := [
        name
        for name in planner.read_by(formula, scope)
        if not scope.binding(name) and scope.changes(name) and not planner.knows(name, scope)
    ]:
        found = names[0]
        formula = planner.derived.meaning(found.name) or build.ZERO
    return found
