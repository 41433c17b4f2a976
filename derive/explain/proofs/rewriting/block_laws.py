"""Rewrites of matrices that are written in blocks, or in their entries."""

from __future__ import annotations

from derive.algebra.written import (
    Chain,
    added,
    heads_in,
    inside_squared_norm,
    key,
    on_chains,
    product,
    product_of,
    terms,
)
from derive.core import build
from derive.core.idioms import identity_for
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.entry_laws import entry
from derive.explain.proofs.rewriting.matrix_laws import transposed_terms

Grid = list[list[Node]]
MOST_BLOCKS = 9


def _flipped(grid: Grid) -> Grid:
    return [list(column) for column in zip(*grid)]


def _grid(node: Node) -> Grid | None:
    """The blocks, row by row, if they line up."""
    if node.op == "matrix":
        grid = [list(node.args[at : at + node.columns]) for at in range(0, len(node.args), node.columns)]
    elif node.op in ("vcat", "hcat"):
        across = "hcat" if node.op == "vcat" else "vcat"
        grid = [list(arg.args) if arg.op == across else [arg] for arg in node.args]
        if len(set(map(len, grid))) > 1:
            return None
        grid = grid if node.op == "vcat" else _flipped(grid)
    else:
        return None
    shapes = [(block.shape, row[0].shape.rows, top.shape.cols) for row in grid for block, top in zip(row, grid[0])]
    is_aligned = all(shape == (rows, cols) and not shape.unknown for shape, rows, cols in shapes)
    return grid if is_aligned and len(shapes) <= MOST_BLOCKS else None


def _entries(node: Node) -> Grid | None:
    """The entries of an array of a small known size."""
    if node.op == "matrix":
        return _grid(node)
    rows, cols = build.rows(node), build.cols(node)
    if not (rows.is_integer and cols.is_integer and 1 < rows.value * cols.value <= MOST_BLOCKS):
        return None
    if node.op in ("vcat", "hcat"):
        parts = [grid for arg in node.args if (grid := [[arg]] if arg.is_scalar else _entries(arg))]
        lines = [line for grid in parts for line in (grid if node.op == "vcat" else _flipped(grid))]
        return None if len(parts) < len(node.args) else lines if node.op == "vcat" else _flipped(lines)
    places = [[build.number(at + 1) for at in range(int(size.value))] for size in (rows, cols)]
    return [[entry(node, i, j) for j in places[1]] for i in places[0]]


def _beside(node: Node, other: Node) -> Grid | None:
    """The blocks; or, beside a matrix that has blocks, its entries or itself as one."""
    return _grid(node) or (_entries(node) if other.op == "matrix" else [[node]] if _grid(other) else None)


def from_blocks(grid: Grid) -> Node:
    blocks = [block for row in grid for block in row]
    if all(block.is_scalar for block in blocks):
        return build.scalar_or_matrix(blocks, len(grid[0]))
    rows = [row[0] if len(row) == 1 else build.make("hcat", *row) for row in grid]
    return rows[0] if len(rows) == 1 else build.make("vcat", *rows)


def transpose(node: Node, aim: Aim) -> Node | None:
    grid = _grid(node.args[0])
    return from_blocks([[transposed_terms(block) for block in row] for row in _flipped(grid)]) if grid else None


def multiply(node: Node, aim: Aim) -> Node | None:
    def block(row: list[Node], column: list[Node]) -> Node:
        return added(map(product_of, zip(row, column)), build.times(row[0], column[0]))

    def change(chain: Chain) -> Chain | None:
        for at in range(len(chain) - 1):
            a, b = _beside(chain[at], chain[at + 1]), _beside(chain[at + 1], chain[at])
            if a and b and [each.shape.cols for each in a[0]] == [row[0].shape.rows for row in b]:
                result = from_blocks([[block(row, column) for column in _flipped(b)] for row in a])
                return (*chain[:at], result, *chain[at + 2 :])
        return None

    return on_chains(node, change)


