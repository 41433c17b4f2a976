"""A formula in pieces: the piece that the bounds pick, and the inverse of one that rises, such as a cdf."""

from __future__ import annotations

from itertools import pairwise

from derive.core import build
from derive.core.steps import Link, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.solve.by_hand.plain_conditions import require, tests_for
from derive.solve.by_hand.provisos import Provisos, Stuck, needs_of
from derive.solve.by_hand.scalar_equations import Line, solved
from derive.solve.by_hand.write_up import Derivation, WriteUp, in_words


def kinks(node: Node) -> list[Node]:
    return [part for part in node.walk() if part.op == "cases" or part.function in ("abs", "max", "min")]


def piece(provisos: Provisos, node: Node) -> Node:
    """The node without each `if`, abs, min and max of the unknown that what is known decides."""

    def truth(test: Node) -> bool | None:
        if test.op == "logic" and test.kind in ("and", "or"):
            found, decisive = {*map(truth, test.args)}, test.kind == "or"
            return decisive if decisive in found else None if None in found else not decisive
        return None if test.op != "compare" else provisos.holds(test) or (False if provisos.fails(test) else None)

    def rule(part: Node) -> Node:
        if not part.is_scalar or part.free.keys() - node.free.keys():
            return part
        if part.op == "cases" and len(part.args) == 3 and (holds := truth(part.args[0])) is not None:
            return part.args[1 if holds else 2]
        if part.function in ("abs", "max", "min"):
            a, b = (*part.args, build.neg(part.args[0]))[:2]
            for high, low in ((a, b), (b, a)):
                if provisos.holds(build.compare(">=", high, build.ZERO if part.function == "abs" else low)):
                    return low if part.function == "min" else high
        return part

    return transform(node, rule)


def joints(work: WriteUp, node: Node) -> list[Node]:
    """The values with which the node compares the unknown, ascending as far as that is known."""
    pairs = [part.args for part in node.walk() if part.op == "compare" or part.function in ("max", "min")]
    pairs += [(part.args[0], build.ZERO) for part in node.walk() if part.function == "abs"]
    clipped = [part for part in node.walk() if part.function in ("max", "min") and work.unknown in part.args]
    found = {b: None for pair in pairs for a, b in (pair, pair[::-1]) if a in (work.unknown, *clipped) and b.is_scalar}
    ends = [end for end in found if not work.algebra.varies(end) and not end.reads_locals]
    return sorted(ends, key=lambda end: sum(work.provisos.side(build.sub(end, other)) for other in ends))


def inverted(work: WriteUp, function: Node, level: Node) -> Derivation:
    """Solves function = level. The function is continuous, and rises strictly but for its first and last piece."""
    x, provisos, algebra = work.unknown, work.provisos, work.algebra
    ends = joints(work, function)
    if algebra.varies(level) or work.domain or any(provisos.side(build.sub(b, a)) != 1 for a, b in pairwise(ends)):
        raise Stuck
    heights = {end: algebra.neat(piece(provisos, algebra.at(function, end))) for end in ends}
    cases: list[tuple[Node | None, Node]] = []
    for low, high in pairwise([None, *ends, None]):
        bounds = [(relation, end) for relation, end in ((">", low), ("<", high)) if end]
        inside = [build.compare(relation, x, end) for relation, end in bounds]
        levels = [build.compare(relation, level, heights[end]) for relation, end in bounds]
        own = piece(provisos.knowing([*provisos.known, *inside]), function)
        if not all(provisos.same(algebra.neat(algebra.at(own, end)), heights[end]) for _, end in bounds):
            raise Stuck
        if not algebra.varies(own) and len(bounds) == 1:
            require(algebra, build.sub(*(own, level)[:: 1 if low else -1]), ">")
            continue
        root, lines = _root(work, Line(algebra.tidy.visit(own), level), inside, levels)
        cases.append((high and levels[-1], root))
        closed = [build.compare(test.relation.replace(">", ">="), *test.args) for test in (*inside, *levels)]
        supposed = (build.make("logic", build.compare("=", x, root), kind="or"), *levels)
        shown = [Step((), line.left, (Link("=", line.right, line.rule),), supposes=supposed) for line in lines]
        where = ("For ", *in_words(closed[: len(inside)]), ", which is for ", *in_words(closed[len(inside) :]), ":")
        work.steps.append(Step(where, substeps=tuple(shown)))
    if not cases:
        raise Stuck
    answer = cases[-1][1]
    for test, root in reversed(cases[:-1]):
        assert test
        answer = build.make("cases", test, root, answer)
    work.steps.insert(0, Step(("The left side is continuous and never falls, so invert it piece by piece.",)))
    if cases[1:]:
        work.equations(("Together,",), [Line(x, answer)])
    return work.finished([answer])._replace(doubts=None)


def _root(work: WriteUp, equation: Line, inside: list[Node], levels: list[Node]) -> tuple[Node, list[Line]]:
    """The one solution within a piece. What it needs beyond the piece's own levels is asked of the whole answer."""
    own = WriteUp(work.derived, work.provisos.background, work.search, inside)
    own.admit(equation.left)
    if own.domain != inside or own.loose_powers(equation.left):
        raise Stuck
    if own.provisos.side(own.derivative("diff", equation.left)) != 1:
        raise Stuck
    for test in (*work.provisos.known, *levels):
        own.provisos.know(test)
    found = solved(own.algebra, equation)
    roots = own.allowed(found, work.unknown)
    placed = [test for bound in inside for test in tests_for(own.algebra, own.algebra.at(bound, roots[0]))]
    # Between two joints there is a solution, as the piece is continuous.
    if roots[1:] or not (inside[1:] or all(map(own.provisos.holds, placed))):
        raise Stuck
    for test in own.provisos.asked:
        work.provisos.require(test)
    # The formula must reach the lower joint, where it is then right by continuity.
    closed = [build.compare(test.relation.replace(">", ">="), *test.args) for test in levels]
    if not all(map(work.provisos.knowing([*work.provisos.known, *closed]).holds, needs_of(roots[0]))):
        raise Stuck
    return roots[0], found.lines + [Line(work.unknown, roots[0], ("the root in this piece",))] * bool(found.roots[1:])
