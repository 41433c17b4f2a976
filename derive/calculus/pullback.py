"""Reads gradients off a differential, by running each of its linear operations backwards."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.as_written import letters_of
from derive.algebra.simplify.entry_identities import units
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.build import ALL, ALWAYS, ONE, ZERO, add, make, mul, neg, times, total, transpose
from derive.core.operations import SPREADING
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import SINGLE, Node

# A gradient that is put together from single entries is written as a list of them, up to this many.
LISTED_ENTRIES = 100


class Share(NamedTuple):
    """A contribution to the gradient by the rows `down` and the columns `across` of a node."""

    value: Node
    down: Node = ALL
    across: Node = ALL


Shares = Iterable[tuple[Node, Share]]


class Pullback:
    """`variables` maps each tangent to the variable that it is the tangent of."""

    def __init__(self, tidy: Simplifier, variables: Mapping[Node, Node]) -> None:
        self.tidy = tidy
        self.variables = variables

    def is_linear(self, node: Node) -> bool:
        return any(variable in self.variables for variable in node.free)

    def like(self, node: Node) -> Node:
        """A node of the same size with no tangent in it."""
        return substitute(node, self.variables) if node.shape.unknown else node

    def shares(self, linear: Node, seed: Node, loop_index: Node | None = None) -> dict[Node, list[Share]]:
        """The shares of the gradient of sum(seed .* linear) by each tangent.

        Inside a loop it stops at the parts that are the same in every iteration, so that they are run backwards once.
        """
        found = {linear: [Share(seed)]}
        pending, ends = [(-linear.depth, 0, linear)], {}
        while pending:
            node = heapq.heappop(pending)[2]
            if node in self.variables or (loop_index and loop_index not in node.free):
                ends[node] = found[node]
                continue
            for part, share in RULES.get(node.op, _entry_by_entry)(self, node, self.assemble(node, found[node])):
                if self.is_linear(part):
                    if part not in found:
                        heapq.heappush(pending, (-part.depth, len(found), part))
                    found.setdefault(part, []).append(share)
        return ends

    def assemble(self, node: Node, shares: list[Share]) -> Node:
        """The gradient by the node: the sum of its shares, each in its place."""
        like = self.like(node)
        partial = [share for share in shares if _partial_axes(share, node)]
        laid_out = self._laid_out(like, partial) if len(partial) > 1 else None
        rest = [share for share in shares if share not in partial] if laid_out else shares
        parts = [_padded(like, share, _partial_axes(share, like)) for share in rest]
        return self.tidy.visit(reduce(add, [laid_out, *parts] if laid_out else parts))

    def _laid_out(self, like: Node, shares: list[Share]) -> Node | None:
        """The shares side by side, if they are single entries or blocks at places that are known."""
        height, width = (self.tidy.settled(size).fixed for size in like.shape)
        downs = [_index_range(share.down, height) for share in shares]
        acrosses = [_index_range(share.across, width) for share in shares]
        if None in downs or None in acrosses or not height or not width:
            return None
        blocks: dict[tuple[range | None, range | None], Node] = {}
        for key, share in zip(zip(downs, acrosses), shares):
            blocks[key] = add(blocks[key], share.value) if key in blocks else share.value
        if all(share.value.is_scalar for share in shares) and height * width <= LISTED_ENTRIES:
            cells = [(range(i, i + 1), range(j, j + 1)) for i in range(height) for j in range(width)]
            return build.matrix([blocks.get(cell, ZERO) for cell in cells], width)
        bands, columns = _tiling(downs, height), _tiling(acrosses, width)
        if not bands or not columns:
            return None
        zeros = {(i, j): make("zeros", build.number(len(i)), build.number(len(j))) for i in bands for j in columns}
        return make("vcat", *[make("hcat", *[blocks.get((i, j), zeros[i, j]) for j in columns]) for i in bands])


def _partial_axes(share: Share, node: Node) -> list[int]:
    """The axes, 0 for rows and 1 for columns, along which the share covers only part of the node."""
    sides = enumerate(zip((share.down, share.across), node.shape))
    return [axis for axis, (selector, size) in sides if selector is not ALL and (selector, size) != (ONE, SINGLE)]


def _padded(like: Node, share: Share, axes: list[int]) -> Node:
    """The share's value, padded with zeros to the size of `like` along these axes."""
    value = times(units(build.rows(like), share.down), share.value) if 0 in axes else share.value
    return times(value, transpose(units(build.cols(like), share.across))) if 1 in axes else value


