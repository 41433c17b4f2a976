"""Distances between each row of one matrix and each row of another."""

from __future__ import annotations

from typing import Any

import numpy as np

from derive.codegen.runtime.blocks import dot_of


def summed_differences(left: np.ndarray, right: np.ndarray, measure: Any, weights: Any = None) -> np.ndarray:
    """Σₖ weightsₖ·measure(leftᵢₖ - rightⱼₖ), a coordinate at a time unless there are few points."""
    if min(len(left), len(right)) < 4 or len(left) * right.size <= 4096:
        terms = measure(left[:, None] - right)
        return terms.sum(2) if weights is None else terms @ weights
    result, terms = np.zeros((len(left), len(right))), None
    for place, column in enumerate(right.T.copy()):
        terms = measure(np.subtract(left[:, place, None], column, out=terms), out=terms)
        result += terms if weights is None else weights[place] * terms
    return result


def absolute_distances(left: np.ndarray, right: np.ndarray, weights: Any = None) -> np.ndarray:
    return summed_differences(left, right, np.abs, weights)


def squared_distances(left: np.ndarray, right: np.ndarray, weights: Any = None) -> np.ndarray:
    """Σₖ weightsₖ·(leftᵢₖ - rightⱼₖ)², as one matrix product about a centre among the points.

    Where the product cancels, as it does for points much closer to each other than to the centre, the entry is taken
    from the differences themselves.
    """
    count, size = left.shape
    is_small = size < 3 or min(count, len(right)) < 4 or count * right.size <= 4096
    if is_small or left.dtype == object or (weights is not None and not np.all(weights >= 0)):
        return summed_differences(left, right, np.square, weights)
    fewer = left if count < len(right) else right
    # On the diagonal of a matrix of pairs both sides are the same points, and BLAS then does half the work.
    is_same = size > 64 and left.__array_interface__ == right.__array_interface__
    moved = left.copy() if is_same else np.concatenate([left, right])
    moved -= np.ones(len(fewer)).dot(fewer) / len(fewer)
    if weights is not None:
        moved *= np.sqrt(weights)
    lengths = np.einsum("ik,ik->i", moved, moved)
    if size > 64:
        result = moved[:count].dot(moved[-len(right) :].T)
        result *= -2
        result += lengths[:count, None]
        result += lengths[-len(right) :]
    else:
        # With its squared length and a 1 beside each point, the product is ‖a‖² + ‖b‖² - 2a·b at once.
        points = np.ones((len(moved), size + 2))
        moved[:count] *= -2
        points[:, :size], points[:count, size], points[count:, size + 1] = moved, lengths[:count], lengths[count:]
        result = dot_of(points[:count], points[count:].T)
    if result.min() >= lengths[:count].max() / 32:
        return result
    close = np.flatnonzero(~(result >= lengths[:count, None] / 32))
    if len(close) > result.size // 8:
        return summed_differences(left, right, np.square, weights)
    return patched(result, close, left, right, lambda gaps: (gaps**2).sum(1) if weights is None else gaps**2 @ weights)


def patched(result: np.ndarray, places: np.ndarray, left: np.ndarray, right: np.ndarray, measure: Any) -> np.ndarray:
    """The distances, with those at the given flat places measured again from the differences of the points."""
    for some in np.array_split(places, 1 + len(places) * left.shape[1] // 1_000_000):
        result.flat[some] = measure(left[some // len(right)] - right[some % len(right)])
    return result


def form_distances(left: np.ndarray, right: np.ndarray, form: np.ndarray) -> np.ndarray:
    """(leftᵢ - rightⱼ)ᵀ·form·(leftᵢ - rightⱼ), multiplied out about a centre except where that would cancel."""
    if left.dtype == object or len(left) * right.size <= 4096:
        gaps = left[:, None] - right
        return ((gaps @ form) * gaps).sum(2)
    count, symmetric = len(left), (form + form.T) / 2
    moved = np.concatenate([left, right]) - (left if count < len(right) else right).mean(0)
    images = dot_of(moved, symmetric)
    lengths = np.einsum("ik,ik->i", images, moved)[:, None]
    ones = np.ones_like(lengths)
    result = dot_of(np.hstack([-2 * images, lengths, ones])[:count], np.hstack([moved, ones, lengths])[count:].T)
    scales = np.einsum("ik,ik->i", dot_of(abs(moved[:count]), abs(symmetric)), abs(moved[:count]))
    close = np.flatnonzero(~(abs(result) >= scales[:, None] / 32))
    return patched(result, close, left, right, lambda gaps: (dot_of(gaps, form) * gaps).sum(1))
