"""Leave-future-out cross-validation, one step ahead (Bürkner, Gabry and Vehtari 2020)."""

from collections.abc import Mapping
from itertools import islice
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.conditional import Steps
from arviz_ic.likelihood.focus import focused
from arviz_ic.likelihood.partitions import time_steps
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.cross_validation.prediction import Predictions
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import Seed
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.estimate import Findings

LFO = Criterion(
    name="lfo",
    variable="lfo",
    title="LFO",
    purpose="leave-future-out cross-validation",
    heading=lambda _: "Leave-future-out cross-validation",
    needs_model=True,
)


@LFO
def lfo(
    data: Any,
    model: Any = None,
    *,
    min_observations: int,
    dim: str | None = None,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """The log predictive density of each observation, given only those before it.

    Parameters
    ----------
    data
        As for :func:`waic`.
    model : pymc.Model, bambi.Model, NumPyroModel or StanModel
    min_observations : int
        How many time points come before the first prediction. They are not scored.
    dim : str, optional
        The dim or coordinate that holds time, unless the observations have just one dim.
        Observations at one time are each predicted from the earlier times alone.
    random_seed, sample_kwargs
        As for :func:`kfold`.

    Returns
    -------
    xarray.Dataset
        As for :func:`loo`, with ``lfo`` = -2 ``elpd``.

    References
    ----------
    Bürkner, Gabry and Vehtari (2020). *Journal of Statistical Computation and Simulation* 90,
    2499-2523.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Normal("mean"), observed=np.sin(np.arange(20)))
    ...     fit = pm.sample(chains=2, cores=1, random_seed=0, progressbar=False)
    >>> result = azic.lfo(fit, model, min_observations=10)
    >>> round(float(result.elpd)), int(result.n_data_points)
    (-12, 10)
    """
    with focused(data, model, choice, None, Steps) as observations:
        observations.require_pointwise("Leave-future-out")
        scan = scan_of(observations, loo=False, density=True)
        time = time_steps(scan, dim)
        if isinstance(observations.bound.model, Steps) and (time != np.arange(scan.n)).any():
            raise ValueError(
                "The points of a joint observation are predicted in the order in which they come, "
                "one at a time. Sort the data by time, with no ties, and fit again."
            )
        if not (isinstance(min_observations, Integral) and 0 <= min_observations <= time.max()):
            raise ValueError(
                f"min_observations must be a whole number below the {time.max() + 1} time points; "
                f"got {min_observations!r}."
            )
        refits = Refits(
            scan, 0 if random_seed is None else random_seed, sample_kwargs, tune=100, draws=500
        )
        refits.refuse_partial()
        with refits.progress("Refitting"):
            predictions = _forecast(refits, time, min_observations)
        why = f"The first {min_observations} time points were only learnt from."
        scored = scan.only(time >= min_observations, why)
        return build(LFO, scored, predictions.estimate("one step ahead", scored), _leaks(refits))


def _leaks(refits: Refits) -> Findings:
    scored = [link.term for link in refits.scan.observations.likelihood.links]
    others = [name for name in refits.model.terms if name not in (*scored, *refits.model.factors)]
    reason = (
        f"Every refit saw all of {listing(others)}, its future too. Score it as well, with "
        "combine='sum' or 'concat', so that it is left out in step."
    )
    return Findings(reasons=[reason] if others else [])


def _forecast(refits: Refits, time: Array, now: int) -> Predictions:
    """Reweight a refit's draws by each new time point, and refit when that no longer holds."""
    predictions, order, run = Predictions(refits), np.argsort(time, kind="stable"), None
    at_time = np.split(order, np.flatnonzero(np.diff(time[order])) + 1)
    while now < len(at_time):
        run = predictions.refit(seen=time < now, wanted=time == now, near=run)
        columns, since = refits.scan.columns(run.points, order[time[order] >= now]), None
        for current in at_time[now:]:
            values = list(islice(columns, current.size))
            if since is None:
                for each in zip(current, values, strict=True):
                    predictions.directly(*each)
            elif not predictions.by_reweighting(current, values, since):
                break
            since, now = np.sum(values, axis=0) + (0 if since is None else since), now + 1
    return predictions
