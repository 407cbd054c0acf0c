"""Monte Carlo error and convergence, from traces over (chain, draw)."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from arviz_ic.engine.running import at_once
from arviz_ic.kernels import Array
from arviz_ic.kernels.convergence import effective_size, rank_r_hat, split

R_HAT_LIMIT = 1.01
ESS_PER_CHAIN = 100
FEWEST_DRAWS = 4  # per chain, for split-chain estimates
LONG = 50_000  # draws, from which a second thread saves more than it costs

NOT_THE_FIT = "These chains were run for this result, and are not the fit's."
OTHER_DATA = (
    "If the chains saw different data, such as imputations, score each data set on its own."
)


def ess(trace: Array) -> float:
    """The effective sample size for the trace's mean."""
    return math.nan if trace.shape[1] < FEWEST_DRAWS else effective_size(split(trace))


def mcse(trace: Array, size: float | None = None) -> float:
    """The Monte Carlo error of the trace's mean. `size` is its ESS, if that is at hand."""
    return float(trace.std(ddof=1)) / math.sqrt(ess(trace) if size is None else size)


def r_hat(trace: Array) -> float:
    """Rank-normalised split R-hat."""
    if len(trace) < 2 or trace.shape[1] < FEWEST_DRAWS:
        return math.nan
    return rank_r_hat(split(trace))


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    mcse: float
    r_hat: float
    ess: float
    reasons: list[str]
    notes: list[str]


def diagnose(
    influence: Array,
    total: Array,
    diverging: Array | None,
    chains: pd.Index,
    own: str | None,
    threads: int = 1,
) -> Diagnosis:
    """Observations share draws, so the error comes from their summed influence, not from each.

    `own` names the chains, as in "The tempered chains", if they are not the fit's.
    """
    traces = (influence, total)
    first, second = (partial(_measured, trace) for trace in traces)
    found = at_once(first, second) if threads > 1 and total.size >= LONG else (first(), second())
    r_hats, sizes = zip(*found, strict=True)
    worst_r_hat, smallest, reasons, notes = float(np.fmax.reduce(r_hats)), min(sizes), [], []
    longer = f"{NOT_THE_FIT} sample_kwargs={{'draws': ...}} runs them for longer."
    if worst_r_hat > R_HAT_LIMIT:
        odd = _odd_chain(traces[r_hats.index(worst_r_hat)], chains)
        reasons.append(
            f"{own or 'The chains'} disagree (R-hat {worst_r_hat:.3f}): {odd}. "
            + (longer if own else f"Sample for longer. {OTHER_DATA}")
        )
    if influence.shape[1] < FEWEST_DRAWS:
        reasons.append(
            f"With fewer than {FEWEST_DRAWS} draws a chain, R-hat, ESS and the Monte Carlo error "
            f"are unavailable. {longer if own else 'Draw more samples.'}"
        )
    elif len(chains) == 1:
        notes.append("R-hat is unavailable with one chain.")
    if smallest < ESS_PER_CHAIN * len(chains):
        subject = (
            f"{own} have an effective sample size of" if own else "The effective sample size is"
        )
        reasons.append(
            f"{subject} {smallest:.0f}, under {ESS_PER_CHAIN} a chain, so the Monte Carlo error "
            f"is itself unsure. {longer if own else 'Draw more samples.'}"
        )
    if diverging is not None and diverging.any():
        reasons.append(_divergences(diverging, chains, own))
    error = mcse(influence, sizes[0])
    return Diagnosis(mcse=error, r_hat=worst_r_hat, ess=smallest, reasons=reasons, notes=notes)


def _measured(trace: Array) -> tuple[float, float]:
    return r_hat(trace), ess(trace)


def _odd_chain(trace: Array, chains: pd.Index) -> str:
    if len(chains) == 2:
        return f"chain {chains[0]} against chain {chains[1]}"
    means = trace.mean(axis=1)
    return f"chain {chains[np.abs(means - np.median(means)).argmax()]} lies furthest from the rest"


def _divergences(diverging: Array, chains: pd.Index, own: str | None) -> str:
    counts = np.count_nonzero(diverging.reshape(len(chains), -1), axis=1)
    where = ", ".join(f"{n} in chain {c}" for c, n in zip(chains, counts, strict=True) if n)
    if own:
        return (
            f"{own} diverged ({where}), so their draws may be biased. {NOT_THE_FIT} Pass "
            "sample_kwargs={'target_accept': 0.99}, or reparameterise the model."
        )
    return (
        f"The sampler diverged ({where}), so the draws may be biased. Raise target_accept or "
        "reparameterise the model."
    )
