"""Leave-one-out cross-validation by Pareto smoothed importance sampling (Vehtari et al. 2017)."""

from typing import Any, Unpack

import xarray as xr

from arviz_ic.likelihood.observations import Choice, observe
from arviz_ic.results.builder import build
from arviz_ic.results.estimate import Estimate, score


def loo(data: Any, model: Any = None, *, reff: float = 1.0, **choice: Unpack[Choice]) -> xr.Dataset:
    """PSIS-LOO alone. The arguments are those of :func:`waic`.

    Examples
    --------
    >>> result = azic.loo(az.load_arviz_data("centered_eight"))
    >>> round(float(result.elpd)), result.pareto_k.dims
    (-31, ('school',))
    """
    with observe(data, model, choice) as observations:
        observations.require_pointwise("PSIS-LOO")
        sums = score(observations, True, reff)
        estimate = Estimate.from_elpd(
            "loo",
            "psis",
            sums,
            elpd_i=sums["elpd_loo_i"],
            p_i=sums["lppd_i"] - sums["elpd_loo_i"],
            influence=-observations.samples.size * sums["weight"],
            by_chain=sums["chain_loo"],
        )
        return build(observations, sums, estimate)
