"""What is particular to Bambi, on real fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian, groups_of, make_fit, within_mcse
from tests.models.shared import SMALL, S

pytestmark = pytest.mark.backends


@pytest.mark.parametrize("noncentered", [True, False])
def test_bambi(noncentered):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(8), 5)
    x, kind = rng.normal(3, 1, 40), np.arange(40) % 3
    y = zoo.GROUPED.ravel() + x
    data = pd.DataFrame({"y": y, "x": x, "g": group.astype(str), "kind": kind.astype(str)})
    model = zoo.need("bambi").Model("y ~ x + kind + (1 | g)", data, noncentered=noncentered)
    fit = model.fit(cores=1, random_seed=0, progressbar=False, **SMALL)
    computed = fit.dic(model)
    with pytest.raises(ValueError, match=r"model\.backend\.model"):
        make_fit(posterior=groups_of(fit)["posterior"].drop_attrs()).dic(model)
    model.compute_log_likelihood(fit)
    result = fit.dic(model)
    assert result.dic == pytest.approx(float(computed.dic)) and result.n_data_points == 40

    def pointwise(p):
        fixed = p["Intercept"].values + p["x"].values * x + np.append(0, p["kind"])[kind]
        return stats.norm.logpdf(y, fixed + p["1|g"].values[group], p["sigma"].values)

    posterior = groups_of(fit)["posterior"]
    mean = posterior.mean(S)
    if noncentered:
        mean["1|g"] = (posterior["1|g"] / posterior["1|g_sigma"]).mean(S) * mean["1|g_sigma"]
    assert result.deviance_plugin == pytest.approx(-2 * pointwise(mean).sum())
    assert fit.dic(model, point=mean).dic == pytest.approx(float(result.dic))
    tempered = azic.sample_tempered(
        model, 1 / np.log(40), data=fit, random_seed=0, sample_kwargs=SMALL
    )
    first = {
        name: group.isel(chain=0, draw=0, missing_dims="ignore")
        for name, group in groups_of(tempered).items()
    }
    assert first["log_likelihood"]["y"].values == pytest.approx(pointwise(first["posterior"]))
    assert fit.wbic(model, random_seed=0, sample_kwargs=SMALL).wbic == pytest.approx(
        float(tempered.wbic().wbic)
    )


def test_bambi_has_the_closed_forms():
    bambi, case = zoo.need("bambi"), Gaussian.regression(100, 2, 0.1, size=2.0)
    priors = {name: bambi.Prior("Normal", mu=0, sigma=0.1) for name in ("Intercept", "x")}
    data = pd.DataFrame({"y": case.y, "x": case.X[:, 1]})
    model = bambi.Model("y ~ x", data, priors=priors | {"sigma": 1.0}, center_predictors=False)
    fit = model.fit(cores=1, random_seed=0, progressbar=False, **SMALL)
    assert within_mcse(fit.wbic(model, random_seed=0), case.wbic)
    assert within_mcse(azic.free_energy(fit, model, random_seed=0), case.free_energy)
