"""The conditions under which a proved claim holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from derive.algebra.normal import inverses, matrices, signs, spectral
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions, existence
from derive.algebra.properties.conditions import Requirement
from derive.algebra.properties.definiteness import Definiteness
from derive.core import build
from derive.core.functions import FUNCTIONS
from derive.core.tree import Node
from derive.prove.differentiated import differentiated
from derive.prove.refolding import Names
from derive.prove.setting import Setting


def conditions_of(setting: Setting) -> tuple[Node, ...]:
    """The assumptions, and the conditions for a value that they leave open. Each is true if no entry of it is zero."""
    assumed = [condition.node for condition in setting.sheet.assumptions]
    needs = list(_open_conditions(setting))
    shown = map(Names(setting).node, map(Requirement.over_loops, needs)) if needs else ()
    return tuple(dict.fromkeys([*assumed, *shown]))


def _open_conditions(setting: Setting) -> Iterator[Requirement]:
    functions, opaque_sides = differentiated(setting)
    yield from (Requirement(existence.has_value(side)) for side in opaque_sides)

    def collect(find: Callable[[Iterable[Node]], list[Requirement]]) -> list[Requirement]:
        inner = [need._replace(loops=(*loops, *need.loops)) for node, loops in functions for need in find([node])]
        return [*inner, *find(setting.trees)]

    needs = collect(conditions.requirements) if setting.needs or functions else []
    others = collect(existence.requirements)
    # That a function has a value says already that its argument is not its last pole.
    implied = {need._replace(test=test) for need in others for test in _off_last_pole(need.test)}
    needs = [need for need in needs if need not in implied]
    yield from (need for found in setting.solved for need in found.conditions())
    if not needs and not others:
        return
    reader = _reader(setting)
    for need in needs:
        if not existence.is_evident(reader, need) and not _is_declared(reader, need) and not _is_part(setting, need):
            # That one matrix is invertible may imply it of another, but too indirectly to go unsaid.
            with suppress(GiveUp):
                conditions.take(reader, [] if need.inverted else [need])
            yield need
    yield from (need for need in dict.fromkeys(others) if not existence.is_evident(reader, need))


def _is_declared(reader: Translator, need: Requirement) -> bool:
    """Whether the declarations make a matrix invertible in a way that its normal form does not show."""
    subject = need.test.args[0]
    if subject.op == "diagonal" and need.test is build.compare("!=", subject, build.ZERO):
        return {"diagonal", "invertible"} <= reader.properties(subject.args[0])
    if (matrix := need.inverted) is None or matrix.reads_locals:
        return False
    if matrix.op != "add" or any(part.is_scalar for part in matrix.args):
        return "invertible" in reader.properties(matrix)
    # A Gram matrix of a kernel, plus a definite matrix.
    rules = Definiteness(reader, lambda p: () if signs.holds(reader.ctx, p, signs.NONNEGATIVE) else None)
    with reader.ctx.budget(0.3):
        pairs = (matrix.args, matrix.args[::-1])
        return any(inverses.is_definite(reader.matrix(a)) and rules.matrix(b) is not None for a, b in pairs)
    return False


def _is_part(setting: Setting, need: Requirement) -> bool:
    """Whether it only asks that a corner of a definite matrix or of its inverse, or a Schur complement, be regular."""
    reader, (subject, bound) = setting.reader, need.test.args
    if need.loops or bound is not build.ZERO or need.test.relation not in ("!=", ">", ">="):
        return False

    def is_definite(node: Node) -> bool:
        if node.op == "index" and node.args[1] is node.args[2] and (node.is_scalar or node.args[1].op == "span"):
            return is_definite(node.args[0])
        if node.op == "sub" and setting.reading.pivot:
            wholes = [matrices.quarters(reader.matrix(m)) for m in reader.stand_ins if reader.semidefinite.get(m)]
            own = reader.matrix(node)
            return any(
                d.rows == own.rows and (d - c @ inverses.inverse(reader.ctx, a) @ b - own).is_zero()
                for blocks in wholes
                for a, b, c, d in (blocks, blocks[::-1])
            )
        return is_definite(node.args[0]) if node.op == "inv" else "positive definite" in reader.properties(node)

    with setting.writing(), suppress(GiveUp):
        return is_definite(subject.args[0] if subject.op == "det" else subject) and (
            subject.op == "det" or subject.is_scalar
        )
    return False


def _off_last_pole(test: Node) -> list[Node]:
    node = test.args[0]
    last = FUNCTIONS[node.function].last_pole if node.op == "map" and test is existence.has_value(node) else None
    return [] if last is None else [build.compare("!=", node.args[0], build.number(last))]


def _reader(setting: Setting) -> Translator:
    reader = setting.read_as(setting.reading).new_reader()
    with suppress(GiveUp):
        spectral.decompose(reader, [*setting.trees, *setting.assumptions], assumed=setting.assumptions)
        conditions.establish(reader, [], setting.assumptions)
    return reader
