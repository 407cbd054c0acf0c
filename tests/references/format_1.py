"""The files of format version 1, which must stay readable. Only release 0.1.0 can make them.

With that release installed: python -m tests.references.format_1
"""

from pathlib import Path

import numpy as np
import xarray as xr

import arviz_ic as azic
from tests.known import Gaussian, make_fit

FOLDER = Path(__file__).parent / "format_1_files"


def fit(shift=0.0):
    y, means = np.array([0.5, -1.25, 2.0, np.nan]), np.sin(np.arange(60.0)).reshape(2, 30, 1)
    labels = {"site": ["north", "a/b", "日本語", "unused"]}
    return make_fit(
        log_likelihood={
            "y": (("chain", "draw", "site"), -((y - means - shift) ** 2) / 8),
            **labels,
        },
        observed_data={"y": ("site", y), **labels},
    )


def regression(coefficients):
    case = Gaussian.regression(60, 2, prior_sd=3.0, size=1.2)
    case.X = case.X[:, :coefficients]
    return case, case.fit(chains=2, draws=500)


def results(coefficients):
    import pymc as pm

    case, fit = regression(coefficients)
    with pm.Model(coords={"row": range(case.n), "coefficient": range(case.d)}) as model:
        b = pm.Normal("b", 0, case.prior_sd, dims="coefficient")
        pm.Normal("y", pm.math.dot(case.X, b), 1, observed=case.y, dims="row")
    short = {"chains": 2, "draws": 100}
    return {
        "waic": fit.waic(),
        "loo": azic.loo(fit),
        "dic": fit.dic(model),
        "dic_totals": azic.dic(xr.DataArray(fit["log_likelihood"]["y"].sum("row"))),
        "bpic": azic.bpic(fit, model),
        "wbic": fit.wbic(),
        "free_energy": azic.free_energy(fit, model, random_seed=0, sample_kwargs=short),
    }


def main():
    assert azic.__version__ == "0.1.0"
    FOLDER.mkdir(exist_ok=True)
    azic.save(fit().waic(), FOLDER / "result-labels.nc")
    azic.save(azic.compare({"a": fit(), "b": fit(0.5)}), FOLDER / "table-labels.nc")
    slope, flat = results(2), results(1)
    for kind in slope:
        azic.save(slope[kind], FOLDER / f"result-{kind}.nc")
        table = azic.compare({"slope": slope[kind], "flat": flat[kind]})
        azic.save(table, FOLDER / f"table-{kind}.nc")
    # That release saved a table's verdicts as they were, whatever had happened to its rows.
    doubted = slope["waic"].assign(warning=True).assign_attrs(reasons="The chains diverged.")
    table = azic.compare({"slope": doubted, "flat": flat["waic"]})
    azic.save(table.iloc[::-1].rename(index=str.upper), FOLDER / "table-renamed.nc")
    azic.save(table.iloc[1:], FOLDER / "table-beheaded.nc")


if __name__ == "__main__":
    main()
