"""The widely applicable information criterion (Watanabe 2010)."""

from typing import Any, Unpack

import xarray as xr

from arviz_ic.likelihood.observations import Choice, observe
from arviz_ic.results.builder import build
from arviz_ic.results.crosscheck import cross_check, worst
from arviz_ic.results.estimate import Estimate, score

SMALLEST_TOLERANCE = 1.0  # for |waic - looic|; the benchmarks test it against exact LOO
LARGE_PENALTY = 0.4  # Vehtari, Gelman and Gabry (2017)


def waic(
    data: Any, model: Any = None, *, loo: bool = True, reff: float = 1.0, **choice: Unpack[Choice]
) -> xr.Dataset:
    """WAIC, with its Monte Carlo diagnostics and a PSIS-LOO cross-check.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataArray, (chain, draw, ...) array, or path
    model : optional
        Checked against the fit, and used if the fit has no log-likelihood.
    loo : bool
        False skips the cross-check. Any ``p_i`` above 0.4 then raises the warning.
    reff : float
        Relative efficiency of the draws, which sets the length of the Pareto tail.
    **choice
        The choice of observations; see :class:`Choice`.

    Examples
    --------
    >>> result = azic.waic(az.load_arviz_data("non_centered_eight"))
    >>> round(float(result.waic)), result.attrs["cross_check"]
    (61, 'agrees')
    """
    with observe(data, model, choice) as observations:
        observations.require_pointwise("WAIC")
        sums = score(observations, loo, reff, traces=("density", "square"))
        estimate = Estimate.from_elpd(
            "waic",
            "variance",
            sums,
            elpd_i=sums["lppd_i"] - sums["var_i"],
            p_i=sums["var_i"],
            influence=sums["density"] - sums["square"],
            by_chain=sums["chain_lppd"] - sums["chain_var"],
        )
        if loo:
            advice = "Do not report WAIC: use azic.loo(fit), or refit if PSIS-LOO is unsure too."
            # Smoothing alone moves looic by about p / 200.
            tolerance = SMALLEST_TOLERANCE + sums["var_i"].sum() / 200
            cross_check(estimate, observations, sums, tolerance, advice)
        if (large := sums["var_i"] > LARGE_PENALTY).any():
            finding = (
                f"p_i is above {LARGE_PENALTY} for {worst(observations, sums['var_i'], large)}."
            )
            if loo:
                estimate.notes.append(finding)
            else:
                estimate.reasons.append(f"{finding} Check WAIC against PSIS-LOO with loo=True.")
        return build(observations, sums, estimate)