def _index_range(selector: Node, size: int | None) -> range | None:
    """The neighbouring places, from 0, that a selector of plain numbers takes."""
    if selector is ALL:
        return range(size or 0)
    first, last = selector.args if selector.op == "span" else (selector, selector)
    if first.op == last.op == "number" and 1 <= first.value <= last.value <= (size or 0):
        return range(int(first.value) - 1, int(last.value))
    return None


def _tiling(stretches: list[range | None], size: int) -> list[range] | None:
    present = [stretch for stretch in stretches if stretch]
    cuts = sorted({0, size, *[end for stretch in present for end in (stretch.start, stretch.stop)]})
    tiles = [range(start, stop) for start, stop in pairwise(cuts)]
    return tiles if all(stretch in tiles for stretch in present) else None


def _to(part: Node, value: Node) -> tuple[Node, Share]:
    """The value as a share of the operand; a scalar that was broadcast gets the sum."""
    if part.is_scalar and value.op == "mul" and all(arg.shape.is_row and not arg.is_scalar for arg in value.args):
        return part, Share(times(value.args[0], transpose(value.args[1])))
    return part, Share(total(value) if part.is_scalar and not value.is_scalar else value)


def _diagonal_of(seed: Node) -> Node:
    """The diagonal of an outer product uvᵀ is u ⊙ v."""
    if seed.op in ("add", "sub", "neg") and not any(arg.is_scalar for arg in seed.args):
        return make(seed.op, *map(_diagonal_of, seed.args))
    if seed.op == "mul" and seed.args[0].is_scalar and not seed.is_scalar:
        return mul(seed.args[0], _diagonal_of(seed.args[1]))
    letters = letters_of(seed)
    cut = next((place for place, letter in enumerate(letters[:-1], 1) if letter.shape.is_column), None)
    if cut is None:
        return make("diagonal", seed)
    return mul(reduce(times, letters[:cut]), transpose(reduce(times, letters[cut:])))


def _diag(_: Pullback, node: Node, seed: Node) -> Shares:
    entries = _diagonal_of(seed)
    yield _to(node.args[0], entries if node.args[0].shape.is_column else transpose(entries))


def _unstacked(seed: Node, like: Node) -> Node:
    """The matrix of the same shape as `like`, whose `vec` is the seed."""
    if not like.shape.is_matrix:
        return seed if like.shape.is_column else transpose(seed)
    if seed.op == "vec" and seed.args[0].shape == like.shape:
        return seed.args[0]
    if seed.op in SPREADING and seed.contains("vec"):
        return build.rebuild(seed, [arg if arg.is_scalar else _unstacked(arg, like) for arg in seed.args])
    if seed.op == "matmul" and seed.args[0].op == "matmul":
        return _unstacked(times(seed.args[0].args[0], times(seed.args[0].args[1], seed.args[1])), like)
    pair = seed.args[0] if seed.op == "matmul" else seed
    if pair.op == "transpose" and pair.args[0].op == "kron":
        pair = make("kron", *map(build.flipped, pair.args[0].args))
    if pair.op == "kron" and pair is not seed and (pair.args[1].shape.rows, pair.args[0].shape.rows) == like.shape:
        b, a = pair.args
        return times(times(a, _unstacked(seed.args[1], make("zeros", build.cols(a), build.cols(b)))), build.flipped(b))
    i = fresh_local("i", seed, like)
    j, height = fresh_local("j", seed, like, i), build.rows(like)
    entry = build.index(seed, add(mul(build.sub(j, ONE), height), i))
    return build.fold(
        "vcat", i, build.span(ONE, height), build.fold("hcat", j, build.span(ONE, build.cols(like)), entry)
    )


