"""An optimum over one number that may lie where the derivative is not zero: on a bound, or at the kink of |x|."""

from __future__ import annotations

from typing import NamedTuple

from derive.algebra.simplify.terms import Term, atom, write
from derive.core import build
from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.solve.by_hand.plain_conditions import require
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import Algebra, over
from derive.solve.by_hand.scalar_equations import Line, coefficients
from derive.solve.by_hand.write_up import WriteUp, in_words
from derive.solve.outcomes import WORDINGS
from derive.syntax.record_formulas import formula


class End(NamedTuple):
    # 1 for a lower bound, −1 for an upper one.
    side: int
    value: Node
    test: Node


def _line(algebra: Algebra, node: Node) -> tuple[Node, Node]:
    """a and b, where the node is a·x + b."""
    letter, parts = coefficients(algebra, write(algebra.spread(node))) or (None, {})
    if letter is not algebra.unknown or max(parts) != 1:
        raise Stuck
    return algebra.neat(write(parts[1])), algebra.neat(write(parts.get(0, [])))


def _end(algebra: Algebra, test: Node) -> End:
    big, small = test.args[:: 1 if test.relation == ">=" else -1]
    for side, own, other in ((1, big, small), (-1, small, big)):
        if own is algebra.unknown and not algebra.varies(other):
            extreme = other if other.is_scalar else build.make("reduce", other, kind="max" if side > 0 else "min")
            return End(side, extreme, test)
    slope, offset = _line(algebra, build.sub(big, small))
    if not test.is_scalar or not (side := algebra.provisos.side(slope)):
        raise Stuck
    return End(side, algebra.neat(over(build.neg(offset), slope)), test)


def _ends(work: WriteUp) -> dict[int, Node]:
    """The lower end, at 1, and the upper, at −1, of the closed bounds that the domain does not imply."""
    ends: dict[int, Node] = {}
    for side, value, _ in (_end(work.algebra, test) for test in work.closed if not work.provisos.holds(test)):
        ends[side] = _held(side, ends[side], value) if side in ends else value
    return ends


def _held(side: int, end: Node, value: Node) -> Node:
    return build.entrywise("max" if side > 0 else "min", end, value)


def _allow(work: WriteUp, ends: dict[int, Node]) -> None:
    if len(ends) == 2:
        require(work.algebra, build.sub(ends[-1], ends[1]), ">=")
    for end in ends.values():
        work.place(end)


def clipped(work: WriteUp, root: Node) -> Node:
    """The nearest point to the root within the closed bounds. The objective gets worse on each side of the root."""
    ends, unknown = _ends(work), work.unknown
    passed = {
        side: end
        for side, end in ends.items()
        if not work.algebra.is_nonnegative(build.mul(build.number(side), build.sub(root, end)))
    }
    if not passed:
        if ends:
            work.say("It satisfies ", *in_words(work.closed), ".")
        return root
    _allow(work, ends)
    work.hold_only_at(0, [root])
    answer = root
    for side, end in sorted(passed.items(), reverse=True):
        is_beyond = work.algebra.is_nonnegative(build.mul(build.number(side), build.sub(end, answer)))
        answer = end if is_beyond else _held(side, end, answer)
    work.is_on_an_edge = True
    reason = ("The objective only gets worse with the distance from that point, on either side. So under ",)
    work.equations((*reason, *in_words(work.closed), ", the nearest allowed point is best:"), [Line(unknown, answer)])
    return answer


def at_an_end(work: WriteUp, derivative: Node) -> Node | None:
    """The optimum, if the derivative keeps its sign between the closed bounds."""
    words, unknown, ends = WORDINGS[work.search.op], work.unknown, _ends(work)
    inside = work.provisos.knowing([*work.provisos.known, *work.closed])
    if trend := inside.side(derivative) * words.sign:
        if trend not in ends:
            raise Stuck
        answer, sign = ends[trend], "positive" if trend * words.sign > 0 else "negative"
        end = "least" if trend > 0 else "greatest"
        said: Phrase = (f"This is always {sign}, so the {end} allowed ", unknown, " is best:")
    elif len(ends) == 2 and not work.algebra.varies(derivative):
        require(work.algebra, derivative, "!=")
        side = build.entrywise("sign", work.algebra.neat(build.mul(build.number(-words.sign), derivative)))
        answer = work.algebra.neat(formula("(a + b)/2 + s*(b - a)/2", a=ends[1], b=ends[-1], s=side))
        said = ("This is constant, so its sign says which end is best:",)
    else:
        return None
    _allow(work, ends)
    work.is_on_an_edge = True
    work.equations(said, [Line(unknown, answer)])
    return answer


def thresholded(work: WriteUp, objective: Node) -> Node:
    """The optimum of a quadratic plus a multiple of |x|."""
    algebra, unknown, words = work.algebra, work.unknown, WORDINGS[work.search.op]
    size, terms = build.entrywise("abs", unknown), list[Term]()
    for term in algebra.tidy.terms(objective):
        terms += algebra.multiplied_out(write([term])) if size in write([term]).walk() else [term]
    kinked = [term for term in terms if algebra.split(term)[1] == atom(size)]
    smooth = write([term for term in terms if term not in kinked])
    work.admit(smooth)
    # With numbers, only one of the cases is of interest.
    if work.domain or work.closed or not work.derived.free_symbols(work.search):
        raise Stuck
    weight, first = write([algebra.split(term)[0] for term in kinked]), work.derivative("diff", smooth)
    slope, offset = _line(algebra, first)
    require(algebra, build.mul(build.number(words.sign), slope), ">")
    require(algebra, build.mul(build.number(words.sign), weight), ">=")
    centre, margin = (algebra.neat(over(part, slope)) for part in (build.neg(offset), weight))
    work.say(f"The objective is strictly {words.convex}, with a kink at ", build.compare("=", unknown, build.ZERO), ".")
    for relation, plus, minus in ((">", build.add, build.sub), ("<", build.sub, build.add)):
        root, edge = minus(centre, margin), margin if relation == ">" else algebra.tidy.visit(build.neg(margin))
        start, side = len(work.steps), build.compare(relation, unknown, build.ZERO)
        lines = [Line(plus(first, weight), build.ZERO), Line(unknown, root)]
        work.equations(("For ", side, ", set the derivative to zero:"), lines)
        work.hold_only_at(start, [root])
        work.say("This has ", side, " just when ", build.compare(relation, centre, edge), ".")
    answer = formula("sign(z)*max(abs(z) - t, 0)", z=centre, t=margin)
    closing = (
        f"Otherwise the objective {words.falls} up to 0 and {words.rises} after it. The three cases together are",
    )
    work.equations(closing, [Line(unknown, answer)])
    work.is_on_an_edge = True
    return answer
