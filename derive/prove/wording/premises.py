"""The conditions under which a proved claim speaks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from derive.algebra import conditions
from derive.algebra.conditions import Requirement
from derive.algebra.normal import spectral
from derive.algebra.normal.poly import GiveUp
from derive.language import build
from derive.language.steps import Phrase
from derive.language.tree import DERIVATIVES, Node
from derive.prove.setting import Setting
from derive.prove.wording.names import Names


def conditions_of(setting: Setting) -> tuple[Node | Phrase, ...]:
    """The assumptions, and each condition for having a value that they and the declarations leave open."""
    assumed = [condition.node for condition in setting.sheet.assumptions]
    names = Names(setting)
    return tuple(dict.fromkeys([*assumed, *[_written(need, names) for need in _open_conditions(setting)]]))


def _open_conditions(setting: Setting) -> Iterator[Requirement]:
    # A derivative's formula may have a value where the function has none, as 1/x does beside log x.
    parts = [part for side in setting.stated if all(part.op != "at" for part in side.walk()) for part in side.walk()]
    functions = [part.args[0] for part in parts if part.op in DERIVATIVES]
    closed = [setting.unfolded(node) for node in functions if all(variable.op == "name" for variable in node.free)]
    needs = conditions.requirements([*closed, *setting.trees]) if setting.needs or closed else []
    reader = setting.read_as(setting.reading).new_reader()
    with suppress(GiveUp):
        spectral.decompose(reader, [*setting.trees, *setting.assumptions])
        conditions.establish(reader, [], setting.assumptions)
    for need in needs:
        with suppress(GiveUp):
            if conditions.is_evident(reader, need):
                continue
            # That one matrix is invertible may imply it of another, but too indirectly to go unsaid.
            conditions.take(reader, [] if need.inverted else [need])
        yield need


def _written(need: Requirement, names: Names) -> Node | Phrase:
    loops = [loop for loop in need.loops if loop.args[0] in need.test.free]
    statement: Phrase = (names.node(need.inverted), " is invertible") if need.inverted else (names.node(need.test),)
    for loop in loops:
        index, source, _, condition = loop.args
        statement += (" for each ", index, " in ", names.node(source))
        statement += () if condition is build.ALWAYS else (" with ", names.node(condition))
    return statement[0] if len(statement) == 1 and isinstance(statement[0], Node) else statement
