"""The one place where results are made."""

from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.data.layout import Layout
from arviz_ic.data.statistics import statistic
from arviz_ic.errors import warn
from arviz_ic.kernels import Array, Sums
from arviz_ic.likelihood.observations import Observations
from arviz_ic.results.crosscheck import attach_loo
from arviz_ic.results.diagnostics import diagnose
from arviz_ic.results.estimate import Estimate
from arviz_ic.results.names import MEANINGS, TITLES, safe_names, variable_of
from arviz_ic.version import SCHEMA_VERSION, __version__


def build(observations: Observations, sums: Sums, estimate: Estimate) -> xr.Dataset:
    """Diagnose an estimate, label it, and warn once if it is doubtful."""
    if "elpd_loo_i" in sums:
        attach_loo(estimate, observations, sums)
    samples, diverging = estimate.samples(observations), estimate.diverging
    if diverging is None:
        diverging = statistic(observations.fit, "diverging", samples)
    influence = estimate.influence - estimate.influence.mean()
    trace = influence if estimate.stationary else estimate.total
    found = diagnose(trace, estimate.total, diverging, samples.index("chain"))
    reasons = [*observations.reasons, *estimate.reasons, *found.reasons]

    name = variable_of(estimate.criterion)
    values: dict[str, Any] = {name: estimate.value}
    if "se" in estimate.variables:
        values[f"{name}_se"] = 2 * estimate.variables["se"]
    values[f"{name}_mcse"] = found.mcse if estimate.mcse is None else estimate.mcse
    values |= {
        "n_data_points": observations.n,
        **estimate.variables,
        "by_chain": estimate.by_chain,
        "draw_influence": influence,
        "r_hat": found.r_hat,
        "ess": found.ess,
        "n_samples": samples.size,
        "n_absent": observations.absent,
        "warning": bool(reasons),
    }
    attrs = {
        **provenance(estimate.criterion, estimate.estimator),
        "reasons": lines(reasons),
        "notes": lines([*observations.notes, *estimate.notes, *found.notes]),
        **estimate.attrs,
        **observations.attrs(),
    }
    result = _labelled(values, observations, samples).assign_attrs(attrs)
    if reasons:
        warn(f"{TITLES[estimate.criterion]} is doubtful.\n{attrs['reasons']}")
    return result


def provenance(criterion: str, estimator: str) -> dict[str, Any]:
    return {
        "criterion": criterion,
        "estimator": estimator,
        "arviz_ic_version": __version__,
        "schema_version": SCHEMA_VERSION,
    }


def lines(sentences: list[str]) -> str:
    """One string, because netCDF does not give back short lists as lists."""
    return "\n".join(sentences)


def _labelled(values: dict[str, Any], observations: Observations, samples: Layout) -> xr.Dataset:
    layout = observations.layout
    safe = safe_names([*layout.sizes, *layout.coords])
    dims = [safe[dim] for dim in layout.sizes]
    variables = {}
    for name, value in values.items():
        own: list[str] = []
        if name.endswith("_i") or name == "pareto_k":
            if not dims:
                continue
            own, value = dims, _with_absent(value, observations).reshape(layout.shape)
        elif np.ndim(value):
            own = ["rung"] if name.startswith("rung") else ["chain", "draw"][: value.ndim]
        variables[name] = xr.Variable(own, np.asarray(value), {"long_name": MEANINGS[name]})

    coords = {dim: xr.Variable(dim, samples.index(dim).to_numpy()) for dim in samples.sizes}
    renamed = [dim for dim in layout.sizes if safe[dim] != dim]  # a coordinate keeps the old name
    given = {d: xr.Variable(d, layout.index(d).to_numpy()) for d in (*layout.labels, *renamed)}
    for name, coord in (given | layout.coords).items():
        attrs = {} if safe[name] == name else {"long_name": name}
        coords[safe[name]] = xr.Variable([safe[str(d)] for d in coord.dims], coord.values, attrs)
    return xr.Dataset(variables, coords)


def _with_absent(pointwise: Array, observations: Observations) -> Array:
    full = np.full(observations.present.size, np.nan)
    full[observations.present] = pointwise
    return full
