"""The steps of a proof of anything but a plain equation."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from derive.algebra.normal import signs
from derive.algebra.normal.poly import Atom, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.algebra.properties import conditions
from derive.algebra.properties.justifications import Remark, Said, Subject
from derive.algebra.simplify import simplify
from derive.core import build
from derive.core.steps import Assertion, Link, Step
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.explain.proofs import identity_steps
from derive.explain.proofs.identity_steps import Line
from derive.explain.proofs.inequality_steps import FactWriter
from derive.prove.setting import Setting
from derive.prove.trusted.facts import Fact
from derive.syntax.assertions import asserted, sentence


def claimed(setting: Setting) -> Assertion:
    stated = setting.stated
    if setting.kind == "chain":
        return asserted("it holds", build.as_a_whole(build.compare(setting.relation, *stated)))
    if setting.kind == "kernel":
        return asserted("kernel", stated[2], *stated[:2])
    return asserted("minimiser" if setting.kind == "minimizes" else setting.kind, *stated)


def _inequality(setting: Setting, *facts: tuple[int, Fact]) -> Iterator[Step]:
    for side, fact in facts:
        larger, smaller = setting.stated[::side]
        gap = larger if smaller is build.ZERO else build.sub(larger, smaller)
        if not gap.is_scalar:
            with setting.writing(fact.scope):
                entry = setting.writer.scalar(fact.poly)
            opening = sentence(asserted("entry", gap, entry))
            *steps, last = FactWriter(setting).steps(fact, entry, opening.caption) or [
                sentence(*opening.asserts, " is ", entry, ".")
            ]
            yield from (*steps, last._replace(asserts=opening.asserts))
        elif setting.relation in ("<=", ">=") and _is_nonnegative(setting, tidy := simplify(gap, setting.sheet)):
            links = [Link("=", tidy, ("simplify",))] * (tidy is not gap)
            links.append(Link(">=", build.ZERO, ("no part of it is negative",)))
            yield Step(("Take the difference of the sides",), gap, tuple(links))
        else:
            caption = "Look at its sign" if gap is larger else "Take the difference of the sides"
            yield from FactWriter(setting).steps(fact, gap, (caption,))


def _apart(setting: Setting, fact: Fact) -> Iterator[Step]:
    length = build.power(build.make("norm", build.sub(*setting.stated)), build.TWO)
    yield from FactWriter(setting).steps(fact, length, ("The difference of the sides is not zero",))


def _is_nonnegative(setting: Setting, node: Node) -> bool:
    return not conditions.form_sign(setting.reader, node) & signs.NEGATIVE


def _symmetric(setting: Setting) -> Iterator[Step]:
    (matrix,) = setting.parts
    inner = matrix.args[2] if matrix.op == "fold" else matrix
    is_table = matrix.op == inner.op == "fold" and {matrix.kind, inner.kind} == {"hcat", "vcat"}
    if is_table and inner.args[1] is matrix.args[1] and inner.args[2].is_scalar:
        i, j, entry = matrix.args[0], inner.args[0], inner.args[2]
        caption = ("Exchanging ", i, " and ", j, " leaves each entry of ", setting.stated[0], " as it is")
        yield Step(caption, substitute(entry, {i: j, j: i}), (Link("=", entry, ("rearrange",)),))
    else:
        lines = identity_steps.opened(setting, setting.stated[0], matrix)
        transposed = [line._replace(node=build.transpose(line.node)) for line in lines]
        yield from identity_steps.chain(setting, transposed, lines, ("It is its own transpose",))


def _asserted(writer: Writer, said: str | Said) -> str | Assertion:
    def shown(part: Subject) -> Node:
        try:
            if isinstance(part, Poly):
                return writer.factored(part)
            if isinstance(part, Atom):
                return writer.local(part) if part.kind == "index" else writer.variable(part)
            return part if isinstance(part, Node) else build.make("vcat", *map(writer.matrix, part))
        except GiveUp:
            return build.words("this part")

    return Assertion(said.kind, tuple(map(shown, said.parts))) if isinstance(said, Said) else said


def _argument(setting: Setting, *reasons: object) -> Iterator[Step]:
    for reason in dict.fromkeys(reasons):
        if isinstance(reason, Remark):
            yield sentence(*[_asserted(setting.writer, part) for part in reason.parts])
        elif isinstance(reason, Fact) and reason.rule != "signs":
            yield from FactWriter(setting).steps(reason)


def _least(setting: Setting, fact: Fact) -> Iterator[Step]:
    point, objective, variable = setting.stated
    gap = build.sub(setting.parts[1] if setting.renaming else objective, build.at(objective, {variable: point}))
    yield from FactWriter(setting).steps(fact, gap, ("Compare its value anywhere with its value at the point",))


def _stationary(setting: Setting, *reasons: object) -> Iterator[Step]:
    yield from _argument(setting, *reasons)
    point, objective, variable = setting.stated
    gradient = build.make("diff" if variable.is_scalar else "grad", objective, variable)
    yield from setting.derived.derivation(gradient)[-1:]
    there = substitute(setting.unfolded(gradient), {setting.unfolded(variable): setting.parts[0]})
    lines = [Line(build.at(gradient, {variable: point})), Line(there, ("substitution",))]
    yield from identity_steps.chain(setting, lines, [Line(build.ZERO)], ("The gradient is zero at the point",))
    yield sentence("A convex function is least where its gradient is zero, so ", claimed(setting), ".")


def _induction(setting: Setting, size: Node, start: int, *facts: Fact) -> Iterator[Step]:
    following = build.add(size, build.ONE)
    if facts:
        write = FactWriter(setting).steps
        yield from write(facts[0], None, ("The difference of the sides where ", size, f" is {start}"))
        yield from write(facts[1], None, ("If it holds for ", size, ", the difference for ", following))
    else:
        left, right = (_tidy(substitute(part, {size: build.number(start)})) for part in setting.parts)
        there = build.compare("=", size, build.number(start))
        yield Step(("It holds where ", size, f" is {start}"), left, (Link("=", right),), supposes=(there,))
        grown = [_tidy(substitute(part, {size: following})) for part in setting.parts]
        caption = ("If it holds for ", size, ", then setting the last term apart gives")
        yield Step(caption, grown[0], (Link("=", grown[1]),))
    yield sentence("By induction ", claimed(setting), " for every ", size, ".")


def _tidy(node: Node) -> Node:
    """The node with the ends of its ranges simplified."""
    return transform(node, lambda part: build.span(*map(simplify, part.args)) if part.op == "span" else part)


def _steps(setting: Setting, count: Node, first: tuple[Node, Node], later: tuple[Node, Node]) -> Iterator[Step]:
    captions = ("The formula is right at the start", "One more step from the formula gives the next")
    for (left, right), caption in zip((first, later), captions):
        yield from identity_steps.chain(setting, [Line(left)], [Line(right)], (caption,))
    yield sentence("By induction ", claimed(setting), " for every ", count, ".")


WRITERS: dict[str, Callable[..., Iterator[Step]]] = {
    "inequality": _inequality,
    "apart": _apart,
    "symmetric": _symmetric,
    "argument": _argument,
    "least": _least,
    "stationary": _stationary,
    "induction": _induction,
    "steps": _steps,
}
