"""How often a planted slip gets the right cause, and how often a random wrong answer gets any.

Run it with `python -m benchmarks.causes [SEED]`.
"""

from __future__ import annotations

import random
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.planter import KINDS, Planted, Planter

PROBLEMS = Path(__file__).parent.parent / "problems"
# Formula slips are the most varied, so more of them are planted.
_PLANTINGS = (*KINDS, "formula", "formula")


def planters(paths: Iterable[Path], seed: int) -> list[Planter]:
    made = (Planter(path, random.Random(f"{seed}/{path.name}")) for path in paths)
    return [planter for planter in made if planter.answers]


def planted(sheets: list[Planter]) -> list[tuple[Planted, bool]]:
    """Each slip, and whether it got the right cause."""
    slips = [slip for planter in sheets for kind in _PLANTINGS if (slip := planter.plant(kind))]
    return [(slip, slip.is_named_by(slip.cause())) for slip in slips]


def guessed(sheets: list[Planter], each: int) -> list[bool]:
    """For each random wrong answer, whether it got a cause."""
    return [guess.cause() is not None for planter in sheets for _ in range(each) if (guess := planter.guess())]


def main(seed: int) -> None:
    sheets = planters(sorted(PROBLEMS.rglob("*.drv")), seed)
    outcomes = planted(sheets)
    tried, right = Counter(slip.kind for slip, _ in outcomes), Counter(slip.kind for slip, met in outcomes if met)
    for kind in KINDS:
        print(f"{kind:<16}{right[kind]:>4} of {tried[kind]}")
    print(
        f"planted slips with the right cause: {right.total()} of {tried.total()} ({right.total() / tried.total():.1%})"
    )
    chance = guessed(sheets, 12)
    print(f"random wrong answers with a cause: {sum(chance)} of {len(chance)} ({sum(chance) / len(chance):.2%})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
