"""An equation as one chain: each side is opened and simplified until the two meet."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from derive.algebra.normal import matching, reduction, zero
from derive.algebra.normal.poly import ONE, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.language import build
from derive.language.steps import Link, Phrase, Step
from derive.language.substitute import transform
from derive.language.tree import DERIVATIVES, Node
from derive.prove.setting import Setting
from derive.prove.wording.facts import case_text
from derive.prove.wording.names import listed

# A line with more nodes than this helps nobody.
LONGEST_LINE = 120
MOST_REWRITES = 4
STEPS_TO_SHORTEN = 4_000


class Line(NamedTuple):
    node: Node
    # What leads to this line from the one before it, on the way in from a side.
    rule: Phrase = ()


def _sigmoid(x: Node) -> Node:
    return build.div(build.ONE, build.add(build.ONE, build.entrywise("exp", build.neg(x))))


def _tanh(x: Node) -> Node:
    grown = build.entrywise("exp", build.mul(build.TWO, x))
    return build.div(build.sub(grown, build.ONE), build.add(grown, build.ONE))


_WRITTEN_OUT = {"sigmoid": _sigmoid, "tanh": _tanh}


def derivations(setting: Setting) -> Iterator[Step]:
    """How each derivative that the claim itself mentions is found."""
    for node in dict.fromkeys(part for side in setting.stated for part in reversed(list(side.walk()))):
        if node.op in DERIVATIVES and all(variable.op == "name" for variable in node.free):
            yield from setting.derived.derivation(node)


def equation(setting: Setting) -> list[Step]:
    brief = _least_unfolded(setting)
    with brief.writing():
        sides = [_opened(brief, stated, part) for stated, part in zip(brief.stated, brief.parts)]
        steps = [*derivations(setting), *brief.solved]
        if steps and {steps[-1].start, *[link.node for link in steps[-1].links[-1:]]} == set(setting.stated):
            return steps
        return [*steps, *chain(brief, *sides)]


def _least_unfolded(setting: Setting) -> Setting:
    """The setting that opens the fewest definitions, outermost first, in which the equation still holds."""
    derived, defined = setting.derived, setting.keepable
    for whole in (tuple(_WRITTEN_OUT), ()):
        opaque = set(defined)
        while True:
            reading = setting.reading._replace(opaque=(*setting.reading.opaque, *sorted(opaque)), whole=whole)
            brief = setting.read_as(reading)
            with suppress(GiveUp):
                brief.ctx.steps = STEPS_TO_SHORTEN
                if brief.difference(*brief.parts).is_zero():
                    return brief
            seen = {free.name for stated in setting.stated for free in brief.unfolded(stated).free} & opaque
            inner = {name for own in seen for name in derived.depends_on(setting.sheet.node(own)) if name != own}
            if not seen:
                break
            opaque -= seen - inner
    return setting


def _opened(setting: Setting, stated: Node, part: Node) -> list[Line]:
    lowered, unfolded = setting.derived.lower(stated), setting.unfolded(stated)
    names = [free for free in lowered.free if free.name not in setting.kept and setting.derived.meaning(free.name)]
    functions = [node.name for node in lowered.walk() if node.op == "call"]
    definitions = listed([*names, *functions])
    plural = "s" * (len(definitions) > 1)
    lines = [
        Line(stated),
        Line(lowered, ("the derivative",)),
        Line(unfolded, (f"the definition{plural} of ", *definitions) if definitions else ("substitution",)),
        Line(part, ("its closed form",)),
    ]
    if not setting.reading.whole:
        for name, formula in _WRITTEN_OUT.items():
            written = transform(lines[-1].node, lambda node: formula(*node.args) if _is(node, name) else node)  # noqa: B023
            lines.append(Line(written, (f"the definition of {name}",)))
    return lines


def _is(node: Node, function: str) -> bool:
    return (node.op, node.name) == ("map", function)


def chain(setting: Setting, left: list[Line], right: list[Line], caption: Phrase = ()) -> list[Step]:
    """The steps from one side to the other, given the first lines from each."""
    ends = left[-1].node, right[-1].node
    if {line.node for line in left} & {line.node for line in right}:
        return [_joined(left, right, (), caption or ("Unfold the definitions",))]
    if all(end.is_scalar for end in ends) and (steps := _by_cases(setting, left, right)):
        return steps
    simplified = [_simplified(setting, end) for end in ends]
    start = len(setting.ctx.rules)
    if all(lines and value is not None for lines, value in simplified) and simplified[0][1] != simplified[1][1]:
        setting.difference(*ends).is_zero()
    bridge = listed(setting.ctx.rules[start:])
    left, right = ([*lines, *more] for lines, (more, _) in zip((left, right), simplified))
    return [_joined(left, right, bridge, caption or ("Work from each side until they meet",))]


def _joined(left: list[Line], right: list[Line], bridge: Phrase, caption: Phrase) -> Step:
    left, right = _distinct(left), _distinct(right)
    nodes = [line.node for line in right]
    meeting = next((place for place, line in enumerate(left) if line.node in nodes), None)
    if meeting is not None:
        left, right = left[: meeting + 1], right[: nodes.index(left[meeting].node) + 1]
    links = [Link("=", line.node, line.rule) for line in left[1:]]
    if meeting is None:
        links.append(Link("=", right[-1].node, bridge or ("rearrange",)))
    links += [Link("=", before.node, line.rule) for before, line in zip(right[-2::-1], right[::-1])]
    if not links:
        return Step(("The two sides are the same.",))
    return Step(caption, left[0].node, tuple(links))


def _distinct(lines: list[Line]) -> list[Line]:
    kept: dict[Node, Line] = {}
    for line in lines:
        if line is lines[0] or sum(1 for _ in line.node.walk()) <= LONGEST_LINE:
            kept.setdefault(line.node, line)
    return list(kept.values())


def _simplified(setting: Setting, node: Node) -> tuple[list[Line], Node | None]:
    """The lines that bring one side to its normal form, and that form if it can be written."""
    ctx, writer = setting.ctx, setting.writer
    ctx.scope.memory.clear()
    start = len(ctx.rules)
    m = setting.reader.matrix(node)
    axes = ctx.position(m.rows), ctx.position(m.cols)
    is_listed = ctx.is_written_out(m.rows) and ctx.is_written_out(m.cols) and (m.rows, m.cols) != (ONE, ONE)
    lines: list[Line] = []

    def write(p: Poly, default: str) -> None:
        nonlocal start
        rule, start = listed(ctx.rules[start:]), len(ctx.rules)
        with suppress(GiveUp):
            if is_listed:
                shown = writer.matrix(m, settled=True)
            elif axes == (ONE, ONE):
                shown = _scalar(writer, p)
            else:
                shown = writer.array(p, (axes[0].atom, axes[1].atom))
            if rule or _is_news(node, shown):
                lines.append(Line(shown, rule or ("put over a common denominator" if _is_fraction(p) else default,)))

    p = Poly.total(m.entries()) if is_listed else m.at(*axes)
    write(p, "work out the entries" if is_listed else "expand")
    for _ in range(0 if is_listed else MOST_REWRITES):
        following = Poly.total(_rewritten(setting, part) for part in p.parts())
        if following == p:
            break
        write(p := following, "simplify")
    if (settled := reduction.settle(ctx, p)) != p and not is_listed:
        write(settled, "simplify")
    return lines, lines[-1].node if lines else None


def _rewritten(setting: Setting, part: Poly) -> Poly:
    (term,) = part.terms
    result = matching.rewritten(setting.ctx, term) if matching.may_reduce(setting.ctx, term) else None
    return part if result is None else result * part.lead


def _is_fraction(p: Poly) -> bool:
    return len(p.terms) > 1 and any(atom.kind == "base" and k < 0 for term in p.terms for atom, k in term)


def _scalar(writer: Writer, p: Poly) -> Node:
    return writer.factored(p) if _is_fraction(p) else writer.scalar(p)


def _is_news(before: Node, after: Node) -> bool:
    """Whether the second differs from the first in more than the order of its parts."""

    def parts(node: Node) -> list[str]:
        own = [] if node.op in ("transpose", "local", "number") else ["mul" if node.op == "matmul" else node.op]
        return sorted(own + [part for arg in node.args for part in parts(arg)]) if node.depth < 12 else own

    return parts(before) != parts(after)


def _by_cases(setting: Setting, left: list[Line], right: list[Line]) -> list[Step]:
    ctx = setting.ctx
    sides = [setting.reader.scalar(lines[-1].node) for lines in (left, right)]
    kinks = [atom for side in sides for atom in zero.kinks(side)]
    if not kinks or len(set(kinks)) > 1:
        return []
    steps = []
    try:
        for case in zero.cases(ctx, kinks[0]):
            caption = ("If ", case_text(setting.writer, *case))
            with zero.supposing(ctx, case):
                middle = _scalar(setting.writer, zero.restricted(ctx, sides[0]))
            steps.append(_joined([*left, Line(middle)], [*right, Line(middle)], (), caption))
    except GiveUp:
        return []
    return steps
