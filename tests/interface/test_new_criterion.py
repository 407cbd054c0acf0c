"""A criterion is one module: nothing else has to learn its name."""

from typing import Any, Literal, Unpack
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import special

import arviz_ic as azic
from arviz_ic.interface.cli import main
from arviz_ic.results.criterion import CRITERIA, Criterion
from tests.known import log_likelihood

FITS = {name: log_likelihood(9, seed=seed) for seed, name in enumerate("ab")}


@pytest.fixture(autouse=True)
def lppd():
    """Like a cross-validation's result, it has an elpd but no penalty, Pareto k or PSIS-LOO."""
    record = Criterion(
        name="lppd", variable="fitted", title="Fit", purpose="100% in sample", alike=("focus",)
    )

    def lppd(
        data,
        model=None,
        *,
        focus: Literal["near", "far"] = "near",
        shift: float = 0.0,
        **choice: Unpack[azic.Choice],
    ) -> Any:
        """The log pointwise predictive density.

        Parameters
        ----------
        shift : float
            Adds to 100% of the terms.
        """
        waic = azic.waic(data, model, loo=False, **choice)
        terms = waic.elpd_i + waic.p_i + shift
        result = waic.drop_vars(["p", "p_i"]).assign(
            elpd_i=terms, elpd=terms.sum(), waic=-2 * terms.sum()
        )
        result = result.rename(waic="fitted", waic_se="fitted_se", waic_mcse="fitted_mcse")
        return result.assign_attrs(criterion="lppd", focus=focus)

    with mock.patch.dict(CRITERIA):
        yield record(lppd)
    plt.close("all")


def test_compare_summary_plots_and_files(lppd, tmp_path):
    table, result = azic.compare(FITS, ic="lppd", method="pseudo-BMA"), lppd(FITS["a"])
    terms = special.logsumexp(FITS["a"], axis=(0, 1)) - np.log(2000)
    assert table.fitted["a"] == pytest.approx(-2 * terms.sum()) and table.dse.max() > 0
    assert table.ic.summary().startswith("Comparison by Fit") and table.attrs["focus"] == "near"
    assert result.ic.summary().startswith("Fit\nFit ") and table.ic.plot().get_title() == "Fit"
    assert result.ic.plot().lines[0].get_ydata() == pytest.approx(terms)
    for value in (result, result, table):
        azic.save(value, tmp_path / "saved.nc")
        assert azic.load(tmp_path / "saved.nc").ic.summary() == value.ic.summary()
    with pytest.raises(ValueError, match=r"focus 'near'.*focus 'far'"):
        azic.compare({"a": result, "b": lppd(FITS["b"], focus="far")})


def test_command_line(lppd, tmp_path, capsys):
    path = str(tmp_path / "a.nc")
    xr.DataArray(FITS["a"], dims=("chain", "draw", "obs"), name="y").to_netcdf(path)
    assert main(["lppd", path, "--shift", "0.5", "--focus", "far"]) == 0
    assert capsys.readouterr().out == f"{lppd(path, shift=0.5).ic.summary()}\n"
    assert main(["compare", path, "--ic", "lppd", "--shift", "1"]) == 0
    assert capsys.readouterr().out == f"{azic.compare({'a': lppd(path, shift=1)}).ic.summary()}\n"
    for arguments, expected in ([], "100% in sample"), (["lppd"], "Adds to 100% of the terms."):
        with pytest.raises(SystemExit):
            main([*arguments, "--help"])
        assert expected in capsys.readouterr().out
