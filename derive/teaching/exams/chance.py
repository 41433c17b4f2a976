"""Random draws that are the same on every machine and Python version, which the `random` module does not promise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from hashlib import shake_256
from typing import TypeVar

_Item = TypeVar("_Item")
# Drawing this many more bytes than the bound needs leaves a bias of under 2^-128.
_SPARE_BYTES = 16


def permutation(size: int, key: str) -> Iterator[int]:
    """Each of 0 to size - 1 once, in an order that the key fixes. Memory grows with the draws, not with the size."""
    length = size.bit_length() // 8 + 1 + _SPARE_BYTES
    # A Fisher-Yates shuffle that stores only the places it has disturbed.
    moved: dict[int, int] = {}
    for step in range(size):
        place = step + int.from_bytes(shake_256(f"{key}/{step}".encode()).digest(length)) % (size - step)
        yield moved.get(place, place)
        moved[place] = moved.pop(step, step)


def shuffled(items: Sequence[_Item], key: str) -> list[_Item]:
    return [items[place] for place in permutation(len(items), key)]
