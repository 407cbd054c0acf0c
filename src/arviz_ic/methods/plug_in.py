"""The log-likelihood at DIC's plug-in point, and that point's own Monte Carlo error."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import xarray as xr

from arviz_ic.data.layout import Layout, match
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.checks import check_prior
from arviz_ic.likelihood.scan import Scan
from arviz_ic.methods.mode import posterior_mode
from arviz_ic.models.capabilities import Density, Derivatives, Points, capable
from arviz_ic.models.constraints import Average, average, discrete, holds, remark, restore
from arviz_ic.models.points import take

Point = Literal["mean", "median", "mode"] | xr.Dataset
BATCHES = 64  # of consecutive draws; each costs one model evaluation
NUDGE = 0.1  # of the way from the point to a batch's average
OTHER_PENALTIES = "dic(penalty='variance') and dic(penalty='predictive') need no point"


@dataclass(frozen=True)
class PlugIn:
    name: str
    pointwise: Array
    by_chain: Array  # the total at each chain's own point
    batch: Array  # the batch of each (chain, draw)
    effect: Array  # the first-order change in the total if a batch's average were the point
    notes: list[str]

    @property
    def influence(self) -> Array:
        return self.effect[self.batch]

    def error_ratio(self, trace: Array) -> float:
        """The Monte Carlo error of mean(trace) - total(point), over that of mean(trace) alone."""
        means = np.bincount(self.batch.ravel(), trace.ravel()) / np.bincount(self.batch.ravel())
        return float((means - self.effect).std() / means.std()) if means.std() else 1.0


def plug_in(scan: Scan, point: Point) -> PlugIn:
    bound = scan.observations.bound
    name = point if isinstance(point, str) else "given"
    if not isinstance(point, Mapping) and name not in ("mean", "median", "mode"):
        raise ValueError(f"point must be 'mean', 'median', 'mode' or a Dataset, not {point!r}.")
    constraints = bound.constraints
    whole = discrete(constraints)
    refuse_discrete([key for key in whole if name == "mode" or _matters(scan, key)])
    if whole:  # the deviance ignores them, so any possible value will do
        held = {key: np.broadcast_to(bound.draws[key][:1], bound.draws[key].shape) for key in whole}
        bound = replace(bound, draws=bound.draws | held)
    how = np.median if name == "median" else np.mean
    centre = averages(bound, how, [slice(None)])
    if name == "mode":
        check_prior(bound, scan.observations.fit)
        centre = posterior_mode(capable(bound.model, Derivatives), centre, bound.draws)
    elif name == "given":
        centre = _given(bound, point)
    pointwise = _in_support(scan, centre)
    if pointwise is None:
        raise _outside(scan, centre, name)

    chains, draws = bound.samples.shape
    if name in ("mode", "given"):  # these do not depend on the draws
        one_batch, by_chain = np.zeros((chains, draws), int), np.full(chains, pointwise.sum())
        return PlugIn(name, pointwise, by_chain, one_batch, np.zeros(1), [])

    per_chain = max(min(BATCHES // chains, draws // 10), 1)
    batch = np.arange(chains * draws) * per_chain // draws
    ends = averages(bound, how, [batch == number for number in range(chains * per_chain)])
    own = averages(bound, how, [batch // per_chain == chain for chain in range(chains)])
    points = {
        key: np.concatenate([own[key], restore(constraints[key], x + NUDGE * (ends[key] - x))])
        for key, x in centre.items()
    }
    totals = np.concatenate([scan.select(terms).sum(axis=1) for terms in bound.pointwise(points)])
    effect = (totals[chains:] - totals[chains:].mean()) / NUDGE
    notes = [note for key, c in constraints.items() if (note := remark(c, key, name))]
    return PlugIn(name, pointwise, totals[:chains], batch.reshape(chains, draws), effect, notes)


def _matters(scan: Scan, name: str) -> bool:
    """Whether the deviance moves with a parameter. It does not with an imputed count."""
    bound = scan.observations.bound
    draws, at = bound.draws[name], take(bound.draws, bound.checks)
    extremes = (np.broadcast_to(how(draws, axis=0), at[name].shape) for how in (np.min, np.max))
    low, high = (scan.select(bound.model.pointwise(at | {name: x})) for x in extremes)
    return not np.array_equal(low, high)


def refuse_discrete(names: list[str]) -> None:
    if names:
        raise ValueError(
            f"{listing(names)} is discrete, so the posterior has no central point to plug in. "
            f"Sum it out of the model; {OTHER_PENALTIES}."
        )


def averages(bound: BoundModel, how: Average, selections: list[Any]) -> Points:
    """One point for each selection of draws, on the scale on which the model declares them."""
    points = {}
    for name, draws in bound.draws.items():
        constraint = bound.constraints[name]
        try:
            points[name] = np.array([average(constraint, draws[rows], how) for rows in selections])
        except np.linalg.LinAlgError:
            raise ValueError(
                f"The median of {name!r} is no correlation matrix. Use point='mean'."
            ) from None
    return points


def _given(bound: BoundModel, point: Any) -> Points:
    plain = {k: xr.DataArray(v) if np.ndim(v) == 0 else v for k, v in point.items()}
    for key, value in plain.items():
        if not isinstance(value, xr.DataArray | tuple):
            plain[key] = bound.model.labelled(key, np.asarray(value))
    values = {}
    for key, array in bound.model.parameters(xr.Dataset(plain)).items():
        cells = bound.cells[str(key)]
        places = match(Layout.of(array), cells)
        if places is None:
            raise ValueError(
                f"point gives {key!r} the dims {dict(array.sizes)} or other labels than the "
                f"posterior's, {cells.sizes}. Give one value per label, with no chain or draw."
            )
        values[str(key)] = np.asarray(array.values.ravel()[places], float)[None]
    return values


def _in_support(scan: Scan, point: Points) -> Array | None:
    """The pointwise log-likelihood at a point; None if prior or likelihood rule it out."""
    bound = scan.observations.bound
    if not all(holds(bound.constraints[name], x) for name, x in point.items()):
        return None
    try:
        if isinstance(bound.model, Density) and not bound.model.allows(point)[0]:
            return None
        (pointwise,) = scan.select(bound.model.pointwise(point))
    except ValueError:
        return None
    return pointwise if np.isfinite(pointwise).all() else None


def _outside(scan: Scan, point: Points, name: str) -> ValueError:
    """Find the culprits by putting the point's values, one at a time, into a real draw."""
    draw = take(scan.observations.bound.draws, [0])
    culprits = [key for key in point if _in_support(scan, draw | {key: point[key]}) is None]
    return ValueError(
        f"The {name} point is outside the model's support in {listing(culprits or point)}. "
        f"Choose another point=; {OTHER_PENALTIES}."
    )
