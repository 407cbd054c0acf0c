"""Leave-one-out cross-validation by Pareto smoothed importance sampling (Vehtari et al. 2017)."""

from collections.abc import Mapping
from typing import Any, Unpack

import xarray as xr

from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.conditional import Conditionals
from arviz_ic.likelihood.focus import Integrate, focused
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.cross_validation.repair import RepairOptions, repaired
from arviz_ic.methods.sampling.sampler import Seed
from arviz_ic.methods.stein import stein_doubts
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.estimate import from_elpd

LOO = Criterion(
    name="loo", variable="looic", title="LOOIC", purpose="PSIS-LOO", heading=lambda _: "PSIS-LOO"
)


@LOO
def loo(
    data: Any,
    model: Any = None,
    *,
    integrate: Integrate = None,
    reff: float = 1.0,
    repair: bool = True,
    max_refits: int | None = 20,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """PSIS-LOO. Given the model, the observations for which PSIS fails are repaired.

    Parameters
    ----------
    data, model, integrate, reff
        As for :func:`waic`.
    repair : bool
        False gives plain PSIS-LOO. Effects that the failing observations own are integrated out;
        the other cures are moment matching and refits.
    max_refits : int or None
        If more observations than this need a refit, none is made and the result stays doubtful.
    random_seed : int or numpy.random.Generator, optional
        Without one, the same fit still gives the same result.
    sample_kwargs : dict, optional
        As for :func:`sample_tempered`, with 100 warm-up iterations and 250 draws a chain.

    Returns
    -------
    xarray.Dataset
        As for :func:`waic`, with ``looic`` = -2 ``elpd``. ``pareto_k`` is that of plain PSIS, and
        ``estimated_by`` says how each observation was estimated.

    References
    ----------
    Vehtari, Gelman and Gabry (2017). *Statistics and Computing* 27, 1413-1432.

    Examples
    --------
    >>> result = azic.loo(az.load_arviz_data("centered_eight"))
    >>> round(float(result.elpd)), result.pareto_k.dims
    (-31, ('school',))
    """
    options = RepairOptions(repair, max_refits, random_seed, sample_kwargs)
    with focused(data, model, choice, integrate, Conditionals) as observations:
        observations.require_pointwise("PSIS-LOO")
        scan, findings = repaired(scan_of(observations, loo=True, reff=reff, weights=True), options)
        psis = scan.psis
        assert psis is not None and psis.weight is not None and psis.chain_elpd is not None
        estimate = from_elpd(
            "psis",
            scan,
            elpd_i=psis.elpd,
            p_i=scan.densities.lppd - psis.elpd,
            influence=-observations.samples.size * psis.weight,
            by_chain=psis.chain_elpd,
            error=None if scan.repairs is None else scan.repairs.error,
        )
        return build(LOO, scan, estimate, stein_doubts(scan), findings)
