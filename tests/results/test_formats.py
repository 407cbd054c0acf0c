"""Files that release 0.1.0 saved open whole, and work like new ones."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_ic as azic
from arviz_ic.results.criterion import CRITERIA
from tests.references import format_1
from tests.references.format_1 import FOLDER

KINDS = ["waic", "loo", "dic", "dic_totals", "bpic", "wbic", "free_energy"]
CASE, FIT = format_1.regression(2)
EXACT = {
    "waic": CASE.waic,
    "loo": CASE.looic,
    "dic": CASE.dic("plugin"),
    "dic_totals": CASE.dic("variance"),
    "wbic": CASE.wbic,
    "free_energy": CASE.free_energy,
}


@pytest.mark.parametrize("kind", KINDS)
def test_results(kind, tmp_path):
    path = FOLDER / f"result-{kind}.nc"
    result = azic.load(path)
    xr.testing.assert_identical(result, xr.load_dataset(path))
    name = CRITERIA[result.attrs["criterion"]].variable
    value = float(result[name])
    if kind in EXACT:
        assert value == pytest.approx(EXACT[kind], abs=3 * float(result[f"{name}_mcse"]) + 0.1)
    shown = result.ic.summary().splitlines()[1].split("(")[0].split()[-1]
    assert result.attrs["schema_version"] == 1 and float(shown) == pytest.approx(value, abs=0.5)
    assert any(
        np.array_equal(x.get_ydata(), result.by_chain) for x in result.ic.plot("chains").lines
    )
    result.ic.plot().figure.canvas.draw()
    plt.close("all")
    assert azic.compare({"path": path, "loaded": result})[name].tolist() == [value, value]
    (tmp_path / "old.nc").write_bytes(path.read_bytes())
    azic.save(result, tmp_path / "old.nc")
    assert azic.load(tmp_path / "old.nc").identical(result)


@pytest.mark.parametrize("kind", KINDS)
def test_tables(kind, tmp_path):
    path = FOLDER / f"table-{kind}.nc"
    table, plain = azic.load(path), xr.load_dataset(path)
    assert list(table) == list(plain) and table.attrs.items() >= plain.attrs.items()
    assert all(np.array_equal(table[key], plain[key], equal_nan=True) for key in table)
    moved = table.iloc[::-1].rename(index={"slope": "line"})
    summary = " ".join(moved.ic.summary().split())
    verdict = (
        "Bayes factor of 'line' over 'flat'"
        if "wbic" in table or "free_energy" in table
        else "'line' is clearly ahead"
    )
    assert (
        "No verdict" if table["warning"].any() else verdict
    ) in summary and "slope" not in summary
    assert [label.get_text() for label in moved.ic.plot().get_yticklabels()] == ["flat", "line"]
    plt.close("all")
    assert moved.ic.rounded().iloc[:, 1].tolist() == pytest.approx(moved.iloc[:, 1], abs=0.5)
    azic.save(moved, tmp_path / "new.nc")
    assert azic.load(tmp_path / "new.nc").ic.summary() == moved.ic.summary()


@pytest.mark.parametrize("ic", ["waic", "loo", "dic", "wbic"])
def test_old_results_compare_with_new_fits(ic):
    flat, fit = format_1.regression(1)
    models = {"flat": flat.function} if ic == "dic" else None
    table = azic.compare({"slope": FOLDER / f"result-{ic}.nc", "flat": fit}, models=models)
    old = azic.load(FOLDER / f"table-{ic}.nc").drop(columns="warning")  # doubts have changed
    pd.testing.assert_frame_equal(table[list(old)], old, atol=1e-6)


def test_labels_fingerprints_and_absent_cells():
    saved, fresh = azic.load(FOLDER / "result-labels.nc"), format_1.fit().waic()
    xr.testing.assert_allclose(saved, fresh[list(saved)])
    assert saved.attrs["fingerprint"] == fresh.attrs["fingerprint"]
    table, old = (
        azic.compare({"a": saved, "b": format_1.fit(0.5)}),
        azic.load(FOLDER / "table-labels.nc"),
    )
    pd.testing.assert_frame_equal(table[list(old)], old, atol=1e-6)
    assert "'a': 1 absent cells were left out." in table.attrs["left_out"]


def test_stale_verdicts_are_not_repeated():
    renamed = azic.load(FOLDER / "table-renamed.nc")
    assert "'slope' is clearly ahead" in renamed.attrs["notes"]
    summary = renamed.ic.summary()
    assert "score of 'SLOPE' is doubtful" in summary and "diverged" in summary
    assert "clearly ahead" not in summary
    beheaded = azic.load(FOLDER / "table-beheaded.nc")
    assert list(beheaded.index) == ["flat"]
    with pytest.raises(ValueError, match="cut or edited before it was saved"):
        beheaded.ic.summary()
