"""Leave-one-out cross-validation by Pareto smoothed importance sampling (Vehtari et al. 2017)."""

from typing import Any, Unpack

import xarray as xr

from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.crosscheck import loo_doubts, loo_values
from arviz_ic.results.estimate import from_elpd

LOO = Criterion(
    name="loo", variable="looic", title="LOOIC", purpose="PSIS-LOO", heading=lambda _: "PSIS-LOO"
)


@LOO
def loo(data: Any, model: Any = None, *, reff: float = 1.0, **choice: Unpack[Choice]) -> xr.Dataset:
    """PSIS-LOO alone. The arguments are those of :func:`waic`.

    Examples
    --------
    >>> result = azic.loo(az.load_arviz_data("centered_eight"))
    >>> round(float(result.elpd)), result.pareto_k.dims
    (-31, ('school',))
    """
    with observations_of(data, model, choice) as observations:
        observations.require_pointwise("PSIS-LOO")
        scan = scan_of(observations, loo=True, reff=reff)
        psis = scan.psis
        assert psis is not None
        estimate = from_elpd(
            "psis",
            scan,
            elpd_i=psis.elpd,
            p_i=scan.densities.lppd - psis.elpd,
            influence=-observations.samples.size * psis.weight,
            by_chain=psis.chain_elpd,
        )
        return build(LOO, scan, estimate, loo_values(scan), loo_doubts(scan))
