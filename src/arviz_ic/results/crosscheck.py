"""PSIS-LOO beside another criterion: can LOO be trusted, and do the two agree?"""

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.kernels.pareto import SHORTEST_TAIL, k_limit, tail_length
from arviz_ic.likelihood.scan import Scan
from arviz_ic.models.capabilities import Refit
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.estimate import Findings

NO_TAIL_SHARE = 0.05  # with no Pareto fit, one draw may hold this much of the weight
# Pareto k measures the tail's shape and not its size. Weights that stay under this multiple of
# their mean are as good as equal, whatever their shape.
HARMLESS_WEIGHT = 1.5


def psis_fails(scan: Scan) -> Array:
    """For each present observation, whether its PSIS-LOO value cannot be trusted."""
    return _heavy(scan, k_limit(scan.observations.samples.size)) | _lopsided(scan) | _edges(scan)


def loo_values(scan: Scan) -> Findings:
    """PSIS-LOO, if the scan computed it."""
    if (psis := scan.psis) is None:
        return Findings()
    return Findings(
        variables={
            "elpd_loo": psis.elpd.sum(),
            "p_loo": np.sum(scan.densities.lppd - psis.elpd),
            "n_high_k": int(psis_fails(scan).sum()),
        },
        pointwise={"elpd_loo_i": psis.elpd, "pareto_k": psis.k},
        attrs={"good_k": k_limit(scan.observations.samples.size)},
    )


def loo_beside(scan: Scan) -> Findings:
    """PSIS-LOO for a criterion that makes no use of it, and so does not share its doubts."""
    doubts = Findings() if scan.psis is None else loo_doubts(scan)
    aside = [f"For elpd_loo only: {reason}" for reason in doubts.reasons]
    return loo_values(scan) | Findings(notes=[*aside, *doubts.notes])


def loo_doubts(scan: Scan, advice: str | None = None) -> Findings:
    """Whether PSIS-LOO can be trusted. By default the advice is to repair it."""
    advice = advice or _how_to_repair(scan)
    return _edge_doubts(scan, advice) | _pareto_doubts(scan, advice)


def _edge_doubts(scan: Scan, advice: str) -> Findings:
    if not (edges := _edges(scan)).any():
        return Findings()
    reason = (
        "Just beyond the draws an observation is impossible, and so alone holds the posterior "
        f"there: {scan.units.worst(-scan.moments.mean, edges)}. WAIC, DIC and PSIS-LOO then all "
        f"flatter the model, whatever Pareto k says. {advice}"
    )
    return Findings(reasons=[reason])


def _pareto_doubts(scan: Scan, advice: str) -> Findings:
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
    heavy, lopsided = _heavy(scan, limit), _lopsided(scan)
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
    if tied := np.sum(np.isnan(k) & ~lopsided & ~_repaired(scan)):
        notes.append(
            f"Pareto k is NaN for {tied} observations whose largest weights tie or are too few "
            "to fit; their raw weights were used."
        )
    if bounded := np.sum((k > limit) & psis.ceiling):
        notes.append(
            f"Pareto k is high for {bounded} observations whose weights pile up at an upper "
            "bound; that is not a heavy tail."
        )
    if even := np.sum((k > limit) & ~psis.ceiling & ~heavy & ~_repaired(scan)):
        notes.append(
            f"Pareto k is high for {even} observations whose weights all stay under "
            f"{HARMLESS_WEIGHT} times their mean; that is harmless."
        )
    return Findings(reasons=reasons, notes=notes)


def cross_check(
    criterion: Criterion, scan: Scan, elpd_i: Array, tolerance: float, advice: str
) -> Findings:
    """The verdict: does the criterion lie within `tolerance` of looic?"""
    psis, name = scan.psis, criterion.title
    assert psis is not None
    gaps = -2 * (elpd_i - psis.elpd)
    gap, verdict, reasons, notes = gaps.sum(), "agrees", [], []
    repairs = None if psis_fails(scan).any() else scan.repairs
    if repairs is not None:  # now that LOO is known, the verdict can say which one was wrong
        tolerance += 2 * (2 * repairs.error)
        moved = 2 * abs(repairs.psis_elpd - psis.elpd.sum())
        too = " too" if abs(gap) > tolerance else ""
        of_psis = f"off{too}, by {moved:.1f}" if moved > tolerance else "right"
        advice = f"{name} is wrong, and plain PSIS-LOO was {of_psis}. Report azic.loo(fit, model)."
        if abs(gap) <= tolerance:
            notes.append(f"The repaired LOO confirms {name}; plain PSIS-LOO was {of_psis}.")
    if abs(gap) > tolerance:
        shares = gaps / gap
        order = np.argsort(-shares)
        needed = int(np.argmax(np.cumsum(shares[order]) >= 0.5)) + 1
        culprits = np.isin(np.arange(gaps.size), order[:needed])
        verdict, other = "disagrees", "the repaired LOO" if repairs else "PSIS-LOO"
        reasons.append(
            f"{name} and {other} disagree: {name} is {abs(gap):.1f} "
            f"{'above' if gap > 0 else 'below'} looic, beyond the {tolerance:.1f} allowed. At "
            f"least half of that comes from {scan.units.worst(shares, culprits)}. {advice}"
        )
    # Above k = 1 the weights have no mean, and both numbers can be far off together.
    elif _heavy(scan, 1.0).any():
        verdict = "inconclusive"
        reasons.append(
            f"The cross-check is inconclusive: {name} is close to looic, but with Pareto k "
            f"above 1 both can be far from exact cross-validation. {advice}"
        )
    elif _edges(scan).any():  # `loo_doubts` gives the reason
        verdict = "inconclusive"
    return Findings(
        variables={"loo_gap": gap, "loo_tolerance": tolerance},
        attrs={"cross_check": verdict},
        reasons=reasons,
        notes=notes,
    )


def _heavy(scan: Scan, limit: float) -> Array:
    assert scan.psis is not None
    return _uneven(scan) & (scan.psis.k > limit)


def _lopsided(scan: Scan) -> Array:
    assert scan.psis is not None
    return _uneven(scan) & np.isnan(scan.psis.k) & (scan.psis.share > NO_TAIL_SHARE)


def _edges(scan: Scan) -> Array:
    return scan.edges & ~_repaired(scan)


def _uneven(scan: Scan) -> Array:
    """Where the weights neither stay near their mean nor pile up at an upper bound."""
    assert scan.psis is not None
    largest = scan.psis.share * scan.observations.samples.size
    return (largest > HARMLESS_WEIGHT) & ~scan.psis.ceiling & ~_repaired(scan)


def _repaired(scan: Scan) -> Array:
    return np.zeros(scan.n, bool) if scan.repairs is None else scan.repairs.done


def _how_to_repair(scan: Scan) -> str:
    likelihood, choice = scan.observations.likelihood, scan.observations.choice
    bound = (likelihood.conditional or likelihood).bound
    given = [f", {name}=..." for name, x in choice.items() if x is not None and name != "threads"]
    given += [", integrate=..."] if likelihood.integrated else []
    call = f"azic.loo(fit, model{''.join(given)})"
    if bound is None or isinstance(bound.model, Refit):
        return f"Given the model, this repairs them: {call}."
    return f"A plain function cannot be refitted. With the library's own model, call {call}."
