"""Proofs about partitioned matrices: the blocks by name, the Schur complement, and the inverse in blocks."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

from derive.algebra.normal import inverses, matrices, partition, words
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ZERO
from derive.algebra.written import added, multiplied, product_of, terms
from derive.core import build
from derive.core.idioms import inverse_of
from derive.core.steps import Assertion, Link, Step, listed
from derive.core.substitute import transform, with_parts
from derive.core.tree import Node, Shape
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.identity_steps import between
from derive.explain.proofs.rewriting.block_laws import Grid, from_blocks
from derive.prove.bounding.form_steps import quadratic_form
from derive.prove.bounding.proof_phrases import PROOF
from derive.prove.refolding import Names
from derive.syntax.assertions import asserted, sentence


class Blocks:
    def __init__(self, bench: Workbench) -> None:
        self.bench, self.ctx, self.setting = bench, bench.ctx, bench.setting
        # What is said of each partitioned matrix that is inverted, and its inverse in blocks.
        self.steps: list[Step] = []
        self.inverses: dict[Node, Grid] = {}
        self.complements: dict[Node, Node] = {}

    def _is_cut(self, size: Node) -> bool:
        return self.bench.value(size) in self.ctx.cuts

    def _read(self, node: Node) -> Grid:
        """The blocks, as the normal form writes them."""
        m, cuts = self.bench.matrix(node), self.ctx.cuts
        down, across = (
            [(ZERO, cuts[n]), (cuts[n], n - cuts[n])] if n in cuts else [(ZERO, n)] for n in (m.rows, m.cols)
        )
        return [[self._written(matrices.block(m, *rows, *cols)) for cols in across] for rows in down]

    def _written(self, m: Matrix) -> Node:
        return self.setting.writer.matrix(m, settled=True)

    def _pivoted(self, matrix: Node) -> tuple[Node, Node, Node, Node]:
        """The pivot, the blocks beside and below it, and its Schur complement by name."""
        a, b, c, d = map(self._written, matrices.quarters(self.bench.matrix(matrix)))
        if matrix not in self.complements:
            value = build.sub(d, _times(c, inverse_of(a), b))
            taken = [letter.name for letter in self.complements.values()]
            letter = build.make("call", value, name=self.bench.index("scr" if value.is_scalar else "SMZ", taken).name)
            self.complements[matrix] = letter
            self.steps.append(Step(("The Schur complement of ", a, " in ", matrix, " is"), letter, (Link("=", value),)))
        return a, b, c, self.complements[matrix]

    def _is_partitioned(self, node: Node) -> bool:
        if node.op not in ("inv", "det") or not self._is_cut(build.rows(node.args[0])):
            return False
        return inverses.is_invertible(matrices.quarters(self.bench.matrix(node.args[0]))[0])

    def _grid(self, node: Node) -> Grid:
        if not any(map(self._is_partitioned, node.walk())):
            return self._read(node)
        if node.op == "inv" and node not in self.inverses and self._is_partitioned(node):
            a, b, c, s = self._pivoted(node.args[0])
            a, s, turn = inverse_of(a), inverse_of(s), self.ctx.pivot
            rows = [[build.add(a, _times(a, b, s, c, a)), _times(_MINUS, a, b, s)], [_times(_MINUS, s, c, a), s]]
            self.inverses[node] = [row[::turn] for row in rows[::turn]]
            whole = Link("=", from_blocks(self.inverses[node]))
            self.steps.append(Step(("By the formula for the inverse of a partitioned matrix",), node, (whole,)))
        if node in self.inverses:
            return self.inverses[node]
        if node.op == "matmul":
            left, right = map(self._grid, node.args)
            return [[_dot(row, column) for column in zip(*right)] for row in left]
        is_whole = not self._is_cut(build.rows(node)) and not self._is_cut(build.cols(node))
        return [[self.opened(node)]] if is_whole else self._read(node)

    def opened(self, node: Node) -> Node:
        """The node with each part that reads a partitioned inverse or determinant written in the blocks."""
        if not any(map(self._is_partitioned, node.walk())) or None in node.scopes():
            return node
        if node.op == "det" and self._is_partitioned(node):
            a, _, _, s = self._pivoted(node.args[0])
            return build.mul(*[part if part.is_scalar else build.make("det", part) for part in (a, s)])
        if node.op == "index":
            blocks = (block for row in self._grid(node.args[0]) for block in row)
            return next((block for block in blocks if self.bench.same(block, node)), node)
        if self._is_partitioned(node) or (node.op == "matmul" and self._is_cut(build.cols(node.args[0]))):
            return from_blocks(self._grid(node))
        return build.rebuild(node, [self.opened(arg) for arg in node.args])

    def as_block(self, node: Node) -> Node:
        """A slice of a declared array as the normal form writes it, so that B and Bᵀ are seen to be one block."""
        is_slice = node.op == "index" and node.args[0] in self.bench.reader.stand_ins and not node.reads_locals
        return self._written(self.bench.matrix(node)) if is_slice and not node.is_scalar else node

    def updated(self, node: Node) -> Node:
        """The node with each entry worked out that reads the inverse of a matrix to which one block adds rank one."""
        writer, entries = self.setting.writer, dict[Node, None]()
        for inverse in (part for part in node.walk() if part.op == "inv" and not part.reads_locals):
            m = self.bench.matrix(inverse.args[0])
            update = m.rows not in self.ctx.cuts and inverses.rank_one_update(self.ctx, words.read(m), m.rows)
            if update and inverse.args[0].free.keys() & self.bench.reader.stand_ins.keys():
                old, change = map(self._written, update)
                first = build.make("inv", old)
                scale = build.add(build.ONE, writer.scalar((self.bench.matrix(first) @ update[1]).trace()))
                formula = build.sub(first, build.div(_times(first, change, first), scale))
                links = (
                    Link("=", build.make("inv", build.add(old, change)), ("multiply by blocks",)),
                    Link("=", formula, ("the Sherman–Morrison formula",)),
                )
                self.steps.append(Step(PROOF, inverse, links))
                entries |= dict.fromkeys(x for x in node.walk() if x.op == "index" and inverse in x.walk())
        values = {x: writer.factored(self.bench.value(x)) for x in entries if x.is_scalar}
        return with_parts(node, values)

    def without_letters(self, node: Node) -> Node:
        return transform(node, lambda part: part.args[0] if part in self.complements.values() else part)


_MINUS = build.number(-1)


def _is_positive(node: Node) -> Assertion:
    return asserted("compared", build.compare(">", node, build.ZERO)) if node.is_scalar else asserted("pd", node)


def _times(*parts: Node) -> Node:
    return product_of(parts).node()


def _dot(row: Iterable[Node], column: Iterable[Node]) -> Node:
    pairs = list(zip(row, column))
    return added((a.times(b) for pair in pairs for a, b in product(*map(terms, pair))), multiplied(pairs[0]))


def by_blocks(bench: Workbench) -> list[Step] | None:
    """An equation, by writing each side in the blocks."""
    setting, blocks = bench.setting, Blocks(bench)
    parts = [transform(_with_plain_ranges(bench, part), blocks.as_block) for part in setting.parts]
    ends = [blocks.opened(blocks.updated(part)) for part in parts]
    if not blocks.steps or not all(map(bench.same, ends, parts)):
        return None
    steps = [*[search.step for search in setting.solved], *blocks.steps]
    for side, part, end in zip(setting.stated, parts, ends):
        reason = "the determinant is that of the block times that of its Schur complement"
        link = Link("=", end, (reason if part.contains("det") else "read off the blocks",))
        steps += [Step(("So",), side, (link,))] * (end is not part and part not in blocks.inverses)
    if blocks.without_letters(ends[0]) is not blocks.without_letters(ends[1]):
        first, last = ends if ends[0] is not parts[0] else ends[::-1]
        rest = between(setting, first, last, ("Then",))
        if len(rest) == 1 and rest[0].start is steps[-1].lines[-1] and steps[-1].caption == ("So",):
            rest = [steps[-1]._replace(links=steps.pop().links + rest[0].links)]
        steps += rest
    return list(map(Names(setting).step, steps))


def by_corner(bench: Workbench) -> list[Step] | None:
    """A diagonal block of a definite matrix, by the whole matrix's form at a vector padded with zeros."""
    (stated,), (block,) = bench.setting.stated, bench.setting.parts
    if block.op != "index" or not bench.reader.semidefinite.get(whole := block.args[0]):
        return None
    v = bench.fresh("vzuh", Shape(block.shape.rows, build.SINGLE))
    rest = build.make("zeros", build.size_node(whole.shape.rows.plus(block.shape.rows, -1)), build.ONE)
    start, caption = quadratic_form(stated, v), ("For any vector ", build.compare("!=", v, build.ZERO))
    for form in (quadratic_form(whole, build.make("vcat", *parts)) for parts in ((v, rest), (rest, v))):
        if bench.same(form, start):
            links = (Link("=", form, ("multiply by blocks",)), Link(">", build.ZERO, (whole, " is positive definite")))
            step = Step(caption, start, links, supposes=(build.compare(">", build.make("norm", v), build.ZERO),))
            return [step, sentence("It is symmetric too, so ", asserted("pd", stated), ".")]
    return None


