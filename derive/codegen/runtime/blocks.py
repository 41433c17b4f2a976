"""Does large work a block at a time, so that it stays in the processor's cache, and shares the blocks among threads.

`products` is how many multiplications the matrix products of a block make for each row, or for each entry of a tile.
Where they are many, the blocks are large and are taken one at a time, and BLAS shares out each product by itself.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any

import numpy as np

WHOLE_AXIS = slice(None)
BLOCK_ENTRIES = 160_000
TILE_SIDE = 192
ONE_THREAD_PRODUCTS = 520_000


class Sample:
    """While it runs a function, each long sum over rows is estimated from evenly spaced runs: 1/`stride` of them."""

    def __init__(self, stride: int) -> None:
        self.stride, self.was_taken = stride, False

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        token = SAMPLE.set(self)
        try:
            return function(*arguments)
        finally:
            SAMPLE.reset(token)


SAMPLE = ContextVar[Any]("sample", default=None)


def on_threads(work: Callable[[Any], Any], jobs: Sequence[Any], wanted: bool = True) -> list[Any]:
    """The result of each job, in order, so that a sum of them is the same however many threads there are."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    threads = min(cores, len(jobs), int(limit) if limit.isdecimal() else 8)
    if threads < 2 or not wanted:
        return list(map(work, jobs))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda context, job: context.run(work, job), [copy_context() for _ in jobs], jobs))


def slices_of(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def dot_of(left: np.ndarray, right: np.ndarray) -> Any:
    """left @ right, for a block. It keeps to the thread that calls it, as BLAS's threads would fight with ours."""
    if left.ndim == right.ndim == 2 and left.size * right.shape[1] > ONE_THREAD_PRODUCTS // 10:
        return product_in_pieces(left, right)
    if left.ndim == right.ndim == 1 and len(left) > 10_000:
        return np.einsum("i,i", left, right)
    # `dot` lets other threads run however small its result is, but it would copy a slice that `@` reads in place.
    return left.dot(right) if left.flags.forc and right.flags.forc else left @ right


def product_in_pieces(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product, cut along its longest side into pieces that BLAS does not share out, if they are not too thin."""
    (height, inner), width = left.shape, right.shape[1]
    longest = max(height, inner, width)
    step = min(longest, ONE_THREAD_PRODUCTS * longest // (height * inner * width))
    if step < 32:
        return left @ right
    if width > max(height, inner):
        return product_in_pieces(right.T, left.T).T
    # A matrix times its own transpose goes to a routine that takes threads at any size.
    right = right.copy(order="K") if np.may_share_memory(left, right) and height == width else right
    whole = longest - longest % step
    if inner == longest:
        pieces = left[:, :whole].reshape(height, -1, step).transpose(1, 0, 2) @ right[:whole].reshape(-1, step, width)
        return pieces.sum(0) + left[:, whole:] @ right[whole:]
    result = np.empty((height, width), left.dtype)
    np.matmul(left[:whole].reshape(-1, step, inner), right, out=result[:whole].reshape(-1, step, width))
    np.matmul(left[whole:], right, out=result[whole:])
    return result


def row_blocks(size: int, width: int, products: int, groups: int) -> tuple[list[list[slice]], bool]:
    """Groups of blocks, and whether threads should share them."""
    is_light = products <= 64 * width
    blocks = slices_of(size, max(BLOCK_ENTRIES * (1 if is_light else 16) // width, 1))
    return [blocks[part] for part in slices_of(len(blocks), -(-len(blocks) // groups))], is_light


def sum_blocks(block: Callable[[slice], Any], size: int, width: int, products: int = 0) -> Any:
    """The sum of `block(rows)` over blocks of rows. `width` is how many numbers the work holds for each row."""
    if size * width <= 2 * BLOCK_ENTRIES:
        return block(WHOLE_AXIS)
    groups, is_light = row_blocks(size, width, products, 8)
    scale = 1.0
    if (sample := SAMPLE.get()) and (stride := min(sample.stride, size // max(200 * width, 2000))) > 1:
        sample.was_taken = True
        runs = slices_of(size // stride, min(size // stride // 16, groups[0][0].stop))
        runs = [slice(run.start * stride, run.start * stride + run.stop - run.start) for run in runs]
        groups, scale = [runs[first::4] for first in range(4)], size / (size // stride)
    return sum(on_threads(lambda group: sum(map(block, group)), groups, is_light)) * scale


def stack_blocks(
    block: Callable[[slice], np.ndarray], shape: tuple[int, ...], axis: int, width: int, products: int = 0
) -> np.ndarray:
    """The array whose slices along the axis are `block(rows)`."""
    if shape[axis] * width <= 2 * BLOCK_ENTRIES:
        return block(WHOLE_AXIS)
    result = np.empty(shape)

    def fill(group: list[slice]) -> None:
        for rows in group:
            result[(WHOLE_AXIS,) * axis + (rows,)] = block(rows)

    on_threads(fill, *row_blocks(shape[axis], width, products, 32))
    return result


def tile_slices(height: int, width: int, products: int) -> tuple[list[slice], list[slice], bool]:
    """The rows and the columns of the tiles, and whether threads should share them."""
    is_light = products <= 64
    side = TILE_SIDE * (1 if is_light else 4)
    return slices_of(height, side**2 // min(width, side)), slices_of(width, side**2 // min(height, side)), is_light


def fill_tiles(
    tile: Callable[[slice, slice], np.ndarray], height: int, width: int, products: int = 0, symmetric: bool = False
) -> np.ndarray:
    """The matrix whose parts are `tile(rows, columns)`. Of a symmetric one, half is computed."""
    if height * width <= 64:
        return tile(WHOLE_AXIS, WHOLE_AXIS)
    result, (down, across, is_light) = np.empty((height, width)), tile_slices(height, width, products)

    def fill(rows: slice) -> None:
        place = down.index(rows)
        # Neighbouring strips run in opposite directions, so that their threads do not both fault in the same pages.
        for columns in across[: place + 1][:: (-1) ** place] if symmetric else across:
            result[rows, columns] = part = tile(rows, columns)
            if symmetric:
                mirrored = part.T if columns != rows else np.where(np.tri(len(part), dtype=bool), part, part.T)
                result[columns, rows] = mirrored

    on_threads(fill, down[::-1], is_light)
    return result


def sum_tiles(tile: Callable[[slice, slice], np.ndarray], height: int, width: int, products: int = 0) -> np.ndarray:
    """For each block of rows, the sum of `tile(rows, columns)` over the columns. No whole matrix is ever held."""
    if height * width <= TILE_SIDE**2:
        return tile(WHOLE_AXIS, WHOLE_AXIS)
    down, across, is_light = tile_slices(height, width, products)
    return np.concatenate(on_threads(lambda rows: sum(tile(rows, columns) for columns in across), down, is_light))
