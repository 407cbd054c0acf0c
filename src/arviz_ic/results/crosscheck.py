"""PSIS-LOO beside another criterion: can LOO be trusted, and do the two agree?"""

import numpy as np

from arviz_ic.errors import listing
from arviz_ic.kernels import Array, Sums
from arviz_ic.kernels.pareto import SHORTEST_TAIL, k_limit, tail_length
from arviz_ic.likelihood.observations import Observations
from arviz_ic.results.estimate import Estimate

NO_TAIL_SHARE = 0.05  # with no Pareto fit, one draw may hold this much of the weight


def worst(observations: Observations, badness: Array, among: Array) -> str:
    """Name the few worst of the present observations for which `among` holds."""
    (chosen,) = np.nonzero(among)
    chosen = chosen[np.argsort(-badness[chosen], kind="stable")[:3]]
    names = listing(observations.layout.names(np.flatnonzero(observations.present)[chosen]))
    return names + (f" and {among.sum() - chosen.size} more" if among.sum() > chosen.size else "")


def attach_loo(estimate: Estimate, observations: Observations, sums: Sums) -> None:
    """Add PSIS-LOO, and any doubts about it, to an estimate."""
    k, samples = sums["pareto_k_i"], observations.samples.size
    limit = k_limit(samples)
    estimate.attrs["good_k"] = limit
    estimate.variables |= {
        "elpd_loo": sums["elpd_loo_i"].sum(),
        "p_loo": np.sum(sums["lppd_i"] - sums["elpd_loo_i"]),
        "elpd_loo_i": sums["elpd_loo_i"],
        "pareto_k": k,
    }
    if tail_length(samples) < SHORTEST_TAIL:
        estimate.reasons.append(
            f"Pareto k is unavailable: {samples} draws leave too short a tail, so PSIS-LOO uses "
            "raw weights. Draw more samples."
        )
        return
    unbounded, unfitted = ~sums["ceiling_i"], np.isnan(k)
    heavy = unbounded & (k > limit)
    lopsided = unbounded & unfitted & (sums["share_i"] > NO_TAIL_SHARE)
    advice = "Refit without each of them, or use K-fold cross-validation or a more robust model."
    if heavy.any():
        estimate.reasons.append(
            f"PSIS-LOO is unsure: Pareto k is above {limit:.2f} (up to {k[heavy].max():.2f}) for "
            f"{heavy.sum()} of {k.size} observations: {worst(observations, k, heavy)}. {advice}"
        )
    if lopsided.any():
        estimate.reasons.append(
            f"PSIS-LOO is unsure: a few draws hold nearly all the weight, so no Pareto k can be "
            f"fitted, for {worst(observations, sums['share_i'], lopsided)}. {advice}"
        )
    if tied := np.sum(unfitted & ~lopsided):
        estimate.notes.append(
            f"Pareto k is NaN for {tied} observations whose largest weights tie or are too few "
            "to fit; their raw weights were used."
        )
    if bounded := np.sum(~unbounded & (k > limit)):
        estimate.notes.append(
            f"Pareto k is high for {bounded} observations whose weights pile up at an upper "
            "bound; that is not a heavy tail."
        )


def cross_check(
    estimate: Estimate, observations: Observations, sums: Sums, tolerance: float, advice: str
) -> None:
    """The verdict: does the estimate lie within `tolerance` of looic?"""
    gaps = -2 * (estimate.variables["elpd_i"] - sums["elpd_loo_i"])
    gap, name = gaps.sum(), estimate.criterion.upper()
    estimate.variables |= {"loo_gap": gap, "loo_tolerance": tolerance}
    if abs(gap) <= tolerance:
        # Above k = 1 the weights have no mean, and both numbers can be far off together.
        blind = (sums["pareto_k_i"] > 1) & ~sums["ceiling_i"]
        estimate.attrs["cross_check"] = "inconclusive" if blind.any() else "agrees"
        if blind.any():
            estimate.reasons.append(
                f"The cross-check is inconclusive: {name} is close to looic, but with Pareto k "
                f"above 1 both can be far from exact cross-validation. {advice}"
            )
        return
    estimate.attrs["cross_check"] = "disagrees"
    shares = gaps / gap
    order = np.argsort(-shares)
    needed = int(np.argmax(np.cumsum(shares[order]) >= 0.5)) + 1
    culprits = np.isin(np.arange(gaps.size), order[:needed])
    estimate.reasons.append(
        f"{name} and PSIS-LOO disagree: {name} is {abs(gap):.1f} {'above' if gap > 0 else 'below'}"
        f" looic, beyond the {tolerance:.1f} allowed. At least half of that comes from "
        f"{worst(observations, shares, culprits)}. {advice}"
    )
