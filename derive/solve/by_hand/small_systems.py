"""A few equations in the entries of a short vector, solved by substitution."""

from __future__ import annotations

from collections.abc import Sequence

from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.steps import Phrase, listed
from derive.core.tree import Node
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import Algebra
from derive.solve.by_hand.scalar_equations import Line, coefficients, solved
from derive.solve.by_hand.write_up import WriteUp

_ORDINALS = ("first", "second", "third")


def entries(vector: Node) -> list[Node]:
    return [build.entry(vector, row, 0) for row in range(vector.shape.rows.fixed or 0)]


def is_by_entries(node: Node, vector: Node) -> bool:
    """Whether the node reads the vector only as v[1], v[2], …, of which there are few."""
    if not vector.shape.is_column or not 1 < len(own := entries(vector)) <= len(_ORDINALS):
        return False
    return all(part in own for part in node.walk() if vector in part.args)


def solve(work: WriteUp, caption: Phrase, lines: Sequence[Line]) -> list[Node]:
    """Every solution, as a vector."""
    unknowns = entries(work.unknown)
    if len(lines) != len(unknowns):
        raise Stuck
    pending = [_plainly(work.algebra, line) for line in lines]
    work.equations(caption, pending)
    opening = ("Solve the other equation",)
    answers = _separately(work, pending, unknowns) or _by_substitution(work, pending, unknowns, [], opening)
    answers = list(dict.fromkeys(answers))
    for answer in answers:
        work.place(answer, *[build.sub(*line[:2]) for line in lines])
    return answers


def _separately(work: WriteUp, lines: list[Line], unknowns: list[Node]) -> list[Node]:
    """The solution, if each equation has an unknown of its own, and is linear in it."""
    own = [[unknown for unknown in unknowns if unknown in build.sub(*line[:2]).walk()] for line in lines]
    if any(len(held) != 1 for held in own) or len({held[0] for held in own}) < len(unknowns):
        return []
    if not all(_easiest(work, [line], held) for line, held in zip(lines, own)):
        return []
    roots = {unknown: solved(Algebra(work.provisos, unknown), line).roots[0] for line, (unknown,) in zip(lines, own)}
    work.equations(("Each has one unknown, so",), [Line(unknown, roots[unknown]) for unknown in unknowns])
    return [build.matrix([roots[unknown] for unknown in unknowns])]


def _by_substitution(
    work: WriteUp, lines: list[Line], unknowns: list[Node], eliminated: list[tuple[Algebra, Node]], opening: Phrase
) -> list[Node]:
    if len(lines) == 1:
        last = Algebra(work.provisos, unknowns[0])
        found = solved(last, lines[0])
        work.equations((*opening, " for ", unknowns[0], ":"), found.lines)
        points = [_substituted_back([*eliminated, (last, root)]) for root in work.allowed(found, unknowns[0])]
        answers = [build.matrix([point[entry] for entry in entries(work.unknown)]) for point in points]
        if answers[1:]:
            either = listed([(build.compare("=", work.unknown, answer),) for answer in answers], last=" or ")
            work.say("This gives ", *either, ".")
        elif back := [
            Line(a.unknown, points[0][a.unknown]) for a, value in eliminated[::-1] if work.provisos.varies(value)
        ]:
            work.equations(("Substitute back:",), back)
        return answers
    if (easiest := _easiest(work, lines, unknowns)) is None:
        return _by_cases(work, lines, unknowns, eliminated)
    algebra, line = easiest
    found = solved(algebra, line)
    (root,) = found.roots
    if found.lines[1:]:
        work.equations(
            (f"Solve the {_ORDINALS[lines.index(line)]} equation for ", algebra.unknown, ":"), found.lines[1:]
        )
    others = [other for other in lines if other is not line]
    rest = [Line(algebra.at(other.left, root), algebra.at(other.right, root)) for other in others]
    if rest[1:]:
        work.equations(("Put this into the other equations:",), rest)
    opening = ("Put this into the other equation, and solve",) if rest != others else ("Solve the other equation",)
    left = [unknown for unknown in unknowns if unknown is not algebra.unknown]
    return _by_substitution(work, rest, left, [*eliminated, (algebra, root)], opening)


def _substituted_back(eliminated: list[tuple[Algebra, Node]]) -> dict[Node, Node]:
    known: list[tuple[Algebra, Node]] = []
    for algebra, value in reversed(eliminated):
        for other, its_value in known:
            value = other.at(value, its_value)
        known.append((algebra, algebra.neat(value) if known else value))
    return {algebra.unknown: value for algebra, value in known}


def _by_cases(
    work: WriteUp, lines: list[Line], unknowns: list[Node], eliminated: list[tuple[Algebra, Node]]
) -> list[Node]:
    """Where an equation factorises, each factor is set to zero in turn."""
    for place, line in enumerate(lines):
        constant, varying = work.algebra.split(work.algebra.factorised(build.sub(*line[:2])))
        cases = [
            Line(base, build.ZERO) for base, power in varying.factors if power > 0 and not work.provisos.side(base)
        ]
        if len(cases) < 2 or not work.provisos.side(write([constant])):
            continue
        equations = [build.compare("=", *case[:2]) for case in cases]
        either = listed([(equation,) for equation in equations], last=" or ")
        work.say(f"The {_ORDINALS[place]} equation holds where ", *either, ".")
        answers = []
        for case, equation in zip(cases, equations):
            start = len(work.steps)
            work.say("Case ", equation, ".")
            own = _by_substitution(work, [*lines[:place], case, *lines[place + 1 :]], unknowns, eliminated, ())
            work.hold_only_at(start, own)
            answers += own
        return answers
    raise Stuck


def _plainly(algebra: Algebra, line: Line) -> Line:
    if line.right is build.ZERO:
        return Line(write(algebra.without_content(algebra.spread(line.left))[0]), line.right)
    return Line(write(algebra.spread(line.left)), write(algebra.spread(line.right)))


def _easiest(work: WriteUp, lines: list[Line], unknowns: list[Node]) -> tuple[Algebra, Line] | None:
    """An unknown, and an equation in which it has degree one and a constant coefficient."""
    choices = []
    for line in lines:
        for unknown in unknowns:
            algebra = Algebra(work.provisos, unknown)
            letter, parts = coefficients(algebra, build.sub(*line[:2])) or (None, {})
            if letter is unknown and max(parts) == 1 and not work.provisos.varies(slope := write(parts[1])):
                choices.append(
                    ((not work.provisos.side(slope), algebra.tidy.weight(build.sub(*line[:2]))), algebra, line)
                )
    return min(choices, key=lambda choice: choice[0])[1:] if choices else None


def leading_minors(algebra: Algebra, cells: Sequence[Node], size: int) -> list[Node]:
    rows = [list(cells[start : start + size]) for start in range(0, len(cells), size)]
    return [algebra.neat(determinant([row[:order] for row in rows[:order]])) for order in range(1, size + 1)]


def determinant(rows: list[list[Node]]) -> Node:
    total = build.ZERO if rows else build.ONE
    for place, entry in enumerate(rows[0] if rows else ()):
        minor = determinant([row[:place] + row[place + 1 :] for row in rows[1:]])
        total = (build.sub if place % 2 else build.add)(total, build.mul(entry, minor))
    return total
