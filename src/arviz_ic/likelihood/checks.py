"""Checks that a model is the one that made a fit."""

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.data import variables
from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import Fit
from arviz_ic.data.layout import Layout, match
from arviz_ic.data.statistics import log_density
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import CHECKS, BoundModel, Link
from arviz_ic.likelihood.rounding import rounding_error
from arviz_ic.models.capabilities import Density, Model, Points
from arviz_ic.models.constraints import discrete, recoverable
from arviz_ic.models.points import take

OTHER_MODEL = (
    "Pass the model that made this fit, with the data that it had then (undo any pm.set_data)"
)


def reproduce(bound: BoundModel, chosen: list[Draws]) -> list[Link]:
    """Find each stored variable among the model's terms."""
    terms = bound.at_checks
    links = []
    for variable in chosen:
        stored = _at_checks(bound, variable)
        fault = f"has no term of its shape, {variable.cells.shape}"
        for name in [variable.name] if variable.name in terms else terms:
            ours = Layout.of(bound.model.labelled(name, terms[name][0]))
            cells = match(ours, variable.cells, prefix=True)
            if cells is not None:
                link = Link(name, cells.ravel())
                if not (fault := _fault(bound, link, stored)):
                    links.append(link)
                    break
        else:
            raise ValueError(
                f"The model does not reproduce the stored log-likelihood {variable.name!r}: it "
                f"{fault}. {OTHER_MODEL}. If the stored values are at fault, remove them from "
                "the fit and they will be computed."
            )
    return links


def _at_checks(bound: BoundModel, variable: Draws) -> Array:
    """A stored variable at the draws that are checked, shaped (draw, cell)."""
    places = zip(*np.unravel_index(bound.checks, bound.samples.shape), strict=True)
    return np.array([variable.draw(*place).ravel() for place in places], float)


def _fault(bound: BoundModel, link: Link, stored: Array) -> str:
    def linked(terms: Points) -> Array:
        return terms[link.term].reshape(CHECKS, -1)[:, link.cells]

    ours, points = linked(bound.at_checks), take(bound.draws, bound.checks)
    if not _difference(ours, stored, 0.0):
        return ""
    slack = rounding_error(points, lambda nudged: linked(bound.model.pointwise(nudged)))
    return _difference(ours, stored, slack)


def _difference(ours: Array, stored: Array, slack: Array | float) -> str:
    # Loose enough for float32 and for Stan's rounded output. Small errors must not add up.
    known = np.isfinite(stored) & (stored != 0)
    size = np.abs(stored, where=known, out=np.zeros_like(stored))
    error = np.subtract(ours, stored, where=known, out=np.zeros_like(stored))
    error -= np.clip(error, -slack, slack)
    each = (np.abs(error) <= 2e-3 + 1e-4 * size).all()
    if each and (np.abs(error.sum(axis=1)) <= 0.05 + 1e-6 * size.sum(axis=1)).all():
        return ""
    return f"differs by up to {np.abs(error).max():.2g}"


def check_data(model: Model, fit: Fit) -> None:
    """With no stored log-likelihood to reproduce, the model must at least hold the fit's data."""
    stored = {**fit.constant_data.data_vars, **fit.observed_data.data_vars}
    changed = [
        name
        for name, values in model.data().items()
        if name in stored and stored[name].size and not _same(values, stored[name].values)
    ]
    if changed:
        raise ValueError(f"The model's {listing(changed)} differs from the fit's. {OTHER_MODEL}.")


def check_outcomes(observed: xr.Dataset, fit: Fit) -> None:
    """A model that holds test rows reproduces their log-likelihood, but did not make the fit."""
    for name in observed.data_vars.keys() & fit.observed_data.data_vars.keys():
        ours, stored = (np.sort(x[name].values, axis=None) for x in (observed, fit.observed_data))
        comparable = ours.size == stored.size and not pd.isna(stored).any()
        if comparable and not _same(ours, stored):
            raise ValueError(
                f"The model's {name!r} differs from the fit's. {OTHER_MODEL}. For rows that the "
                "fit never saw, use azic.holdout."
            )


def holds_fitted_rows(bound: BoundModel, fit: Fit) -> bool:
    """Whether the model's outcomes and predictors are the fit's, or its terms the stored ones."""
    ours, stored = (
        bound.model.data(),
        {**fit.constant_data.data_vars, **fit.observed_data.data_vars},
    )
    if ours.keys() & fit.observed_data.data_vars.keys():
        return all(_same(x, stored[name].values) for name, x in ours.items() if name in stored)
    terms, _ = variables.stored(fit, bound.model, [])
    try:
        return bool(reproduce(bound, [Draws.of(array) for array in terms.values()]))
    except ValueError:
        return False


def _same(ours: Array, stored: Array, slack: float = 0.0) -> bool:
    if ours.dtype.kind not in "biuf" or stored.dtype.kind not in "biuf":
        return True
    return ours.size == stored.size and np.allclose(
        ours.ravel(), stored.ravel(), rtol=1e-6, atol=slack, equal_nan=True
    )


def check_deterministics(bound: BoundModel, fit: Fit) -> bool:
    """Stored deterministics show up changed predictors. Says whether there were any to check."""
    ours = bound.model.deterministics(take(bound.draws, bound.checks))
    names = [name for name in ours if name in fit.posterior.data_vars]
    for name in names:
        stored = _at_checks(bound, Draws.of(fit.posterior[name]))
        if not _same(ours[name], stored, 1e-3 * np.nanmax(np.abs(stored), initial=0)):
            raise ValueError(f"The model's {name!r} differs from the fit's. {OTHER_MODEL}.")
    return bool(names)


def check_prior(bound: BoundModel, fit: Fit) -> bool:
    """The sampler's log density shows up other priors too. Says whether it could be checked."""
    stored, model = log_density(fit, bound.samples), bound.model
    # In a compound step, the log density is noted before the other steps have moved.
    compound = {"accept", "nstep_in", "p_jump"} & set(fit.sample_stats.data_vars)
    if stored is None or stored.ndim > 2 or compound or not isinstance(model, Density):
        return False
    usable = recoverable(bound.constraints, bound.draws, bound.checks)
    if usable.sum() < 2 or discrete(bound.constraints):
        return False
    rows = bound.checks[usable]
    stored = stored.ravel()[rows].astype(float)
    points = take(bound.draws, rows)
    ours = model.sampler_density(points)
    with np.errstate(invalid="ignore"):
        gap = min(np.ptp(ours - stored), np.ptp(ours + stored))
    excess = gap - 0.01 - 2e-5 * np.abs(stored).max()
    if not (excess <= 0 or excess <= np.max(rounding_error(points, model.sampler_density))):
        raise ValueError(
            f"The model's log density differs from the sampler's by {gap:.2g} between draws, so "
            f"its priors or data are not the fit's. {OTHER_MODEL}. To go on regardless, drop "
            "the log density from the fit's sample_stats."
        )
    return True
