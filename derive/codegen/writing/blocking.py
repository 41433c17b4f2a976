"""Finds the work that treats rows apart, and has it done a block of rows at a time.

A region is a term with the terms that only it needs, all of which can be cut along one axis, or along two for a
matrix of pairs. It becomes a function of the slices, so what stands between its inputs and its result is never whole.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import reduce
from heapq import heappop, heappush
from typing import NamedTuple

from derive.codegen.arrays.arithmetic import is_nonnegative, mul, sub
from derive.codegen.arrays.array_operations import OTHER, REAL, SLICE, WHOLE
from derive.codegen.arrays.array_terms import ONE, Tensor, Term, arranged, code, labelled, placeholders, variable, walk
from derive.codegen.arrays.contraction import is_distances
from derive.codegen.translate.term_rules import Program
from derive.codegen.writing.routines import is_symmetric, rewrite
from derive.core.functions import FUNCTIONS, Smoothness

# For each axis that is cut, where a term has it; None if it has not.
Cuts = tuple[int | None, ...]
_COSTLY = {name for name, record in FUNCTIONS.items() if record.smoothness is Smoothness.ANALYTIC} - {"sqrt"}
_COSTLY |= {"finite_exp", "expm1", "log1p", "log_sigmoid", "power"}


class Region(NamedTuple):
    root: Term
    # The wires of each term that are cut. Only the root's may be wires that it sums over.
    members: dict[Term, Cuts]
    inputs: list[tuple[Term, Cuts]]

    @property
    def is_sum(self) -> bool:
        return any(wire is not None and wire >= self.root.ndim for wire in self.members[self.root])

    @property
    def is_tiled(self) -> bool:
        return len(self.members[self.root]) == 2

    def gain(self) -> int:
        """A score of the arrays that are never made and of the slow functions that threads share; 0 if not worth it."""
        inner = [term for term in self.members if term is not self.root]
        spared = sum(term.ndim > 1 and term.op not in ("arrange", "join") for term in inner)
        costly = sum(term.op == "map" and term.detail in _COSTLY for term in self.members)
        if self.is_tiled:
            is_pairwise = all(None in cuts for _, cuts in self.inputs) and all(term.ndim <= 2 for term in self.members)
            has_product = any(term.op == "contract" or is_distances(term) for term in inner)
            is_worth = is_pairwise and bool(is_distances(self.root) or (spared and (costly or has_product)))
        elif self.is_sum:
            is_worth = bool(spared or (costly and len(inner) > 1))
        else:
            is_worth = bool(costly and len(inner) > 1) or any(term.ndim > max(self.root.ndim, 1) for term in inner)
        score = 10 * spared + 3 * costly + len(inner) + 8 * self.is_tiled
        weight = 4 if self.is_sum else 3 if self.is_tiled and is_symmetric(self.root) else 2
        return score * weight if is_worth else 0


def _can_cut(term: Term) -> bool:
    is_plain = term.op in ("map", "contract", "code", "join") or (term.op == "arrange" and len(term.args) == 1)
    return is_plain and bool(term.wiring) and all(len(set(wires)) == len(wires) for wires in term.wiring)


def _cuts_of(wires: tuple[int, ...], cuts: Cuts) -> Cuts:
    return tuple(wires.index(wire) if wire in wires else None for wire in cuts)


def _size(term: Term, wire: int | None) -> Term:
    return next(arg.size(wires.index(wire)) for arg, wires in zip(term.args, term.wiring) if wire in wires)


class _Finder:
    def __init__(self, program: Program) -> None:
        self.order = {term: place for place, term in enumerate(walk(*program.checks, program.result))}
        self.users: dict[Term, list[Term | None]] = defaultdict(list, {program.result: [None]})
        for term in self.order:
            for arg in term.args:
                self.users[arg].append(term)

    def regions(self) -> dict[Term, Region]:
        """The best regions that do not overlap, by their roots."""
        chosen: dict[Term, Region] = {}
        taken: set[Term] = set()
        while candidates := sorted(self._candidates(taken), key=Region.gain, reverse=True):
            for region in candidates:
                if taken.isdisjoint(region.members):
                    chosen[region.root] = region
                    taken.update(region.members)
        return chosen

    def _candidates(self, taken: set[Term]) -> Iterator[Region]:
        covered: set[tuple[Term, Cuts]] = set()
        for root in reversed(self.order):
            if root in taken or not _can_cut(root) or root.kind != REAL or root.op in ("arrange", "join"):
                continue
            wires = sorted({wire for wires in root.wiring for wire in wires})
            kept, summed = wires[: root.ndim], wires[root.ndim :] if root.op == "contract" else []
            choices: list[Cuts] = [(wire,) for wire in summed + kept]
            choices += [(row, column) for row in kept for column in summed] if summed else [(0, 1)] * (root.ndim == 2)
            for cuts in choices:
                if (root, cuts) not in covered and any(_size(root, wire).op != "constant" for wire in cuts):
                    region = self._grow(root, cuts, taken)
                    if region.gain():
                        covered.update(region.members.items())
                        yield region

    def _grow(self, root: Term, cuts: Cuts, taken: set[Term]) -> Region:
        region = Region(root, {}, [])
        wanted: dict[Term, dict[Cuts, None]] = {root: {cuts: None}}
        pending = [(-self.order[root], root)]
        while pending:
            term = heappop(pending)[1]
            cuts, *conflicting = wanted[term]
            is_private = all(user in region.members for user in self.users[term]) and term not in taken
            fits = _can_cut(term) and not conflicting and term.level == root.level
            fits = fits and all(any(wire in wires for wires in term.wiring) for wire in cuts)
            if term is not root and not (is_private and fits):
                region.inputs.extend((term, cuts) for cuts in wanted[term])
                continue
            region.members[term] = cuts
            for arg, wires in zip(term.args, term.wiring):
                if arg not in wanted:
                    heappush(pending, (-self.order[arg], arg))
                wanted.setdefault(arg, {})[_cuts_of(wires, cuts)] = None
        return region


def _largest(products: list[list[Term]], visit: Callable[[Term], Term]) -> Term:
    """The greatest of these products of sizes, without those that are plainly no greater than another."""
    kept: list[Counter[Term]] = []
    for product in sorted(map(Counter, products), key=Counter.total, reverse=True):
        if not any(product <= other for other in kept):
            kept.append(product)
    sizes = [reduce(mul, map(Tensor, product.elements()), ONE) for product in kept]
    sizes = [size for size in sizes if not any(is_nonnegative(sub(sub(other, size), ONE)) for other in sizes)] or [ONE]
    terms = [visit(size.term) for size in sizes]
    return terms[0] if len(terms) == 1 else code(f"max({placeholders(len(terms))})", *terms, kind=WHOLE)


def _blocked(region: Region, visit: Callable[[Term], Term], labels: dict[Term, str]) -> Term:
    root, cuts = region.root, region.members[region.root]
    slices = [variable(name, root.level + 1, kind=SLICE) for name in ("part", "columns")[: len(cuts)]]
    done: dict[Term, Term] = {}

    def cut(term: Term, positions: Cuts) -> Term:
        if term in region.members:
            if term not in done:
                done[term] = term.with_args(map(cut, term.args, [_cuts_of(wires, positions) for wires in term.wiring]))
                if term in labels and term is not root:
                    labels[done[term]] = labels[term]
            return done[term]
        places = {position: slices[which] for which, position in enumerate(positions) if position is not None}
        if not places:
            return visit(term)
        selectors = [places.get(axis, code(":")) for axis in range(max(places) + 1)]
        return Term("block", (visit(term), *selectors), None, term.dims, term.kind)

    def others(term: Term, positions: Cuts) -> list[Term]:
        return [term.size(axis) for axis in range(term.ndim) if axis not in positions]

    body, sizes = cut(root, cuts), [visit(_size(root, wire)) for wire in cuts]
    dims = [visit(root.size(axis)) for axis in range(root.ndim)]
    products = [term for term in region.members if is_distances(term) or (term.op == "contract" and term.ndim > 1)]
    wires = {term: sorted({*sum(term.wiring, ())}.difference(region.members[term])) for term in products}
    work = _largest([[_size(term, wire) for wire in wires[term]] for term in products], visit)
    extra = ", products={3}" * bool(products)
    result = labelled(body)
    if region.is_tiled and region.is_sum:
        # The rows that are kept must come first, for the parts to be stacked.
        axes = sorted(result.axes, key=lambda axis: result.axes.index(axis) != cuts[0])
        block = _function(arranged(result, axes), slices, labels, root)
        dims = [dims[result.axes.index(axis)] for axis in axes]
        stacked = code("sum_tiles({0}, {1}, {2}" + extra + ")", block, *sizes, work, dims=dims)
        return arranged(Tensor(stacked, tuple(axes)), result.axes)
    block = _function(body, slices, labels, root)
    if region.is_tiled:
        template = "fill_tiles({0}, {1}, {2}" + extra + ", symmetric=True" * is_symmetric(root) + ")"
        return code(template, block, *sizes, work, dims=dims)
    arrays = [pair for pair in (*region.members.items(), *region.inputs) if pair[1] != (None,)]
    width = _largest([others(*pair) for pair in arrays if pair[0] is not root or not region.is_sum], visit)
    if region.is_sum:
        return code("sum_blocks({0}, {1}, {2}" + extra + ")", block, *sizes, width, work, dims=dims)
    shape = code("(" + placeholders(root.ndim) + "," * (root.ndim == 1) + ")", *dims)
    return code(f"stack_blocks({{0}}, {{1}}, {cuts[0]}, {{2}}{extra})", block, shape, width, work, dims=dims)


def _function(body: Term, slices: list[Term], labels: dict[Term, str], root: Term) -> Term:
    function = Term("function", (body,), tuple(slices), kind=OTHER)
    labels[function] = f"{labels[root]}_block" if root in labels else "block"
    return function


def in_blocks(program: Program) -> Program:
    """The program with each region that gains by it computed a block at a time."""
    regions, labels = _Finder(program).regions(), dict(program.labels)
    result = rewrite(program, lambda old, new, visit: _blocked(regions[old], visit, labels) if old in regions else new)
    return result._replace(labels={**labels, **result.labels})
