"""Proves an equation in Kronecker products and vec from their definitions, at one entry of one block."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise, starmap

from derive.algebra.written import key, product_of
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_local
from derive.core.tree import SINGLE, Node
from derive.explain.proofs.rewriting.aim import Checker
from derive.explain.proofs.rewriting.entry_laws import entry
from derive.explain.proofs.rewriting.rewrite_search import route
from derive.prove.setting import Setting

_BLOCKED = ("kron", "vec")
# An index within each level of blocks, the outermost first, with the size that it runs to.
_Place = Sequence[tuple[Node, Node]]


def _levels(node: Node, axis: int) -> list[Node]:
    """The sizes whose product is the number of the node's rows (0) or columns (1)."""
    if node.shape[axis] == SINGLE:
        return []
    match node.op, node.args:
        case "kron", (a, b):
            return _levels(a, axis) + _levels(b, axis)
        case "vec", (a,):
            return _levels(a, 1) + _levels(a, 0)
        case "transpose", (a,):
            return _levels(a, 1 - axis)
        case "matmul", args:
            return _levels(args[axis], axis)
        case op, args if op in SPREADING:
            return max((_levels(arg, axis) for arg in args), key=len)
    return [build.size_node(node.shape[axis])]


def _position(place: _Place) -> Node:
    def inside(block: Node, level: tuple[Node, Node]) -> Node:
        return build.add(build.mul(build.sub(block, build.ONE), level[1]), level[0])

    return reduce(inside, place[1:], place[0][0]) if place else build.ONE


def _new_place(sizes: list[Node], *around: Node) -> _Place:
    place: list[tuple[Node, Node]] = []
    for size in sizes:
        place.append((fresh_local("i", *around, *[index for index, _ in place]), size))
    return place


def _summed(place: _Place, term: Node) -> Node:
    return reduce(
        lambda body, level: build.fold("sum", level[0], build.span(build.ONE, level[1]), body), place[::-1], term
    )


def _entry(node: Node, down: _Place, across: _Place) -> Node:
    around = [node, *[index for index, _ in (*down, *across)]]
    match node.op if node.contains(*_BLOCKED) else "", node.args:
        case "kron", (a, b):
            rows, cols = len(_levels(a, 0)), len(_levels(a, 1))
            return product_of([_entry(a, down[:rows], across[:cols]), _entry(b, down[rows:], across[cols:])]).node()
        case "vec", (a,):
            cols = len(_levels(a, 1))
            return _entry(a, down[cols:], down[:cols])
        case "transpose", (a,):
            return _entry(a, across, down)
        case "matmul", (a, b):
            inner = _new_place(max(_levels(a, 1), _levels(b, 0), key=len), *around)
            return _summed(inner, product_of([_entry(a, down, inner), _entry(b, inner, across)]).node())
        case "tr", (a,):
            return _summed(inner := _new_place(_levels(a, 0), *around), _entry(a, inner, inner))
        case "norm", (a,):
            place, rows = _new_place(_levels(a, 0) + _levels(a, 1), *around), len(_levels(a, 0))
            return build.entrywise(
                "sqrt", _summed(place, build.power(_entry(a, place[:rows], place[rows:]), build.TWO))
            )
        case op, args if op in SPREADING:
            return build.rebuild(node, [_entry(arg, *((), ()) if arg.is_scalar else (down, across)) for arg in args])
    return entry(node, _position(down), _position(across))


def by_block_entries(setting: Setting, left: Node, right: Node) -> list[Step]:
    if not (left.contains(*_BLOCKED) or right.contains(*_BLOCKED)) or left.shape.unknown:
        return []
    places = []
    for axis in (0, 1):
        sizes = max(_levels(left, axis), _levels(right, axis), key=len)
        indices = [setting.ctx.index(setting.reader.scalar(setting.unfolded(size))) for size in sizes]
        places.append(list(zip(map(setting.writer.local, indices), sizes)))
    start, end = (side if side.is_scalar else build.index(side, *map(_position, places)) for side in (left, right))
    first, last = (_entry(side, *places) for side in (left, right))
    if first.contains(*_BLOCKED) or last.contains(*_BLOCKED):
        return []
    found = None if key(first) == key(last) else route(setting, first, last, in_entries=True)

    def definitions(side: Node) -> tuple[str]:
        used = [sign for op, sign in zip(_BLOCKED, ("⊗", "vec")) if side.contains(op)]
        return (f"the definition{'s' * len(used[1:])} of {' and '.join(used)}" if used else "take the entry",)

    links = [Link("=", first, definitions(left))] * (first is not start)
    links += found.links() if found else [Link("=", last, ("rearrange",))] * (key(first) != key(last))
    links += [Link("=", end, definitions(right))] * (links[-1].node is not end)
    if not all(starmap(Checker(setting).confirms, pairwise([start, *[link.node for link in links]]))):
        return []
    return [
        Step(
            ("Write it in entries" if left.is_scalar else "Compare the entries of the two sides",), start, tuple(links)
        )
    ]
