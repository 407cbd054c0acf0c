"""The widely applicable information criterion (Watanabe 2010)."""

from collections.abc import Mapping
from typing import Any, Unpack

import xarray as xr

from arviz_ic.kernels import Array
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.conditional import Conditionals
from arviz_ic.likelihood.focus import Integrate, focused
from arviz_ic.likelihood.scan import Scan, scan_of
from arviz_ic.methods.cross_validation.own_effects import with_cause
from arviz_ic.methods.cross_validation.repair import RepairOptions, repaired
from arviz_ic.methods.sampling.sampler import Seed
from arviz_ic.methods.stein import stein_doubts
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.crosscheck import cross_check
from arviz_ic.results.estimate import Findings, from_elpd

SMALLEST_TOLERANCE = 1.0  # for |waic - looic|; the benchmarks test it against exact LOO
LARGE_PENALTY = 0.4  # Vehtari, Gelman and Gabry (2017)

WAIC = Criterion(
    name="waic", variable="waic", title="WAIC", purpose="WAIC, cross-checked by PSIS-LOO"
)


@WAIC
def waic(
    data: Any,
    model: Any = None,
    *,
    integrate: Integrate = None,
    loo: bool = True,
    reff: float = 1.0,
    repair: bool = False,
    max_refits: int | None = 20,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """WAIC, with its Monte Carlo diagnostics and a PSIS-LOO cross-check.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataArray, (chain, draw, ...) array, or path
    model : optional
        Checked against the fit, and used if the fit has no log-likelihood.
    integrate : str or list of str, optional
        Effects to integrate out, so that the score is for a new group. Observations that share
        an effect form one unit. In Bambi, name the term or the grouping column. With a plain
        function, this declares it to be the marginal likelihood, which reads none of them.
    loo : bool
        False skips the cross-check. Any ``p_i`` above 0.4 then raises the warning.
    reff : float
        Relative efficiency of the draws, which sets the length of the Pareto tail.
    repair, max_refits, random_seed, sample_kwargs
        As for :func:`loo`. With ``repair=True``, WAIC is judged against the repaired LOO.

    Returns
    -------
    xarray.Dataset
        ``waic`` = -2 ``elpd``, their errors, the penalty ``p``, pointwise values and diagnostics.

    References
    ----------
    Watanabe (2010). *Journal of Machine Learning Research* 11, 3571-3594.

    Examples
    --------
    >>> result = azic.waic(az.load_arviz_data("non_centered_eight"))
    >>> round(float(result.waic)), result.attrs["cross_check"]
    (61, 'agrees')
    """
    options = RepairOptions(repair, max_refits, random_seed, sample_kwargs)
    with focused(data, model, choice, integrate, Conditionals) as observations:
        observations.require_pointwise("WAIC")
        scan = scan_of(observations, loo=loo, reff=reff, squares=True, density=True, weights=repair)
        moments, densities = scan.moments, scan.densities
        assert densities.relative is not None and moments.squares is not None
        elpd_i = densities.lppd - moments.variance
        estimate = from_elpd(
            "variance",
            scan,
            elpd_i=elpd_i,
            p_i=moments.variance,
            influence=densities.relative - moments.squares,
            by_chain=densities.chain_lppd - moments.chain_variance,
        )
        scan, of_loo = repaired(scan, options)
        doubts = with_cause(WAIC, scan, _judge(scan, elpd_i) | of_loo)
        return build(WAIC, scan, estimate, stein_doubts(scan), doubts)


def _judge(scan: Scan, elpd_i: Array) -> Findings:
    p_i = scan.moments.variance
    large = []
    if (p_i > LARGE_PENALTY).any():
        large = [f"p_i is above {LARGE_PENALTY} for {scan.units.worst(p_i, p_i > LARGE_PENALTY)}."]
    if scan.psis is None:
        return Findings(reasons=[f"{x} Check WAIC against PSIS-LOO with loo=True." for x in large])
    advice = "Do not report WAIC: use azic.loo(fit), or azic.loo(fit, model) if k is high."
    tolerance = SMALLEST_TOLERANCE + p_i.sum() / 200  # smoothing alone moves looic by about p / 200
    return cross_check(WAIC, scan, elpd_i, tolerance, advice) | Findings(notes=large)
