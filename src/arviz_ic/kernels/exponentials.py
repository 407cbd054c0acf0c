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
    """1 / exp l, up to a factor for each observation."""

    values: Array  # (observation, chain, draw)
    largest: Array  # (observation, 1); it is 1 in the rescaled rows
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
    for row in rescaled:
        log_scale[row] = centred[row].max(axis=1)
        centred[row] -= log_scale[row, :, None]
    return Likelihoods(np.exp(centred, out=centred), log_scale, rescaled, rescaled_logs)


def invert_in_place(likelihoods: Likelihoods, floor: Array) -> Ratios:
    """`floor` is each row's lowest l - mean l."""
    values, largest = np.divide(1, likelihoods.values, out=likelihoods.values), np.exp(-floor)
    for row, logs in zip(likelihoods.rescaled, likelihoods.rescaled_logs, strict=True):
        np.exp(np.subtract(floor[row], logs, out=logs), out=values[row])
        largest[row] = 1
    return Ratios(values, largest, likelihoods.rescaled, likelihoods.rescaled_logs)