def _as_kronecker(seed: Node, a: Node, b: Node) -> tuple[Node, Node] | None:
    """The seed as C ⊗ D, with C and D in the shapes of a and b."""
    is_square = all(part.shape.rows == part.shape.cols for part in (a, b))
    match seed.op, seed.args:
        case "kron", (c, d) if (c.shape, d.shape) == (a.shape, b.shape):
            return c, d
        case "eye", _ if is_square:
            return make("eye", build.rows(a)), make("eye", build.rows(b))
        case "inv" | "transpose", (inner,) if is_square and (found := _as_kronecker(inner, a, b)):
            return make(seed.op, found[0]), make(seed.op, found[1])
        case "mul", (scale, inner) if scale.is_scalar and (found := _as_kronecker(inner, a, b)):
            return mul(scale, found[0]), found[1]
    return None


def _kron(back: Pullback, node: Node, seed: Node) -> Shares:
    a, b = node.args
    if not (found := _as_kronecker(seed, a, b)):
        return _entry_by_entry(back, node, seed)
    return [_to(a, mul(total(mul(found[1], b)), found[0])), _to(b, mul(total(mul(found[0], a)), found[1]))]


def _matrix(_: Pullback, node: Node, seed: Node) -> Shares:
    for position, entry in enumerate(node.args):
        yield _to(entry, build.index(seed, *[build.number(place + 1) for place in divmod(position, node.columns)]))


def _band(seed: Node, before: Node, thickness: Node, downward: bool) -> Node:
    first = add(before, ONE)
    chosen = first if thickness is ONE else build.span(first, add(before, thickness))
    return build.index(seed, chosen, ALL) if downward else build.index(seed, ALL, chosen)


def _concatenation(back: Pullback, node: Node, seed: Node) -> Shares:
    before = ZERO
    for block in node.args:
        thickness = (build.rows if node.op == "vcat" else build.cols)(back.like(block))
        yield _to(block, _band(seed, before, thickness, node.op == "vcat"))
        before = add(before, thickness)


def _fold(back: Pullback, node: Node, seed: Node) -> Shares:
    variable, source, body, condition = node.args
    if variable in seed.free or variable in node.free:
        other = fresh_local(variable.name, seed, node, variable, shape=variable.shape)
        body, condition = (substitute(part, {variable: other}) for part in (body, condition))
        variable = other
    if node.kind != "sum":
        size = body.shape[node.kind == "hcat"]
        if source.op != "span" or condition is not ALWAYS or node.shape[node.kind == "hcat"].unknown:
            yield from _entry_by_entry(back, node, seed)
            return
        thickness = build.size_node(size)
        seed = _band(seed, mul(build.sub(variable, source.args[0]), thickness), thickness, node.kind == "vcat")
    for part, shares in back.shares(body, seed, variable).items():
        for share in shares:
            yield part, _over_loop(back, part, share, build.fold("sum", variable, source, ZERO, condition))


def _integral(back: Pullback, node: Node, seed: Node) -> Shares:
    """The gradient of an integral or an infinite sum is that of its body, under the same sign."""
    old, body, *ends = node.args
    variable = fresh_local(old.name, seed, node, shape=old.shape)
    for part, shares in back.shares(substitute(body, {old: variable}), seed).items():
        yield part, Share(make(node.op, variable, back.assemble(part, shares), *ends))


def _over_loop(back: Pullback, part: Node, share: Share, loop: Node) -> Share:
    """The share of one iteration, added up over the loop."""
    variable, source, _, condition = loop.args
    value, selectors = share.value, [share.down, share.across]
    varying = [axis for axis in (0, 1) if variable in selectors[axis].free]
    if len(varying) == 1 and selectors[varying[0]] is variable and source.op == "span" and condition is ALWAYS:
        (axis,) = varying
        selectors[axis] = ALL if back.tidy.covers(source, part.shape[axis]) else source
        return Share(build.fold("hcat" if axis else "vcat", variable, source, value), *selectors)
    value = _padded(back.like(part), share, varying)
    selectors = [ALL if axis in varying else selector for axis, selector in enumerate(selectors)]
    return Share(build.fold("sum", variable, source, value, condition), *selectors)


