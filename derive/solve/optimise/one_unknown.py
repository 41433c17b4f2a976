"""The global minimum of a function of one unknown: the best of its stationary points and kinks, against its ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from flint import arb, fmpq

from derive.core import build
from derive.core.errors import Unsettled
from derive.core.steps import Phrase, Step
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ZERO, Number, Symbolic, are_known, ball_at
from derive.solve.equations.analytic import Piece
from derive.solve.equations.root_isolation import end_sign
from derive.solve.equations.zeros import Line, ascending, between
from derive.solve.outcomes import ManyOptima, NoOptimum, Optimum, Wording
from derive.solve.quoting import about, listed, plain_text, sentence, short_form, stated
from derive.solve.scalarised import Scalars


def minimise_on_line(scalars: Scalars, node: Node, x: Node, words: Wording) -> Optimum:
    line, label = Line(scalars, x), scalars.labels[x]
    pieces = line.pieces(node)
    derivative_zeros = [line.zeros_on(piece._replace(node=scalars.derivative(piece.node, x))) for piece in pieces]
    stationary = [point for found in derivative_zeros for point in found or ()]
    level = [piece for piece, found in zip(pieces, derivative_zeros) if found is None]
    breakpoints = line.breakpoints(node)
    points = [*stationary, *breakpoints, *[between(piece.low, piece.high) for piece in level]]
    if "integer" in scalars.domain:
        points = _integers_near(points, scalars.domain)
    candidates = [(point, value) for point in points if (value := line.at(node, point)) is not None]
    if not candidates:
        if not pieces:
            raise NoOptimum(f"it has no value at any {brief(label)} that is allowed")
        raise NoOptimum(f"its derivative is never zero{scalars.where}, so it has no turning point")
    best, lowest = _lowest(scalars, label, candidates)
    is_alone = len(pieces) == len(candidates) == len(stationary) == 1 and "integer" not in scalars.domain
    second = scalars.derivative(scalars.derivative(pieces[0].node, x), x) if is_alone else build.ZERO
    is_convex = scalars.evident_sign(second) == 1
    for piece, found in zip(pieces, derivative_zeros):
        if found is not None and not is_convex and (target := _better_end(line, node, piece, found, lowest)):
            here = plain_text(stated(label, [best]))
            raise NoOptimum(f"it {words.falls} past its value at {here} as {brief(label)} tends to {target}")
    ties = [point for point, value in candidates if point is best or not certain.sign(value - lowest)]
    for piece in level:
        is_reached = any(map(piece.contains, ties))
        if is_reached and "integer" not in scalars.domain:
            ends = [_end_text(end, side) for end, side in ((piece.low, "-"), (piece.high, ""))]
            raise ManyOptima(f"every {brief(label)} between {ends[0]} and {ends[1]}")
    if len(ties) > 1:
        raise ManyOptima(plain_text(stated(label, *[[point] for point in ascending(ties)])))

    def explain() -> Iterator[Step]:
        def where(found: list[Number]) -> Phrase:
            return stated(label, *[[point] for point in found])

        is_whole_line = len(pieces) == 1 and not breakpoints and not scalars.domain and not scalars.has_symbols
        # A polynomial that has a minimum grows at both ends.
        grows = is_whole_line and not is_convex and len(scalars.coefficients(node, x) or ()) > 2
        if grows:
            limit = (f"The {words.subject} is continuous and tends to {'−' * (words.sign < 0)}∞ as ", label, " → ±∞")
            yield sentence(*limit, f". So it has a global {words.optimiser[:5]}um, at a stationary point.")
        slopes = {cut: _common_slope(line, node, *pair) for cut, pair in ((b.low, (a, b)) for a, b in pairwise(pieces))}
        flat = [cut for cut, slope in slopes.items() if cut is not None and slope == 0]
        derivatives = list(dict.fromkeys(scalars.derivative(piece.node, x) for piece in pieces))
        if len(derivatives) == 1:
            derivative = scalars.tidy.visit(build.mul(build.number(words.sign), derivatives[0]))
            if forms := [form for form in map(scalars.printed, (derivative, scalars.in_factors(derivative))) if form]:
                equation = build.compare("=", min(forms, key=scalars.tidy.weight), build.ZERO)
                yield sentence("Set the derivative to zero: ", equation, ".")
        if level:
            yield sentence("The derivative is zero on whole intervals.")
        elif zeros := ascending([*stationary, *flat]) if flat else stationary:
            yield sentence(f"The derivative{scalars.where} is zero only at ", *where(zeros), ".")
        else:
            yield sentence(f"The derivative is never zero{scalars.where}.")
        if corners := [cut for cut in breakpoints if line.at(node, cut) is not None and slopes.get(cut) is None]:
            yield sentence(f"The {words.subject} has a corner, or the allowed values end, at ", *where(corners), ".")
        if "integer" in scalars.domain:
            yield sentence("It is monotone between such points, so only the integers beside them can be best.")
        no_better = (
            f"gets no {'lower' if words.sign > 0 else 'higher'} towards the ends of its domain, so it is {words.least}"
        )
        if is_convex:
            sign = ("positive" if words.sign > 0 else "negative") + (scalars.where or " throughout")
            yield sentence(f"The second derivative is {sign}, so the {words.subject} is {words.least} there.")
            return
        is_settled = grows or level or corners or scalars.has_symbols or "integer" in scalars.domain
        trend = _trend(line, pieces, stationary) if stationary and not is_settled else []
        if trend:
            names = {words.sign: "positive", -words.sign: "negative"}
            yield sentence("The derivative is ", *listed([(names[sign], " for ", *span) for sign, span in trend]), ".")
        if len(compared := [pair for pair in candidates if not slopes.get(pair[0]) or scalars.domain]) > 1:
            values = [(*about([words.sign * value]), " at ", *where([point])) for point, value in compared]
            yield sentence(f"The {words.subject} is ", *listed(values), ".")
        if grows or (trend and (trend[0][0], trend[-1][0]) == (-1, 1)):
            yield sentence(f"So the {words.subject} is {words.least} at ", *where([best]), ".")
        else:
            yield sentence(f"The {words.subject} {no_better} at ", *where([best]), ".")

    return Optimum({x: best}, explain)


def _common_slope(line: Line, node: Node, left: Piece, right: Piece) -> int | None:
    """The sign of the derivative where two pieces meet; None if there is none."""
    if left.high is None or left.high is not right.low or line.scalars.has_symbols:
        return None
    values = [line.at(part, left.high) for part in (node, left.node, right.node)]
    slopes = [line.at(line.scalars.derivative(piece.node, line.x), left.high) for piece in (left, right)]
    with suppress(Unsettled):
        if are_known(values) and are_known(slopes):
            gaps = [a - b for numbers in (values, slopes) for a, b in pairwise(numbers)]
            return certain.sign(slopes[0]) if certain.are_zero(gaps) else None
    return None


def _trend(line: Line, pieces: list[Piece], stationary: list[Number]) -> list[tuple[int, Phrase]]:
    """The sign of the derivative between each stationary point and the next, with that stretch in words."""
    scalars, label, found = line.scalars, line.scalars.labels[line.x], list[tuple[int, Phrase]]()
    is_exact = all(short_form([point])[0] == "=" for point in stationary)
    if len(pieces) > 1 or (len(stationary) > 1 and not is_exact):
        return []
    for low, high in pairwise([pieces[0].low, *ascending(stationary), pieces[0].high]):
        sign = certain.sign(scalars.value(scalars.derivative(pieces[0].node, line.x), {line.x: between(low, high)}))
        ends = [short_form([end])[1] for end in (low, high) if end is not None]
        stretch = (
            (ends[0], " < ", label, " < ", ends[1]) if ends[1:] else (label, " < " if low is None else " > ", *ends)
        )
        found.append((sign, stretch if is_exact else (label, " above" if found else " below", " that point")))
    return found


def _lowest(scalars: Scalars, label: Node, candidates: list[tuple[Number, Number]]) -> tuple[Number, Number]:
    """The (point, value) of least value. Clearly worse ones are dropped first, so their ties need not be settled."""
    if not scalars.has_symbols:
        likely = min((ball_at(value) for _, value in candidates), key=arb.mid)
        candidates = [(point, value) for point, value in candidates if not ball_at(value) > likely]
    try:
        return min(candidates, key=lambda candidate: certain.BY_VALUE(candidate[1]))
    except Symbolic:
        raise
    except Unsettled:
        places = plain_text(stated(label, *[[point] for point, _ in candidates]))
        raise Unsettled(f"the objective seems equally good at {places}, so none is singled out") from None


def _end_text(end: Number | None, side: str) -> str:
    return f"{side}∞" if end is None else plain_text(about([end]))


def _integers_near(points: list[Number], domain: str) -> list[Number]:
    least = 1 if "positive" in domain else 0 if "nonnegative" in domain else None
    near = {certain.floor(point) + shift for point in [*points, *[ZERO] * (least is not None)] for shift in (-1, 0, 1)}
    return [fmpq(whole) for whole in sorted(near) if least is None or whole >= least]


def _better_end(line: Line, whole: Node, piece: Piece, derivative_zeros: list[Number], lowest: Number) -> str | None:
    """An end of the piece, in words, on the way to which the function gets below `lowest`."""
    scalars, x = line.scalars, line.x
    marks = [piece.low, *derivative_zeros, piece.high]
    has_jumps = any(part.function in ("sign", "step") for part in whole.walk())
    for end, neighbour, inward in ((marks[0], marks[1], 1), (marks[-1], marks[-2], -1)):
        if end is not None and "integer" in scalars.domain:
            continue
        allowed = end if end is not None and ("positive" not in scalars.domain or certain.sign(end) > 0) else None
        if allowed is not None and not has_jumps and line.at(whole, allowed) is not None:
            continue
        sample = between(*(end, neighbour)[::inward])
        if certain.sign(scalars.value(scalars.derivative(piece.node, x), {x: sample})) != inward:
            continue
        if allowed is not None and (limit := line.at(piece.node, allowed)) is not None:
            sign = certain.sign(limit - lowest)
        elif scalars.has_symbols:
            raise Unsettled("whether the objective does better towards an end of its domain depends on the symbols")
        else:
            sign = end_sign(scalars, scalars.minus(piece.node, lowest), x, end, inward, neighbour)[0]
        if sign < 0:
            return _end_text(end, "-" if inward > 0 else "")
    return None