def with_blocks_named(bench: Workbench, steps: list[Step]) -> list[Step]:
    """The steps with a name for each block of a declared array, after a sentence that gives the names."""
    setting, sheet = bench.setting, bench.setting.sheet
    own = {_key(bench.unfolded(node)): node for node in map(sheet.node, setting.used_names) if bench.opened(node)}
    names, said = dict[object, Node](), []
    for whole in (node for node in bench.reader.stand_ins if node.op == "name"):
        down, across = (partition.picks(bench.reader, size(whole)) for size in (build.rows, build.cols))
        grid: Grid = [[] for _ in down]
        for (i, row), (j, column) in product(enumerate(down), enumerate(across)):
            block = build.index(whole, row, column)
            marks = f"{'ab'[i] * (len(down) > 1)}{'ab'[j] * (len(across) > 1)}"
            letter = f"{whole.name}_{marks}"
            is_free = "_" not in whole.name and not {letter, whole.name + marks} & {*sheet.symbols, *sheet.definitions}
            name = build.make("call", block, name=letter) if is_free and not block.is_scalar else block
            if j < i and bench.same(block, build.transpose(build.index(whole, column, row))):
                name = build.transpose(grid[j][i])
            grid[i].append(names.setdefault(_key(block), own.get(_key(block), name)))
        said += [(build.compare("=", whole, from_blocks(grid)),)] * (len(down) + len(across) > 2)

    def named(node: Node) -> Node:
        return transform(_with_plain_ranges(bench, node), lambda part: names.get(_key(part), part))

    if setting.relation != "=":
        blocks = Blocks(bench)
        for part in setting.parts:
            blocks.opened(_with_plain_ranges(bench, part))
        definite = [s for m, s in blocks.complements.items() if bench.reader.semidefinite.get(m)]
        why = [sentence("As the Schur complement in a definite matrix, ", _is_positive(s), ".") for s in definite]
        steps = [*map(Names(setting).step, blocks.steps), *why, *steps]
    steps = [step.with_nodes(named) for step in steps]
    rest = [step._replace(caption=("Then",)) if step.caption == PROOF else step for step in steps]
    return [Step(("Partition ", *listed(said), ":")), *rest] if said else steps


def _with_plain_ranges(bench: Workbench, node: Node) -> Node:
    """The node with each range that selects a block written in one way, even where the sheet has named it."""

    def plain(pick: Node) -> Node:
        own = bench.unfolded(pick) if pick.op == "name" else pick
        ends = [build.to_size(end) for end in own.args] if own.op == "span" and not own.reads_locals else []
        is_block = ends and bench.is_positive(build.size_node(build.span_length(*own.args)))
        return build.span(*map(build.size_node, ends)) if is_block else pick

    return transform(node, lambda x: build.index(x.args[0], *map(plain, x.args[1:])) if x.op == "index" else x)


def _key(node: Node) -> object:
    """The same for slices that differ only in the order of the terms of their ends."""
    if node.op != "index":
        return node
    ends = [pick.args if pick.op == "span" else [pick] for pick in node.args[1:]]
    return node.args[0], *[tuple(map(build.to_size, pair)) for pair in ends]
