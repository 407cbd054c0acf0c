"""Invariants, against plain NumPy."""

from unittest import mock

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import arviz_ic as azic
from arviz_ic.engine import blocks, scratch, spill
from tests.known import plain_psis, plain_waic

CALLS = st.sampled_from(
    [azic.waic, azic.loo, azic.dic, lambda x, **k: azic.dic(x, penalty="predictive", **k)]
)


@st.composite
def arrays(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = {"chain": (1, 4), "draw": (30, 120), "a": (2, 6), "b": (1, 4)}
    sizes = {dim: draw(st.integers(*limits)) for dim, limits in sizes.items()}
    values = -draw(st.floats(0.01, 3)) * rng.gamma(2, size=tuple(sizes.values()))
    return xr.DataArray(values, {dim: np.arange(size) for dim, size in sizes.items()})


def assert_close(
    a, b, names=("elpd", "se", "p", "elpd_i", "p_i", "pareto_k", "by_chain", "draw_influence")
):
    for name in names:
        ours = a[name].reindex_like(b[name]).transpose(*b[name].dims)
        np.testing.assert_allclose(ours, b[name], rtol=1e-7, atol=1e-7, err_msg=name)


@given(arrays())
def test_equals_plain_numpy(ll):
    result = azic.waic(ll)
    np.testing.assert_allclose(
        [result.elpd_i, result.p_i], plain_waic(ll.values), rtol=1e-10, atol=1e-12
    )
    columns = ll.values.reshape(*ll.shape[:2], -1).transpose(2, 0, 1)
    expected = np.transpose([plain_psis(column) for column in columns])
    ours = [result[name].values.ravel() for name in ("elpd_loo_i", "pareto_k")]
    np.testing.assert_allclose(ours, expected[:2], rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(azic.loo(ll).by_chain, -2 * expected[2:].sum(axis=1))
    deviance = -2 * ll.values.sum(axis=(2, 3))
    assert azic.dic(ll).dic == pytest.approx(deviance.mean() + deviance.var(ddof=1) / 2)


@given(arrays(), CALLS, st.randoms())
def test_order_does_not_matter(ll, call, random):
    orders = {
        dim: random.sample(range(ll.sizes[dim]), ll.sizes[dim]) for dim in ("chain", "a", "b")
    }
    shuffled = ll.isel(orders).transpose(*random.sample(ll.dims, 4))
    assert_close(call(shuffled.copy(data=np.ascontiguousarray(shuffled))), call(ll))


@given(arrays(), CALLS, st.integers(1, 3000), st.integers(1, 4), st.sampled_from([None, "b"]))
def test_blocks_and_threads_do_not_matter(ll, call, size, threads, sum_dims):
    expected = call(ll if sum_dims is None else ll.sum(sum_dims))
    with (
        mock.patch.multiple(blocks, BLOCK=size),
        mock.patch.multiple(spill, TILE=size),
        mock.patch.multiple(scratch, IN_MEMORY=size),
    ):
        assert_close(call(ll, threads=threads, sum_dims=sum_dims), expected)


@given(arrays(), CALLS, st.floats(-1e4, 100))
def test_a_constant_shifts_only_elpd(ll, call, constant):
    plain, shifted = call(ll), call(ll + constant)
    assert shifted.elpd - plain.elpd == pytest.approx(constant * int(plain.n_data_points), abs=1e-6)
    assert_close(shifted, plain, ("p", "p_i", "se", "pareto_k"))
    assert plain.elpd_i.sum() == pytest.approx(float(plain.elpd))
    assert plain.p_i.sum() == pytest.approx(float(plain.p))


@given(arrays(), st.floats(-1e3, 100), st.sampled_from(["stacking", "BB-pseudo-BMA", "pseudo-BMA"]))
def test_weights_ignore_constants_and_order(ll, constant, method):
    fits = {"a": ll, "b": ll.copy(data=ll.values[:, :, ::-1] * 1.01)}
    moved = {name: (fit + constant).isel(a=slice(None, None, -1)) for name, fit in fits.items()}
    weights = [azic.compare(models, method=method).weight for models in (fits, moved)]
    np.testing.assert_allclose(*weights, atol=1e-6)


@given(
    arrays(), CALLS, st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=8)
)
def test_load_gives_back_what_was_saved(tmp_path_factory, ll, call, text):
    path = tmp_path_factory.mktemp("saved") / "result.nc"
    ll = ll.assign_coords(a=[text * i for i in range(ll.sizes["a"])]).rename(a=f"{text}!")
    result = call(ll)
    azic.save(result, path)
    xr.testing.assert_identical(azic.load(path), result)
    table = azic.compare({text: result, f"{text} too": call(ll - 1)})
    azic.save(table, path)
    assert azic.load(path).equals(table) and azic.load(path).attrs == table.attrs
