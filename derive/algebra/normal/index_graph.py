"""The graph in which the factors of a term join its indices: its connected parts, and its symmetries."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from derive.algebra.normal.poly import Atom, Number

Factors = list[tuple[Atom, Number]]


def connected(indices: Sequence[Atom], factors: Iterable[tuple[Atom, Number]]) -> tuple[Factors, list]:
    """The factors that mention none of the indices, and the (indices, factors) of each part that they tie together."""
    parts: list[tuple[list[Atom], Factors]] = [([index], []) for index in indices]
    outside = []
    for pair in factors:
        touched = [part for part in parts if any(index in part[0] for index in pair[0].indices)]
        if not touched:
            outside.append(pair)
            continue
        for other in touched[1:]:
            touched[0][0].extend(other[0])
            touched[0][1].extend(other[1])
            parts.remove(other)
        touched[0][1].append(pair)
    return outside, parts


def alike(indices: Sequence[Atom], factors: Factors, marks: dict[Atom, int] | None = None) -> list[list[Atom]]:
    """The indices grouped by colour refinement of the graph, in an order that ignores their names."""
    colours: dict[Atom, tuple] = {index: ((marks or {}).get(index, 0), index.arg.order) for index in indices}
    count = 0
    while len(set(colours.values())) > count:
        palette = sorted(set(colours.values()))
        count = len(palette)
        if count == len(indices):
            break
        numbers = {index: palette.index(colour) for index, colour in colours.items()}
        seen: dict[Atom, list[tuple]] = {index: [] for index in indices}
        for atom, exponent in factors:
            roles = _roles(atom)
            others = tuple(sorted((role, numbers.get(index, -index.serial)) for role, index in roles))
            for role, index in roles:
                if index in seen:
                    seen[index].append((atom.outline, exponent, role, others))
        colours = {index: (numbers[index], tuple(sorted(seen[index]))) for index in indices}
    return [[index for index in indices if colours[index] == colour] for colour in sorted(set(colours.values()))]


def _roles(atom: Atom) -> list[tuple[int, Atom]]:
    if atom.kind != "entry":
        return [(0, index) for index in atom.indices]
    symmetric = "symmetric" in atom.matrix.properties
    return [(min(k, 1) if symmetric else k, index) for k, slot in enumerate(atom.args) for index in slot.indices]


def orders(indices: list[Atom], factors: Factors, marks: dict[Atom, int]) -> Iterator[list[Atom]]:
    """The orders of the indices that the shape of the sum leaves open."""
    groups = alike(indices, factors, marks) if len(indices) > 1 else [indices]
    tied = next((group for group in groups if len(group) > 1), None)
    if tied is None:
        yield [group[0] for group in groups]
        return
    for index in tied:
        yield from orders(indices, factors, {**marks, index: len(marks) + 1})
