"""Observations that each own an effect, which the other observations say little about.

Leaving one out frees its effect, so PSIS, WAIC and DIC all fail there. With the effect integrated
out LOO has the same target, and the weights are mild again.
"""

import re
from dataclasses import replace

import numpy as np

from arviz_ic.data.draws import Draws
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.integration.effect_search import own_effects
from arviz_ic.likelihood.integration.effect_units import effect_units
from arviz_ic.likelihood.integration.integrated import integrated, scored_cells
from arviz_ic.likelihood.scan import Repairs, Scan, scan_of
from arviz_ic.models.multilevel import Multilevel, NormalEffects
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.crosscheck import psis_fails
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Findings

LARGE_VARIANCE = 0.4  # of an observation's log-likelihood (Vehtari, Gelman and Gabry 2017)
MOST_OWNERS = 0.5  # the share of the hard observations that must own an effect
# With no model, a variable passes for an effect if more observations are hard than outliers would
# explain, and none of its first values follows from the rest. Stan's predictions would pass too.
MANY_HARD, CORNER, SMALLEST_EIGENVALUE = 0.2, (250, 50), 0.01
PREDICTION = re.compile(r"(^|_|y)(rep|pred|new|tilde|sim|ppc|hat)", re.IGNORECASE)


def integrated_instead(scan: Scan, hard: Array) -> tuple[Scan, Array]:
    """The same observations with their own effects integrated out, and which have any."""
    names, owners = _owned(scan, hard)
    if names:
        try:
            marginal = scan_of(
                integrated(scan.observations, names), loo=True, reff=scan.reff, weights=True
            )
        except ValueError:  # the effects are tied, or their integral is too hard
            return scan, np.zeros(scan.n, bool)
        if np.array_equal(marginal.units.present, scan.units.present):
            return marginal, owners
    return scan, np.zeros(scan.n, bool)


def with_loo_of(scan: Scan, marginal: Scan, owners: Array) -> Scan:
    """The scan with the other's LOO. Where that holds, k stays the one of plain PSIS."""
    assert scan.psis is not None and marginal.psis is not None
    done, error = owners & ~psis_fails(marginal), None
    if marginal.repairs is not None:
        done, error = done | marginal.repairs.done, marginal.repairs.error
    psis = replace(marginal.psis, k=np.where(done, scan.psis.k, marginal.psis.k))
    assert psis.weight is not None
    error = mcse(psis.weight.size * psis.weight) if error is None else error
    repairs = Repairs(done=done, psis_elpd=float(scan.psis.elpd.sum()), error=error)
    effects = listing(marginal.observations.likelihood.integrated)
    notes = [*scan.notes, f"For LOO, each observation's own {effects} was integrated out."]
    return replace(scan, sums=replace(scan.sums, psis=psis), repairs=repairs, notes=notes)


def conditional(scan: Scan) -> Scan:
    """For refits: the same observations, with terms that add up to the model's likelihood."""
    if (likelihood := scan.observations.likelihood.conditional) is None:
        return scan
    return replace(scan, observations=replace(scan.observations, likelihood=likelihood))


def with_cause(criterion: Criterion, scan: Scan, doubts: Findings) -> Findings:
    """The doubts, led by their cause if that is an effect of each observation."""
    if not doubts.reasons or not scan.observations.is_pointwise:
        return doubts
    hard = scan.moments.variance > LARGE_VARIANCE
    hard |= False if scan.psis is None else psis_fails(scan)
    bound = scan.observations.likelihood.bound
    if not hard.any() or scan.observations.likelihood.integrated:
        return doubts
    if bound is not None and isinstance(bound.model, Multilevel):
        names, claim = _independent(scan, bound.model, _owned(scan, hard)[0]), "has"
    else:
        names, claim = _likely_effect(scan) if hard.mean() > MANY_HARD else [], "seems to have"
    if not names:
        return doubts
    choice = scan.observations.choice
    given = [f", {key}=..." for key, x in choice.items() if x is not None and key != "threads"]
    cause = (
        f"Each hard observation {claim} its own value of {listing(names)}, which is fitted to "
        f"that observation alone; {criterion.title} then flatters the model. Integrate it out: "
        f"azic.{criterion.name}(fit, model, integrate={names if names[1:] else names[0]!r}"
        f"{''.join(given)})."
    )
    return Findings(reasons=[cause]) | doubts


def _owned(scan: Scan, hard: Array) -> tuple[list[str], Array]:
    bound = scan.observations.bound
    found = own_effects(bound, scan.select) if isinstance(bound.model, Multilevel) else {}
    owners = np.any([np.zeros(scan.n, bool), *found.values()], axis=0)
    return list(found) if owners[hard].mean() >= MOST_OWNERS else [], owners


def _independent(scan: Scan, model: Multilevel, names: list[str]) -> list[str]:
    """The names for a user, unless the prior ties them. Stan would have to compile to tell."""
    effects, observations = model.effects(), scan.observations
    try:
        if names and not isinstance(effects, NormalEffects):
            effect_units(observations.bound, model, effects, names, scored_cells(observations))
    except ValueError:
        return []
    return list(map(effects.shown, names))


def _likely_effect(scan: Scan) -> list[str]:
    """The variable with a value for each observation whose values are the least dependent."""
    freedom, size = {}, scan.observations.samples.size * scan.n
    for name, array in scan.observations.parameters().items():
        if array.size == size and not PREDICTION.search(str(name)):
            values = Draws.of(array).corner(*CORNER)
            values = values.reshape(-1, values.shape[-1])
            smooth = np.isfinite(values).all() and (values % 1).any()
            if smooth and np.ptp(values, axis=0).all() and values.shape[1] > 2:
                freedom[str(name)] = np.linalg.eigvalsh(np.corrcoef(values, rowvar=False))[0]
    best = sorted(freedom, key=freedom.__getitem__)[-1:]
    return [name for name in best if freedom[name] > SMALLEST_EIGENVALUE]