def _entry_by_entry(back: Pullback, node: Node, seed: Node) -> Shares:
    """The default rule: it runs a linear operation backwards by running it forwards on each unit tangent."""
    tangents = [variable for variable in node.free if variable in back.variables]
    zeros = {tangent: filled("zeros", back.variables[tangent]) for tangent in tangents}
    for tangent in tangents:
        variable = back.variables[tangent]
        unit, loops = ONE, []
        for kind, side in (("hcat", build.cols(variable)), ("vcat", build.rows(variable))):
            if side is not ONE:
                place = fresh_local("i", node, seed, unit)
                unit = times(units(side, place), unit) if kind == "vcat" else transpose(units(side, place))
                loops.append((kind, place, build.span(ONE, side)))
        value = total(mul(seed, substitute(node, {**zeros, tangent: unit})))
        for kind, place, source in loops:
            value = build.fold(kind, place, source, value)
        yield tangent, Share(value)


def _cases(back: Pullback, node: Node, seed: Node) -> Shares:
    """Each branch is run backwards inside its own case, as it may have no value outside."""
    condition, *branches = node.args[:3]
    weight, inner = (seed, ONE) if node.is_scalar else (ONE, seed)
    found = [back.shares(part, _to(part, inner)[1].value) if back.is_linear(part) else {} for part in branches]
    join = [part if part.is_scalar else make("norm", part) for part in node.args[3:]]
    for tangent in {**found[0], **found[1]}:
        pieces = [back.assemble(tangent, shares[tangent]) if tangent in shares else ZERO for shares in found]
        yield tangent, Share(mul(weight, make("cases", condition, *pieces, *join)))


def _unary(backwards: Callable[[Node], Node]) -> Callable[[Pullback, Node, Node], Shares]:
    return lambda _, node, seed: [_to(node.args[0], backwards(seed))]


def _binary(backwards: Callable[[Node, Node, Node], Iterable[Node]]) -> Callable[[Pullback, Node, Node], Shares]:
    """`backwards(seed, a, b)` gives the gradients by a and, if the operation is linear in it, by b."""
    return lambda _, node, seed: map(_to, node.args, backwards(seed, *node.args))


def _total(back: Pullback, node: Node, seed: Node) -> Shares:
    """The backward rule for a sum of all the entries, or for a trace."""
    like = back.like(node.args[0])
    yield _to(node.args[0], mul(seed, make("eye", build.rows(like)) if node.op == "tr" else filled("ones", like)))


RULES: dict[str, Callable[[Pullback, Node, Node], Shares]] = {
    "add": _binary(lambda seed, a, b: (seed, seed)),
    "sub": _binary(lambda seed, a, b: (seed, neg(seed))),
    "neg": _unary(neg),
    "mul": _binary(lambda seed, a, b: (mul(seed, b), mul(seed, a))),
    "div": _binary(lambda seed, a, b: (build.div(seed, b),)),
    "matmul": _binary(lambda seed, a, b: (times(seed, transpose(b)), times(transpose(a), seed))),
    "transpose": _unary(transpose),
    **dict.fromkeys(("only", "reduce", "tr"), _total),
    "diag": _diag,
    "diagonal": _unary(lambda seed: make("diag", seed)),
    "vec": lambda back, node, seed: [_to(node.args[0], _unstacked(seed, back.like(node.args[0])))],
    "kron": _kron,
    "matrix": _matrix,
    **dict.fromkeys(("hcat", "vcat"), _concatenation),
    "index": lambda _, node, seed: [(node.args[0], Share(seed, *node.args[1:]))],
    "fold": _fold,
    "cases": _cases,
    **dict.fromkeys(("integral", "series"), _integral),
}
