"""Fits that record their temperature."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.data.fit import as_fit
from arviz_ic.data.variables import choose, refuse_unassigned
from arviz_ic.likelihood.choice import as_names
from arviz_ic.likelihood.observations import TEMPERATURE, observations_of
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import Sampler, Seed, Settings, parameter_count
from arviz_ic.methods.tempering.chains import PILOT_DRAWS, temper
from arviz_ic.models import adapt
from arviz_ic.models.capabilities import Model, Points, Refit, capable

TERMS = "tempered_terms"  # the attribute in which a tempered fit lists what was tempered


def sample_tempered(
    model: Any,
    beta: float,
    *,
    data: Any = None,
    var_name: str | Sequence[str] | None = None,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
) -> Any:
    """Sample prior x likelihood^beta, and return a fit that records its temperature.

    The fit holds the free parameters and the untempered pointwise log-likelihood. ``wbic``
    reads its temperature, also after a trip through netCDF; the other criteria refuse it.

    Parameters
    ----------
    model : pymc.Model, bambi.Model, NumPyroModel or StanModel
    beta : float
        The inverse temperature. WBIC needs ``1 / log(n)``.
    data : optional
        An ordinary fit, to start the chains from.
    var_name : str or list of str, optional
        The terms to temper; by default, all observed variables.
    random_seed : int or numpy.random.Generator, optional
    sample_kwargs : dict, optional
        ``draws`` (1000), ``tune`` (200), ``chains`` (4),
        ``target_accept`` (0.8), ``max_treedepth`` (10) and ``progressbar``, also under
        NumPyro's and CmdStanPy's names.

    Returns
    -------
    InferenceData or DataTree

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Normal("mean"), observed=np.sin(np.arange(20)))
    >>> azic.sample_tempered(model, 1 / np.log(20), random_seed=0).wbic().attrs["estimator"]
    'tempered'
    """
    if not (isinstance(beta, float | int | np.floating) and 0 < beta < math.inf):
        raise ValueError(f"beta must be a positive number, such as 1 / np.log(n); got {beta!r}.")
    wanted = as_names(var_name)
    if data is None:
        adapter = capable(adapt(model, xr.Dataset(), wanted), Refit)
        terms = dict.fromkeys(adapter.terms, False)
        likelihood = (
            wanted if not terms else choose(terms, adapter.factors, terms, wanted, "concat")
        )
        refuse_unassigned(likelihood, adapter.factors, wanted)
        sampler = Sampler(adapter, Settings.of(sample_kwargs), np.random.default_rng(random_seed))
        weights = dict.fromkeys(likelihood, float(beta))
        run = sampler.run(weights, guide=sampler.run(weights, None, draws=PILOT_DRAWS).points)
        observed = adapter.observed()
    else:
        with observations_of(
            data, model, {"var_name": var_name, "combine": "concat"}, True
        ) as found:
            found.require_likelihood_named()
            refits = Refits(scan_of(found, loo=False), random_seed, sample_kwargs)
            adapter, likelihood = refits.model, [link.term for link in found.likelihood.links]
            observed = found.fit.observed_data.compute() or adapter.observed()
            run = temper(refits, float(beta)).run

    pointwise = adapter.pointwise(run.points)
    shape, stamp = run.diverging.shape, {TEMPERATURE: float(beta)}
    posterior = adapter.reported(_dataset(adapter, run.points, shape))
    log_likelihood = _dataset(adapter, {name: pointwise[name] for name in likelihood}, shape)
    for array in log_likelihood.variables.values():  # so that one variable alone keeps the mark
        array.attrs |= stamp if array.ndim > 1 else {}
    groups = {
        "posterior": posterior.assign_attrs(
            stamp, n_parameters=parameter_count(adapter, run.points)
        ),
        "log_likelihood": log_likelihood.assign_attrs(stamp | {TERMS: "\n".join(likelihood)}),
        "sample_stats": _dataset(adapter, {"diverging": run.diverging.ravel()}, shape),
    }
    return as_fit(groups | ({"observed_data": observed} if observed else {}))


def _dataset(model: Model, points: Points, shape: tuple[int, ...]) -> xr.Dataset:
    samples = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    arrays = {}
    for name, values in points.items():
        one = model.labelled(name, values[0])
        arrays[name] = one.expand_dims(samples).copy(data=values.reshape(*shape, *one.shape))
    return xr.Dataset(arrays)
