"""The one place where results are made."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.data.approximations import CONSEQUENCE, approximation
from arviz_ic.data.layout import Layout
from arviz_ic.data.statistics import statistic
from arviz_ic.errors import warn
from arviz_ic.likelihood.scan import Scan
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.diagnostics import diagnose
from arviz_ic.results.estimate import Estimate, Findings
from arviz_ic.results.jacobian import log_jacobian, shifted
from arviz_ic.results.names import meanings, safe_names
from arviz_ic.version import SCHEMA_VERSION, __version__


def build(criterion: Criterion, scan: Scan, estimate: Estimate, *more: Findings) -> xr.Dataset:
    """Diagnose an estimate, label it, and warn once if it is doubtful."""
    findings, monte_carlo = reduce(or_, more, estimate.findings), estimate.monte_carlo
    if not np.isfinite(estimate.value):
        raise ValueError(
            f"{criterion.title} came out as {estimate.value}. Look for terms of the model that "
            "are NaN or infinite near the draws."
        )
    influence = monte_carlo.influence - monte_carlo.influence.mean()
    if monte_carlo.chains is None:
        samples = scan.observations.samples
        diverging = statistic(scan.observations.fit, "diverging", samples)
        if method := approximation(scan.observations.fit):
            reason = f"The draws come from {method}, not from the posterior. {CONSEQUENCE}"
            findings = Findings(reasons=[reason]) | findings
    else:
        samples = Layout(dict(zip(("chain", "draw"), influence.shape, strict=True)))
        diverging = monte_carlo.chains.diverging
    trace = influence if monte_carlo.stationary else monte_carlo.watched
    own = None if monte_carlo.chains is None else monte_carlo.chains.name
    chains, threads = samples.index("chain"), scan.observations.scanner.threads
    found = diagnose(trace, monte_carlo.watched, diverging, chains, own, threads)
    reasons = [*findings.reasons, *found.reasons]

    name = criterion.variable
    values: dict[str, Any] = {name: estimate.value}
    if "se" in findings.variables:
        values[f"{name}_se"] = 2 * findings.variables["se"]
    values |= {
        f"{name}_mcse": found.mcse if monte_carlo.error is None else monte_carlo.error,
        "n_data_points": scan.n,
        **findings.variables,
        "by_chain": ("chain", monte_carlo.by_chain),
        "draw_influence": (("chain", "draw"), influence),
        "r_hat": found.r_hat,
        "ess": found.ess,
        "n_samples": samples.size,
        "n_absent": scan.units.absent_cells,
        "warning": bool(reasons),
    }
    attrs = {
        **provenance(criterion.name, estimate.estimator),
        "reasons": lines(reasons),
        "notes": lines([*scan.notes, *scan.left_out, *findings.notes, *found.notes]),
        "left_out": lines(scan.left_out),
        **findings.attrs,
        **scan.observations.attrs(scan.units),
    }
    pointwise = dict(findings.pointwise)
    if (jacobian := log_jacobian(scan)) is not None:
        values, pointwise = shifted(criterion, values, pointwise, jacobian)
    result = _labelled(criterion, values, pointwise, scan, samples)
    result.attrs = attrs
    if reasons:
        warn(f"{criterion.title} is doubtful.\n{attrs['reasons']}")
    return result


def provenance(criterion: str, estimator: str) -> dict[str, Any]:
    return {
        "criterion": criterion,
        "estimator": estimator,
        "arviz_ic_version": __version__,
        "schema_version": SCHEMA_VERSION,
    }


def lines(sentences: Sequence[str]) -> str:
    """One string, because netCDF does not give back short lists as lists."""
    return "\n".join(sentences)


def _labelled(
    criterion: Criterion,
    values: Mapping[str, Any],
    pointwise: Mapping[str, Any],
    scan: Scan,
    samples: Layout,
) -> xr.Dataset:
    layout, meaning = scan.units.layout, meanings(criterion)
    safe = safe_names([*layout.sizes, *layout.coords], reserved=meaning)
    shaped = {name: x if isinstance(x, tuple) else ((), x) for name, x in values.items()}
    if dims := [safe[dim] for dim in layout.sizes]:
        for name, x in pointwise.items():
            shaped[name] = dims, scan.units.spread(x, "" if x.dtype.kind == "O" else np.nan)
    variables = {
        name: xr.Variable(own, np.asarray(x), {"long_name": meaning[name]})
        for name, (own, x) in shaped.items()
    }

    coords = {dim: xr.Variable(dim, samples.index(dim).to_numpy()) for dim in samples.sizes}
    renamed = [dim for dim in layout.sizes if safe[dim] != dim]  # a coordinate keeps the old name
    given = {d: xr.Variable(d, layout.index(d).to_numpy()) for d in (*layout.labels, *renamed)}
    for name, coord in (given | layout.coords).items():
        attrs = {} if safe[name] == name else {"long_name": name}
        coords[safe[name]] = xr.Variable([safe[str(d)] for d in coord.dims], coord.values, attrs)
    return xr.Dataset(variables, coords)
