"""Linear relations that every state of an iteration keeps, such as a weight that symmetric data hold at zero."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice

from derive.core import build
from derive.core.errors import SheetError
from derive.exact.iteration.stepping import State, Stepper, flattened, shaped
from derive.exact.linalg import dense, symmetries
from derive.exact.numbers import certain
from derive.exact.numbers.balls import working_precision
from derive.exact.numbers.reals import ONE, Number, Unknown, ball, dot, symbol
from derive.exact.numbers.value import Value

_SAMPLED_STEPS = 6
_MOST_PROOF_WORK = 200_000


def proved_relations(stepper: Stepper, first: int, start: State) -> Value:
    """Rows that are orthogonal to (state, 1) from `start` on: guessed, then proved by induction."""
    width = len(flattened(start)) + 1
    if width <= symmetries.MOST_RELATED:
        with suppress(SheetError):
            rows = _guess(stepper, first, start, width)
            if rows.rows and _hold_at(rows, flattened(start)) and _are_invariant(rows, stepper, first, start):
                return rows
    return Value(0, width, [])


def _guess(stepper: Stepper, first: int, state: State, width: int) -> Value:
    period = 1 if stepper.is_autonomous else 10
    with working_precision(symmetries.bits_to_relate(width) + 20 * _SAMPLED_STEPS * period):
        state = stepper.shortened(state)
        states = [state, *stepper.run(islice(stepper.environments(first), _SAMPLED_STEPS * period), state)]
        return symmetries.guess_relations([[ball(x) for x in (*flattened(later), ONE)] for later in states[::period]])


def _hold_at(rows: Value, cells: list[Number]) -> bool:
    return all(certain.is_zero(dot(row, [*cells, ONE])) for row in dense.rows_of(rows))


def _are_invariant(rows: Value, stepper: Stepper, first: int, start: State) -> bool:
    free = [symbol(Unknown(build.local(f"state {k}"))) for k in range(rows.cols - 1)]
    dependent = symmetries.solved(rows, [*free, ONE])
    general = shaped(start, [dependent.get(k, x) for k, x in enumerate(free)])
    seen: set[tuple[Number, ...]] = set()
    for step_env in islice(stepper.environments(first), 1 if stepper.is_autonomous else None):
        indices = tuple(x for index in stepper.read_indices for x in step_env.get(index).cells)
        if indices not in seen:
            seen.add(indices)
            is_too_long = len(seen) * stepper.work > _MOST_PROOF_WORK
            if is_too_long or not _hold_at(rows, flattened(stepper.step(step_env, general))):
                return False
    return True
