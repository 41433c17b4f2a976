"""Does large work a block at a time, so that it stays in the processor's cache, and shares the blocks among threads."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

import numpy as np

WHOLE_AXIS = slice(None)
BLOCK_ENTRIES = 160_000
# A product of tiles this small stays on the thread that asks for it, and leaves the threads of BLAS asleep.
TILE_SIDE = 192


def on_threads(work: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    """The result of each job, in order, so that a sum of them is the same however many threads there are."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if min(cores, len(jobs)) < 2:
        return list(map(work, jobs))
    pool = ThreadPoolExecutor(min(cores, 8))
    try:
        return [future.result() for future in [pool.submit(copy_context().run, work, job) for job in jobs]]
    finally:
        pool.shutdown(cancel_futures=True)


def slices_of(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, max(step, 1))]


def sum_blocks(block: Callable[[slice], Any], size: int, width: int, products: int = 0) -> Any:
    """The sum of `block(rows)` over blocks of rows. `width` is how many numbers the work holds for each row."""
    if size * width <= 2 * BLOCK_ENTRIES:
        return block(WHOLE_AXIS)
    blocks = slices_of(size, max(BLOCK_ENTRIES // width, 1))
    return sum(on_threads(lambda part: sum(map(block, blocks[part])), slices_of(len(blocks), -(-len(blocks) // 8))))


def stack_blocks(
    block: Callable[[slice], np.ndarray], shape: tuple[int, ...], axis: int, width: int, products: int = 0
) -> np.ndarray:
    """The array whose slices along the axis are `block(rows)`."""
    if shape[axis] * width <= 2 * BLOCK_ENTRIES:
        return block(WHOLE_AXIS)
    result, blocks = np.empty(shape), slices_of(shape[axis], max(BLOCK_ENTRIES // width, 1))

    def fill(part: slice) -> None:
        for rows in blocks[part]:
            result[(WHOLE_AXIS,) * axis + (rows,)] = block(rows)

    on_threads(fill, slices_of(len(blocks), -(-len(blocks) // 32)))
    return result


def fill_tiles(
    tile: Callable[[slice, slice], np.ndarray], height: int, width: int, products: int = 0, symmetric: bool = False
) -> np.ndarray:
    """The matrix whose parts are `tile(rows, columns)`. Of a symmetric one, half is computed."""
    if height * width <= TILE_SIDE**2:
        return tile(WHOLE_AXIS, WHOLE_AXIS)
    result = np.empty((height, width))

    def fill(rows: slice) -> None:
        for columns in slices_of(rows.stop if symmetric else width, TILE_SIDE**2 // min(height, TILE_SIDE)):
            result[rows, columns] = part = tile(rows, columns)
            if symmetric:
                result[columns, rows] = part.T if columns != rows else np.triu(part) + np.triu(part, 1).T

    on_threads(fill, slices_of(height, TILE_SIDE**2 // min(width, TILE_SIDE))[::-1])
    return result


def sum_tiles(tile: Callable[[slice, slice], np.ndarray], height: int, width: int, products: int = 0) -> np.ndarray:
    """For each block of rows, the sum of `tile(rows, columns)` over the columns. No whole matrix is ever held."""
    if height * width <= TILE_SIDE**2:
        return tile(WHOLE_AXIS, WHOLE_AXIS)
    across = slices_of(width, TILE_SIDE**2 // min(height, TILE_SIDE))
    down = slices_of(height, TILE_SIDE**2 // min(width, TILE_SIDE))
    return np.concatenate(on_threads(lambda rows: sum(tile(rows, columns) for columns in across), down))


def squared_distances(left: np.ndarray, right: np.ndarray, weights: Any = None) -> np.ndarray:
    """Σₖ weightsₖ·(leftᵢₖ - rightⱼₖ)² for each row i and each row j.

    It is one matrix product, about a centre among the points. Where the product cancels, as it does for points much
    closer to each other than to the centre, the entry is taken from the differences themselves.
    """

    def directly(differences: np.ndarray) -> np.ndarray:
        return (differences * differences).sum(-1) if weights is None else (differences * differences) @ weights

    count, size = left.shape
    if count * right.size <= 4096 or min(count, len(right)) < 4 or (weights is not None and not np.all(weights >= 0)):
        return directly(left[:, None] - right)
    if size > 2:
        centre = left.sum(0) / count
        first, second = np.ones((count, size + 2)), np.ones((len(right), size + 2))
        for points, extended, place in ((left, first, size), (right, second, size + 1)):
            moved = np.subtract(points, centre, out=extended[:, :size])
            if weights is not None:
                moved *= np.sqrt(weights)
            np.einsum("ik,ik->i", moved, moved, out=extended[:, place])
        first[:, :size] *= -2
        result = first @ second.T
        close = np.flatnonzero(result < first[:, size, None] / 32)
        if len(close) <= result.size // 8:
            if len(close):
                result.ravel()[close] = directly(left[close // len(right)] - right[close % len(right)])
            return result
    result = np.zeros((count, len(right)))
    for place in range(size):
        differences = np.subtract.outer(left[:, place], right[:, place])
        differences *= differences
        result += differences if weights is None else weights[place] * differences
    return result
