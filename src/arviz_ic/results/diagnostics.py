"""Monte Carlo error and convergence, from traces over (chain, draw)."""

import math
from dataclasses import dataclass, field

import arviz as az
import numpy as np
import pandas as pd
from scipy import special

from arviz_ic.kernels import Array

R_HAT_LIMIT = 1.01
ESS_PER_CHAIN = 100
FEWEST_DRAWS = 4  # per chain, for ArviZ's split-chain estimates


def ess(trace: Array) -> float:
    """The effective sample size for the trace's mean."""
    if trace.shape[1] < FEWEST_DRAWS:
        return math.nan
    if np.ptp(trace) == 0:
        return float(trace.size)
    # ArviZ takes any trace with a tiny spread for a constant.
    return float(az.ess((trace - trace.mean()) / np.ptp(trace), method="mean"))


def mcse(trace: Array, size: float | None = None) -> float:
    """The Monte Carlo error of the trace's mean. `size` is its ESS, if that is at hand."""
    return float(trace.std(ddof=1)) / math.sqrt(ess(trace) if size is None else size)


def r_hat(trace: Array) -> float:
    """Rank-normalised split R-hat."""
    if len(trace) < 2 or trace.shape[1] < FEWEST_DRAWS or np.ptp(trace) == 0:
        return math.nan
    # Folding about the median ties the two middle draws. On a grid the tie is exact, so rounding
    # in the sums, which varies with the block size, cannot move R-hat.
    steps = np.round((trace - trace.min()) / np.ptp(trace) * 2**36)
    half = trace.shape[1] // 2
    even = np.hstack([steps[:, :half], steps[:, -half:]])
    with np.errstate(all="ignore"):  # chains that never move give infinity
        bulk, tail = (
            az.rhat(_normal_scores(x), method="split") for x in (even, abs(even - np.median(even)))
        )
    return float(np.fmax(bulk, tail))


def _normal_scores(x: Array) -> Array:
    """ArviZ's own ranking takes longer than all the rest of WAIC on long chains."""
    _, place, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return special.ndtri((ranks - 3 / 8) / (x.size + 1 / 4))[place].reshape(x.shape)


@dataclass
class Diagnosis:
    mcse: float
    r_hat: float
    ess: float
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def diagnose(
    influence: Array, total: Array, diverging: Array | None, chains: pd.Index
) -> Diagnosis:
    """Observations share draws, so the error comes from their summed influence, not from each."""
    traces = (influence, total)
    sizes, r_hats = [ess(trace) for trace in traces], [r_hat(trace) for trace in traces]
    found = Diagnosis(mcse(influence, sizes[0]), float(np.fmax.reduce(r_hats)), min(sizes))
    if found.r_hat > R_HAT_LIMIT:
        means = traces[r_hats.index(found.r_hat)].mean(axis=1)
        furthest = chains[np.abs(means - np.median(means)).argmax()]
        odd = f"chain {furthest} lies furthest from the rest"
        found.reasons.append(
            f"The chains disagree (R-hat {found.r_hat:.3f}): "
            f"{odd if len(chains) > 2 else f'chain {chains[0]} against chain {chains[1]}'}. "
            "Sample for longer. If the chains saw different data, such as imputations, score "
            "each data set on its own."
        )
    if influence.shape[1] < FEWEST_DRAWS:
        found.reasons.append(
            f"With fewer than {FEWEST_DRAWS} draws a chain, R-hat, ESS and the Monte Carlo error "
            "are unavailable. Draw more samples."
        )
    elif len(chains) == 1:
        found.notes.append("R-hat is unavailable with one chain.")
    if found.ess < ESS_PER_CHAIN * len(chains):
        found.reasons.append(
            f"The effective sample size is {found.ess:.0f}, under {ESS_PER_CHAIN} a chain, so the "
            "Monte Carlo error is itself unsure. Draw more samples."
        )
    if diverging is not None and diverging.any():
        counts = np.count_nonzero(diverging.reshape(len(chains), -1), axis=1)
        where = ", ".join(f"{n} in chain {c}" for c, n in zip(chains, counts, strict=True) if n)
        found.reasons.append(
            f"The sampler diverged ({where}), so the draws may be biased. Raise "
            "target_accept or reparameterise the model."
        )
    return found
