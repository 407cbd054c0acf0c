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
    wide: Array  # the numbers of the rescaled rows
    wide_logs: Array  # their l - mean l


@dataclass(frozen=True)
class Ratios:
    """1 / exp(l - mean l) = values x exp(log_scale)."""

    values: Array  # (observation, chain, draw)
    log_scale: Array  # (observation, 1)
    wide: Array
    wide_logs: Array  # the logarithms of those rows' values

    def log_of(self, chain_sums: Array) -> Array:
        """The logarithm of each chain's sum of values, also where it has underflowed."""
        logs = np.log(chain_sums)
        rows, chains = np.nonzero(chain_sums[self.wide] < UNDERFLOW)
        logs[self.wide[rows], chains] = np.logaddexp.reduce(self.wide_logs[rows, chains], axis=1)
        return logs


def exponentiate_in_place(centred: Array, variance: Array) -> Likelihoods:
    # No value lies further from the mean than the root of the sum of squares.
    (wide,) = np.nonzero(variance * centred[0].size > WIDEST**2)
    if wide.size:  # on long chains, that bound is loose
        wide = wide[[max(centred[row].max(), -centred[row].min()) > WIDEST for row in wide]]
    wide_logs, log_scale = centred[wide], np.zeros(centred.shape[:2])
    log_scale[wide] = wide_logs.max(axis=2)
    for row in wide:
        centred[row] -= log_scale[row, :, None]
    return Likelihoods(np.exp(centred, out=centred), log_scale, wide, wide_logs)


def invert_in_place(likelihoods: Likelihoods, floor: Array) -> Ratios:
    """`floor` is each row's lowest l - mean l."""
    wide, log_scale = likelihoods.wide, np.zeros_like(floor)
    log_scale[wide] = -floor[wide]
    values = np.divide(1, likelihoods.values, out=likelihoods.values)
    wide_logs = np.subtract(floor[wide, :, None], likelihoods.wide_logs, out=likelihoods.wide_logs)
    values[wide] = np.exp(wide_logs)
    return Ratios(values, log_scale, wide, wide_logs)
