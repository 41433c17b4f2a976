"""Runs steps of an iteration without the wrapping effect.

Plain ball arithmetic loses some bits at every step, even where the iteration contracts. Here only the centre of the
ball is stepped, and enclosures of the step's Jacobian bound how far the other points stray from it, by the mean value
theorem. Where the step is always the same and the state moves little, one Jacobian serves for many steps.
"""

from __future__ import annotations

from functools import reduce

from flint import arb, arb_mat, arb_poly, fmpq

from derive.exact.environment import Environment
from derive.exact.iteration.stepping import State, Stepper, flattened, shaped, size_in_bits
from derive.exact.numbers.balls import Imprecise, working_precision
from derive.exact.numbers.jets import Jet
from derive.exact.numbers.reals import FIRST_BITS, Number, ball

# The Jacobians hold this far from the centre's path, relative to the state.
_MARGIN_BITS = 48
# What the whole iteration may lose through Jacobians that are shared.
SHARING_BITS = 200


class MeanValue:
    def __init__(self, stepper: Stepper) -> None:
        self.stepper = stepper
        # The steps that share a Jacobian.
        self.stride = 1

    def run(self, envs: list[Environment], state: State) -> list[State]:
        """The state after each step. Raises Imprecise where the step has a jump, or no derivative at all."""
        cells = flattened(state)
        centre = [x.mid() if type(x) is arb else x for x in cells]
        path = [centre, *map(flattened, self.stepper.run(envs, shaped(state, centre)))]
        offsets = arb_mat(len(cells), 1, [ball(x - middle) for x, middle in zip(cells, centre)])
        margin = arb(2) ** (size_in_bits(cells) - _MARGIN_BITS)
        product, errors = None, offsets.entries()
        results: list[list[Number]] = []
        if self.stepper.is_autonomous:
            self.stride = min(2 * self.stride, len(envs))
        while (done := len(results)) < len(envs):
            count = min(self.stride, len(envs) - done)
            try:
                with working_precision(FIRST_BITS):
                    power, radius = self._shared_jacobian(envs[done], state, path[done : done + count], errors, margin)
                    product = power if product is None else power * product
            except Imprecise:
                if count == 1:
                    raise
                self.stride = count // 2
                continue
            errors = (product * offsets).entries()
            results += [[x + arb(0, radius) for x in cells] for cells in path[done + 1 : done + count]]
            results.append([x if error.is_zero() else x + error for x, error in zip(path[done + count], errors)])
        return [shaped(state, cells) for cells in results]

    def _shared_jacobian(
        self, step_env: Environment, like: State, path: list[list[Number]], errors: list[arb], margin: arb
    ) -> tuple[arb_mat, arb]:
        """The Jacobian of the steps from each point of the path, and a bound on the errors along the way."""
        width, count = len(errors), len(path)
        seeds = [
            places[0]
            if error.is_zero() and all(type(x) is fmpq and x == places[0] for x in places)
            else Jet(reduce(arb.union, map(ball, places)) + arb(0, margin), arb_poly([0] * k + [1]))
            for k, (places, error) in enumerate(zip(zip(*path), errors))
        ]
        images = flattened(self.stepper.step(step_env, shaped(like, seeds)))
        rows: list[list[arb]] = [x.partials.coeffs() if type(x) is Jet else [] for x in images]
        jacobian = arb_mat([row + [0] * (width - len(row)) for row in rows])
        radius = max(error.abs_upper() for error in errors) * _norm_bound(jacobian) ** (count - 1)
        stays_exact = count == 1 or all(type(seed) is Jet or not row for seed, row in zip(seeds, rows))
        if not (radius < margin and stays_exact and all(x.is_finite() for row in rows for x in row)):
            raise Imprecise
        power = jacobian**count
        allowed_loss = 2 ** min(count * SHARING_BITS / self.stepper.count, 30)
        if count > 1 and not _norm_bound(power) < _norm_bound(power.mid()) * allowed_loss:
            raise Imprecise
        return power, radius


def _norm_bound(matrix: arb_mat) -> arb:
    """An upper bound on the matrix's infinity norm, and at least 1."""
    return max([arb(1), *[sum(map(abs, row), arb(0)).abs_upper() for row in matrix.tolist()]])
