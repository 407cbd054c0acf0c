"""exp l and 1 / exp l, without overflow, and without a second copy of the block.

Each step writes over the one before: centred log-likelihoods, then likelihoods, then ratios.
Rows too wide for a plain exp are rescaled, and their logarithms are kept.
"""

from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array

WIDEST = 300  # within this of the mean, exp l and 1 / exp l are safe to sum
UNDERFLOW = 1e-200  # a smaller sum may have lost terms


@dataclass(frozen=True)
class Likelihoods:
    """exp(l - mean l) = values x exp(log_scale)."""

    values: Array  # (observation, chain, draw)
    log_scale: Array  # (observation, chain), as one chain may be far from the rest
    rescaled: Array  # the numbers of the rescaled rows
    rescaled_logs: Array  # their l - mean l


@dataclass(frozen=True)
class Ratios:
    """1 / exp(l - mean l) = values x exp(log_scale)."""

    values: Array  # (observation, chain, draw)
    log_scale: Array  # (observation, 1)
    rescaled: Array
    rescaled_logs: Array  # the logarithms of those rows' values

    def log_of(self, chain_sums: Array) -> Array:
        """The logarithm of each chain's sum of values, also where it has underflowed."""
        logs = np.log(chain_sums)
        rows, chains = np.nonzero(chain_sums[self.rescaled] < UNDERFLOW)
        logs[self.rescaled[rows], chains] = np.logaddexp.reduce(
            self.rescaled_logs[rows, chains], axis=1
        )
        return logs


def exponentiate_in_place(centred: Array, variance: Array) -> Likelihoods:
    # No value lies further from the mean than the root of the sum of squares.
    (rescaled,) = np.nonzero(variance * centred[0].size > WIDEST**2)
    if rescaled.size:  # on long chains, that bound is loose
        rescaled = rescaled[
            [max(centred[row].max(), -centred[row].min()) > WIDEST for row in rescaled]
        ]
    rescaled_logs, log_scale = centred[rescaled], np.zeros(centred.shape[:2])
    log_scale[rescaled] = rescaled_logs.max(axis=2)
    for row in rescaled:
        centred[row] -= log_scale[row, :, None]
    return Likelihoods(np.exp(centred, out=centred), log_scale, rescaled, rescaled_logs)


def invert_in_place(likelihoods: Likelihoods, floor: Array) -> Ratios:
    """`floor` is each row's lowest l - mean l."""
    rescaled, log_scale = likelihoods.rescaled, np.zeros_like(floor)
    log_scale[rescaled] = -floor[rescaled]
    values = np.divide(1, likelihoods.values, out=likelihoods.values)
    rescaled_logs = np.subtract(
        floor[rescaled, :, None], likelihoods.rescaled_logs, out=likelihoods.rescaled_logs
    )
    values[rescaled] = np.exp(rescaled_logs)
    return Ratios(values, log_scale, rescaled, rescaled_logs)
