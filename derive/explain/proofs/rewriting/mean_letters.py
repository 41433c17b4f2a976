"""The letter x̄, which a proof brings in for the mean of a vector."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from derive.algebra.written import body_of, is_mean, key, visible
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.tree import Node
from derive.explain.proofs.rewriting.entry_laws import indexed
from derive.prove.setting import Setting

_BAR = "_bar"


def is_barred(node: Node) -> bool:
    return node.op == "call" and not node.bindings and node.name.endswith(_BAR)


def called(node: Node) -> Node:
    """The body of a call, with an index in each sum."""
    return indexed(body_of(node))


def with_means(setting: Setting, node: Node) -> Node:
    """The tree with a letter for the mean of each letter, and any other mean as the sum that it prints as."""
    if not node.args or (node.op == "call" and not node.bindings):
        return node
    if node.op == "call" and node.is_built_in and node.name == "dot":
        # It prints as uᵀv already, so there is no definition to put in.
        return with_means(setting, called(node))
    if not is_mean(node):
        first = node.op == "call"
        return build.rebuild(node, [*node.args[:first], *[with_means(setting, arg) for arg in node.args[first:]]])
    sheet, values = setting.sheet, node.args[2]
    names = [name for name in setting.used_names if setting.may_be_opaque.get(name) is node]
    if names:
        return sheet.node(names[0])
    taken = {*sheet.symbols, *sheet.definitions}
    is_free = taken.isdisjoint({values.name + _BAR, values.name + _BAR[1:]})
    if values.op == "name" and "_" not in values.name and is_free:
        return build.make("call", called(node), name=values.name + _BAR)
    return with_means(setting, called(node))


def mean_letter(setting: Setting, values: Node) -> Node:
    mean = build.div(build.total(values), build.rows(values))
    names = map(setting.sheet.node, setting.may_be_opaque)
    named = next((name for name in names if key(indexed(setting.unfolded(name))) == key(indexed(mean))), None)
    call = build.make("call", mean, build.local("v", values.shape), values, name="mean", is_built_in=True)
    return named or with_means(setting, call)


def introductions(steps: Iterable[Step]) -> Iterator[Step]:
    """A line for each such letter that the steps use."""
    letters = dict.fromkeys(part for step in steps for line in step.lines for part in visible(line) if is_barred(part))
    for place, letter in enumerate(letters):
        yield Step(() if place else ("Write",), letter, (Link("=", letter.args[0]),))
