"""Users' own names for their rows, columns and variables."""

import numpy as np
import pandas as pd
import pytest

import arviz_ic as azic
from tests import zoo
from tests.data.test_inputs import LL, S, assert_scores
from tests.known import make_fit


@pytest.mark.backends
def test_bambi_rows_that_were_shuffled_and_dropped():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=40), "x": rng.normal(size=40)})
    table = table.assign(site=np.arange(40) // 4).sample(frac=1, random_state=0)
    table.loc[[0, 1, 2, 3, 17], "x"], table.loc[22, "y"] = np.nan, 12
    model = zoo.need("bambi").Model("y ~ x", table, dropna=True)
    fit = model.fit(draws=200, tune=200, chains=2, cores=1, random_seed=0, progressbar=False)
    model.compute_log_likelihood(fit)
    ll, site = fit["log_likelihood"]["y"].values, table.dropna().site.to_numpy()
    by_site = np.stack([ll[..., site == number].sum(axis=-1) for number in range(1, 10)], axis=-1)
    for labels in ("site", table.site):
        assert_scores(fit.waic(model, group_by=labels), by_site)
    with pytest.raises(ValueError, match="drop their labels too"):
        fit.waic(group_by=table.site)
    result = fit.waic(model)
    assert result.p_i.idxmax() == 22 and "'22'" in result.reasons and "site" not in result.coords
    assert azic.compare({"labelled": result, "numbered": fit}).dse.max() == 0


def test_a_variable_with_imputed_values_goes_by_its_own_name():
    fit = make_fit(log_likelihood={"y_observed": ((*S, "i"), LL), "z": ((*S, "i"), LL - 1)})
    assert_scores(fit.waic(var_name="y"), LL)
