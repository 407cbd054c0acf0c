"""K-fold cross-validation (Vehtari, Gelman and Gabry 2017)."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import xarray as xr

from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.likelihood.partitions import fold_numbers
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.cross_validation.prediction import Predictions
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.sampler import Seed
from arviz_ic.results.builder import build
from arviz_ic.results.criterion import Criterion
from arviz_ic.results.estimate import Findings

KFOLD = Criterion(
    name="kfold",
    variable="kfold",
    title="K-fold",
    purpose="K-fold cross-validation",
    heading=lambda attrs: f"{attrs['estimator']} cross-validation",
    alike=("estimator",),
    needs_model=True,
    meanings={"fold": "the number of each observation's fold"},
)


@KFOLD
def kfold(
    data: Any,
    model: Any = None,
    *,
    folds: Any = 10,
    random_seed: Seed = None,
    sample_kwargs: Mapping[str, Any] | None = None,
    **choice: Unpack[Choice],
) -> xr.Dataset:
    """The log predictive density of each observation, from a refit without its fold.

    Parameters
    ----------
    data
        As for :func:`waic`.
    model : pymc.Model, bambi.Model, NumPyroModel or StanModel
    folds : int, str or array
        A count, a coordinate's name, or one label per observation. A count deals the observations
        out at random, and alike for every model under one seed. Groups are never split.
    random_seed, sample_kwargs
        As for :func:`loo`, with 500 draws a chain.

    Returns
    -------
    xarray.Dataset
        As for :func:`loo`, with ``kfold`` = -2 ``elpd`` and each observation's ``fold``.

    References
    ----------
    Vehtari, Gelman and Gabry (2017). *Statistics and Computing* 27, 1413-1432.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Normal("mean"), observed=np.sin(np.arange(20)))
    ...     fit = pm.sample(chains=2, cores=1, random_seed=0, progressbar=False)
    >>> result = azic.kfold(fit, model, folds=np.arange(20) % 4)
    >>> round(float(result.elpd_i.mean()), 1), result.attrs["estimator"]
    (-1.2, '4-fold by label')
    """
    rng = np.random.default_rng(0 if random_seed is None else random_seed)
    with observations_of(data, model, choice) as observations:
        observations.require_pointwise("K-fold cross-validation")
        scan = scan_of(observations, loo=False, density=True)
        fold = fold_numbers(scan, folds, rng)
        count = fold.max() + 1
        refits = Refits(scan, rng, sample_kwargs, tune=100, draws=500)
        predictions = Predictions(refits)
        with refits.progress("Refitting", count):
            for number in range(count):
                run = predictions.refit(seen=fold != number, wanted=fold == number, near=None)
                (held_out,) = np.nonzero(fold == number)
                for each in zip(held_out, scan.columns(run.points, held_out), strict=True):
                    predictions.directly(*each)
        estimate = predictions.estimate(
            f"{count}-fold" + ("" if isinstance(folds, Integral) else " by label"), scan
        )
        return build(KFOLD, scan, estimate, Findings(pointwise={"fold": fold}))