def _identity_like(grid: Grid) -> Grid | None:
    if [row[0].shape.rows for row in grid] != [block.shape.cols for block in grid[0]]:
        return None

    return [
        [identity_for(own) if i == j else added([], own) for j, own in enumerate(row)] for i, row in enumerate(grid)
    ]


def combine(node: Node, aim: Aim) -> Node | None:
    """A sum of multiples of such matrices, and of the identity, as one."""
    parts = terms(node)
    grids = [_grid(part.chain[0]) if len(part.chain) == 1 else None for part in parts]
    first = next(filter(None, grids), None)
    if not first:
        return None
    shapes = [[block.shape for block in row] for row in first]
    sums: list[list[list]] = [[[] for _ in row] for row in first]
    for part, grid in zip(parts, grids):
        grid = grid or (_identity_like(first) if [matrix.op for matrix in part.chain] == ["eye"] else None)
        if not grid or [[block.shape for block in row] for row in grid] != shapes:
            return None
        for row, totals in zip(grid, sums):
            for block, total in zip(row, totals):
                total.append(part.coefficient.times(product(block)))
    return from_blocks([[added(total, block) for total, block in zip(*rows)] for rows in zip(sums, first)])


def recognise(node: Node, aim: Aim) -> Node | None:
    """The identity or the zero matrix, by its name."""
    grid = _grid(node)
    if grid and not any(product(block).number for row in grid for block in row):
        return added([], node)
    unit = grid and _identity_like(grid)
    return (
        build.make("eye", build.rows(node))
        if grid and unit and key(from_blocks(unit)) == key(from_blocks(grid))
        else None
    )


def determinant(node: Node, aim: Aim) -> Node | None:
    """Along the first row."""

    def expanded(grid: Grid) -> Node:
        if len(grid) == 1:
            return grid[0][0]
        minors = [expanded([row[:j] + row[j + 1 :] for row in grid[1:]]) for j in range(len(grid))]
        return added([product_of(pair).scaled((-1) ** j) for j, pair in enumerate(zip(grid[0], minors))], node)

    (matrix,) = node.args
    is_wanted = matrix.op in ("matrix", "vcat", "hcat") or (matrix.op == "name" and "det" not in heads_in(aim.target))
    grid = _entries(matrix) if is_wanted and matrix not in aim.meanings else None
    return expanded(grid) if grid else None


def cofactors(node: Node, aim: Aim) -> Node | None:
    """Along the first column if that has more zeros, or else the first row. The minors stay determinants."""
    if node.args[0].op != "matrix" or len(grid := _grid(node.args[0]) or []) < 3:
        return None
    turn = _flipped if _flipped(grid)[0].count(build.ZERO) > grid[0].count(build.ZERO) else list
    first, *rest = turn(grid)
    minors = [build.make("det", from_blocks(turn([row[:j] + row[j + 1 :] for row in rest]))) for j in range(len(grid))]
    return added([product_of(pair).scaled((-1) ** j) for j, pair in enumerate(zip(first, minors))], node)


def trace(node: Node, aim: Aim) -> Node | None:
    grid = _grid(node.args[0]) if node.args[0].op == "matrix" else None
    return added([product(row[at]) for at, row in enumerate(grid)], node) if grid else None


def squared_norm(node: Node, aim: Aim) -> Node | None:
    stacked = inside_squared_norm(node)
    if not stacked or stacked.op not in ("vcat", "hcat"):
        return None
    sizes = [block if block.is_scalar else build.make("norm", block) for block in stacked.args]
    return added([product(size).raised(2) for size in sizes], node)


def written_out(node: Node) -> Node:
    """A letter of a small known size as the table of its entries."""
    if node.op == "index" and node.is_scalar and node.args[0].op == "matrix":
        return entry(node.args[0], node.args[1], node.args[2])
    grid = _entries(node) if node.op == "name" else None
    return from_blocks(grid) if grid else node
