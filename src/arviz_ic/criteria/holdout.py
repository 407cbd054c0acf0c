"""The log predictive density of observations that the fit never saw."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import xarray as xr

from arviz_ic.kernels import Block
from arviz_ic.kernels.one_pass import OnePass, Sums
from arviz_ic.kernels.pareto import k_limit
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.new_rows import new_observations
from arviz_ic.likelihood.scan import Scan, scan_of
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.crosscheck import HARMLESS_WEIGHT, NO_TAIL_SHARE
from arviz_ic.results.estimate import Findings, from_elpd

TAILS = OnePass(loo=True)
HOLDOUT = Criterion(
    name="holdout",
    variable="holdout",
    title="Holdout",
    purpose="the log predictive density of rows that the fit never saw",
    heading=lambda _: "Held-out predictive density",
)


@HOLDOUT
def holdout(data: Any, model: Any = None, **choice: Unpack[Choice]) -> xr.Dataset:
    """The sum over new observations of log mean exp l.

    Parameters
    ----------
    data
        As for :func:`waic`. Without a model, its log-likelihood must be that of the new rows.
    model : optional
        The fit's model, holding the new rows in place of the fitted ones.

    Returns
    -------
    xarray.Dataset
        ``holdout`` = -2 ``elpd``, with ``se``, ``elpd_i`` and the Monte Carlo diagnostics. New rows
        need no penalty, so ``p`` is 0.

    References
    ----------
    Gelman, Hwang and Vehtari (2014). *Statistics and Computing* 24, 997-1016.

    Examples
    --------
    A ninth school, with an effect of 10 and a standard error of 12:

    >>> def new_school(point):
    ...     return stats.norm.logpdf([10.0], point["mu"], np.hypot(12, float(point["tau"])))
    >>> result = azic.holdout(az.load_arviz_data("non_centered_eight"), new_school)
    >>> round(float(result.elpd), 1)
    -3.6
    """
    with new_observations(data, model, choice) as observations:
        observations.require_pointwise("The held-out density")
        scan = scan_of(observations, loo=False, density=True)
        densities = scan.densities
        assert densities.relative is not None
        estimate = from_elpd(
            "mean density",
            scan,
            elpd_i=densities.lppd,
            p_i=np.zeros(scan.n),
            influence=densities.relative,
            by_chain=densities.chain_lppd,
        )
        return build(HOLDOUT, scan, estimate, _doubts(scan))


def _doubts(scan: Scan) -> Findings:
    """For an outlier, the mean of exp l rests on a few draws, and is too low."""
    kernel = replace(TAILS.kernel, function=_upper_tails)
    tails, samples = scan.again(kernel).psis, scan.observations.samples.size
    assert tails is not None
    heavy = np.where(np.isnan(tails.k), tails.share > NO_TAIL_SHARE, tails.k > k_limit(samples))
    heavy &= (tails.share * samples > HARMLESS_WEIGHT) & ~tails.ceiling
    reason = (
        f"A few draws hold most of the density of {scan.units.worst(tails.share, heavy)}, so it "
        "may be far too low. Fit the model to all rows, and call azic.kfold(fit, model, folds=...) "
        "with the new rows as one fold."
    )
    return Findings(reasons=[reason] if heavy.any() else [])


def _upper_tails(block: Block) -> Sums:
    """PSIS judges the ratios 1 / exp l, so it judges exp l if l changes its sign."""
    negated = Block(np.negative(block.centred, out=block.centred), -block.chain_mean, -block.mean)
    return TAILS.sums(negated)
