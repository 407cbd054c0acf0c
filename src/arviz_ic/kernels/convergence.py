"""ESS and R-hat of one (chain, draw) trace, as in Vehtari et al. (2021).

They equal ArviZ's, which on long chains take longer than all the rest of WAIC.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft, special

from arviz_ic.kernels import Array

FIRST_LAGS = 24  # enough for most traces, and much quicker than the FFT that gives all lags
LONGEST_ROW = 2000  # draws
GRID_BITS = 37  # a trace is ranked on a grid of up to 2^37 steps across its range


def split(trace: Array) -> Array:
    """Each chain's halves as chains of their own, without the middle draw of an odd number."""
    half, odd = divmod(trace.shape[1], 2)
    return np.asarray(np.delete(trace, half, axis=1) if odd else trace, float).reshape(-1, half)


def effective_size(chains: Array) -> float:
    """The ESS of the mean, by Geyer's initial monotone sequence."""
    draws, spread = chains.shape[1], np.ptp(chains)
    if not 0 < spread < math.inf:
        return float(chains.size) if spread == 0 else math.nan
    means = chains.mean(axis=1, keepdims=True)
    centred, between = (chains - means) / spread, np.var(means / spread, ddof=1)
    most_pairs = max((draws - 1) // 2, 1)
    for lags in (min(FIRST_LAGS, 2 * most_pairs), 2 * most_pairs):
        covariance = _autocovariance(centred, lags)
        within = covariance[0] * draws / (draws - 1)
        rho = 1 - (within - covariance) / (covariance[0] + between)
        rho[0] = 1
        pairs = rho[::2] + rho[1::2]
        if (ended := pairs <= 0).any():
            break
    last = int(ended.argmax()) if ended.any() else most_pairs - 1
    rest = rho[2 * last] if pairs[last] >= 0 else max(rho[2 * last], 0)
    time = -1 + 2 * np.minimum.accumulate(pairs[:last]).sum() + rest
    return float(chains.size / max(time, 1 / math.log10(chains.size)))


def rank_r_hat(chains: Array) -> float:
    """The larger R-hat of the draws' ranks and of the ranks of their distances from the median."""
    low = chains.min()
    spread = chains.max() - low
    if not 0 < spread < math.inf:
        return math.nan
    # Folding about the median ties the two middle draws. On a grid the tie is exact, so rounding
    # in the sums, which varies with the block size, cannot move R-hat. Whole numbers lie on it.
    step = max(math.ldexp(1, math.frexp(spread)[1] - GRID_BITS), math.ulp(0))
    steps = np.rint((chains - low) / step).astype(np.int64).ravel()
    chain = np.arange(len(chains)).repeat(chains.shape[1])
    _sort_together(steps, chain, len(chains))
    bulk = _r_hat(_normal_scores(steps), chain)
    twice_median = steps[steps.size // 2 - 1] + steps[steps.size // 2]
    np.abs(2 * steps - twice_median, out=steps)
    _sort_together(steps, chain, len(chains))
    return float(np.fmax(bulk, _r_hat(_normal_scores(steps), chain)))


def _r_hat(scores: Array, chain: Array) -> float:
    sums = np.bincount(chain, scores)
    draws, squares = scores.size // sums.size, np.einsum("i,i", scores, scores)
    within = (squares - np.sum(sums**2) / draws) / (scores.size - sums.size)
    if within < 1e-12:  # no chain moves, and only rounding is left
        return math.inf if squares else math.nan
    return math.sqrt(np.var(sums / draws, ddof=1) / within + (draws - 1) / draws)


def _autocovariance(centred: Array, lags: int) -> Array:
    """At lags 0, 1, ..., averaged over the chains."""
    if lags <= FIRST_LAGS:
        # In short rows, BLAS starts no threads of its own and NumPy lets go of the GIL.
        chains, draws = centred.shape
        rows = math.ceil((draws + lags) / LONGEST_ROW)
        width = math.ceil((draws + lags) / rows)
        padded = np.zeros((chains + 1, rows * width))
        padded[:-1, :draws] = centred
        windows = np.lib.stride_tricks.sliding_window_view(padded.ravel(), lags)
        shifted = windows[: padded[:-1].size].reshape(-1, width, lags).swapaxes(1, 2)
        return np.asarray(np.vecdot(shifted, shifted[:, :1]).sum(axis=0) / centred.size)
    length = fft.next_fast_len(2 * centred.shape[1], real=True)
    power = np.sum(np.abs(np.fft.rfft(centred, length)) ** 2, axis=0)
    return np.asarray(np.fft.irfft(power, length)[:lags] / centred.size)


def _sort_together(steps: Array, chain: Array, chains: int) -> None:
    """In place. The chain rides in a step's last bits, as sort is far faster than argsort."""
    bits = chains.bit_length()
    steps <<= bits
    steps |= chain
    steps.sort()
    np.bitwise_and(steps, (1 << bits) - 1, out=chain)
    steps >>= bits


def _normal_scores(rising: Array) -> Array:
    """Of sorted values. Those that tie share their mean rank."""
    scores = _untied_scores(rising.size)
    if (repeats := rising[1:] == rising[:-1]).any():
        repeats = np.concatenate([[False], repeats, [False]])
        first, last = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2).T
        shared = _score((first + last) / 2 + 1, rising.size)
        scores = scores.copy()
        scores[repeats[1:] | repeats[:-1]] = np.repeat(shared, last - first + 1)
    return scores


@lru_cache(maxsize=1)  # a result ranks four times
def _untied_scores(size: int) -> Array:
    return _score(np.arange(1, size + 1), size)


def _score(ranks: Array, size: int) -> Array:
    return np.asarray(special.ndtri((ranks - 3 / 8) / (size + 1 / 4)))
