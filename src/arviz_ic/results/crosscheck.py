"""PSIS-LOO beside another criterion: can LOO be trusted, and do the two agree?"""

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.kernels.pareto import SHORTEST_TAIL, k_limit, tail_length
from arviz_ic.likelihood.scan import Scan
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.estimate import Findings

NO_TAIL_SHARE = 0.05  # with no Pareto fit, one draw may hold this much of the weight


def loo_values(scan: Scan) -> Findings:
    """PSIS-LOO, if the scan computed it."""
    if (psis := scan.psis) is None:
        return Findings()
    return Findings(
        variables={"elpd_loo": psis.elpd.sum(), "p_loo": np.sum(scan.densities.lppd - psis.elpd)},
        pointwise={"elpd_loo_i": psis.elpd, "pareto_k": psis.k},
        attrs={"good_k": k_limit(scan.observations.samples.size)},
    )


def loo_doubts(scan: Scan) -> Findings:
    """Whether PSIS-LOO can be trusted."""
    if (psis := scan.psis) is None:
        return Findings()
    k, samples, worst = psis.k, scan.observations.samples.size, scan.units.worst
    limit, reasons, notes = k_limit(samples), [], []
    if tail_length(samples) < SHORTEST_TAIL:
        reason = (
            f"Pareto k is unavailable: {samples} draws leave too short a tail, so PSIS-LOO uses "
            "raw weights. Draw more samples."
        )
        return Findings(reasons=[reason])
    unbounded, unfitted = ~psis.ceiling, np.isnan(k)
    heavy = unbounded & (k > limit)
    lopsided = unbounded & unfitted & (psis.share > NO_TAIL_SHARE)
    advice = "Refit without each of them, or use K-fold cross-validation or a more robust model."
    if heavy.any():
        reasons.append(
            f"PSIS-LOO is unsure: Pareto k is above {limit:.2f} (up to {k[heavy].max():.2f}) for "
            f"{heavy.sum()} of {k.size} observations: {worst(k, heavy)}. {advice}"
        )
    if lopsided.any():
        reasons.append(
            f"PSIS-LOO is unsure: a few draws hold nearly all the weight, so no Pareto k can be "
            f"fitted, for {worst(psis.share, lopsided)}. {advice}"
        )
    if tied := np.sum(unfitted & ~lopsided):
        notes.append(
            f"Pareto k is NaN for {tied} observations whose largest weights tie or are too few "
            "to fit; their raw weights were used."
        )
    if bounded := np.sum(~unbounded & (k > limit)):
        notes.append(
            f"Pareto k is high for {bounded} observations whose weights pile up at an upper "
            "bound; that is not a heavy tail."
        )
    return Findings(reasons=reasons, notes=notes)


def cross_check(
    criterion: Criterion, scan: Scan, elpd_i: Array, tolerance: float, advice: str
) -> Findings:
    """The verdict: does the criterion lie within `tolerance` of looic?"""
    psis, name = scan.psis, criterion.title
    assert psis is not None
    gaps = -2 * (elpd_i - psis.elpd)
    gap, verdict, reasons = gaps.sum(), "agrees", []
    if abs(gap) > tolerance:
        shares = gaps / gap
        order = np.argsort(-shares)
        needed = int(np.argmax(np.cumsum(shares[order]) >= 0.5)) + 1
        culprits = np.isin(np.arange(gaps.size), order[:needed])
        verdict = "disagrees"
        reasons.append(
            f"{name} and PSIS-LOO disagree: {name} is {abs(gap):.1f} "
            f"{'above' if gap > 0 else 'below'} looic, beyond the {tolerance:.1f} allowed. At "
            f"least half of that comes from {scan.units.worst(shares, culprits)}. {advice}"
        )
    # Above k = 1 the weights have no mean, and both numbers can be far off together.
    elif ((psis.k > 1) & ~psis.ceiling).any():
        verdict = "inconclusive"
        reasons.append(
            f"The cross-check is inconclusive: {name} is close to looic, but with Pareto k "
            f"above 1 both can be far from exact cross-validation. {advice}"
        )
    return Findings(
        variables={"loo_gap": gap, "loo_tolerance": tolerance},
        attrs={"cross_check": verdict},
        reasons=reasons,
    )
