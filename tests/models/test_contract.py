"""One contract for every adapter, on real fits."""

import functools
import re

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian, groups_of, within_mcse, without

pytestmark = pytest.mark.backends
CASE = Gaussian.regression(n=60, d=3)
QUICK = {"draws": 100, "chains": 2}
each_backend = pytest.mark.parametrize("backend", zoo.BACKENDS)


@functools.cache
def fitted(backend, name):
    model = zoo.linear(backend, CASE) if name == "linear" else getattr(zoo, name)(backend)
    sizes = {"draws": 200, "tune": 300, "chains": 2} if name == "constrained" else {"tune": 500}
    return zoo.sample(model, accept=0.8 if name == "linear" else 0.9, **sizes), model


class TestDeviance:
    @each_backend
    def test_regression_has_its_closed_forms(self, backend):
        fit, model = fitted(backend, "linear")
        before = {name: group.copy(deep=True) for name, group in groups_of(fit).items()}
        result = fit.dic(model)
        assert within_mcse(result, CASE.dic("plugin")) and within_mcse(fit.waic(model), CASE.waic)
        assert result.p == pytest.approx(float(fit.dic(CASE.function).p), abs=1e-3)
        assert result.p_i.sum() == pytest.approx(float(result.p))
        at_mode = fit.dic(model, point="mode").deviance_plugin
        assert at_mode == pytest.approx(-2 * CASE.pointwise(CASE.posterior()[0]).sum(), abs=2e-3)
        assert all(groups_of(fit)[name].identical(group) for name, group in before.items())

    @pytest.mark.parametrize("name", ["linear", "hierarchical"])
    def test_libraries_agree_in_one_table(self, name):
        fits, models = ({b: fitted(b, name)[i] for b in zoo.BACKENDS} for i in (0, 1))
        for ic in ("dic", "waic"):
            table = azic.compare(fits, ic=ic, models=models)
            assert (table.elpd_diff.abs() <= 3 * np.hypot(table.mcse, table.mcse.iloc[0])).all()
            assert table.dse.max() < 0.3 and "not checked" not in table.attrs["notes"]

    @each_backend
    def test_free_parameters_are_averaged_and_deterministics_recomputed(self, backend):
        fit, model = fitted(backend, "hierarchical")
        for point, how in (("mean", np.mean), ("median", np.median)):
            at = {
                k: how(fit["posterior"][k].values, axis=(0, 1)) for k in ("mu", "tau", "sigma", "z")
            }
            ll = stats.norm.logpdf(
                zoo.GROUPED, (at["mu"] + at["tau"] * at["z"])[:, None], at["sigma"]
            )
            result = fit.dic(model, point=point)
            assert result.deviance_plugin == pytest.approx(-2 * ll.sum(), abs=1e-3)
        assert result.p_i.shape == (8, 5) and result.n_data_points == 40
        assert fit.dic(model, point=at).dic == pytest.approx(float(result.dic), abs=1e-3)
        grouped = fit.dic(model, point="median", sum_dims=result.p_i.dims[1])
        assert grouped.p_i.values == pytest.approx(result.p_i.values.sum(axis=1))
        with pytest.raises(ValueError, match=r"support in 'tau'\..*penalty='variance'"):
            fit.dic(model, point=at | {"tau": -1.0})

    def test_libraries_find_one_mode(self):
        modes = [
            azic.dic(*fitted(b, "hierarchical"), point="mode").deviance_plugin for b in zoo.BACKENDS
        ]
        assert np.ptp(modes) < 0.05

    @each_backend
    def test_constrained_parameters(self, backend):
        fit, model = fitted(backend, "constrained")
        results = {point: fit.dic(model, point=point) for point in ("mean", "median", "mode")}
        assert all(7 < result.p < 10 and result.n_data_points == 40 for result in results.values())
        assert "'share' was normalised" in results["median"].attrs["notes"]
        mean = groups_of(fit)["posterior"].mean(("chain", "draw"))
        if backend != "pymc":
            factors = np.asarray(fit["posterior"]["L"], float)
            sd = float(mean.scale) * mean.share.values
            cov = (factors @ factors.swapaxes(-1, -2)).mean(axis=(0, 1)) * np.outer(sd, sd)
            ll = stats.multivariate_normal.logpdf(zoo.TRIVARIATE, mean.mu.values, cov)
            assert results["mean"].deviance_plugin == pytest.approx(-2 * ll.sum(), abs=2e-3)
            assert "factored again" in results["mean"].attrs["notes"]
        draw = groups_of(fit)["posterior"].isel(chain=0, draw=0, drop=True).as_numpy()
        for name, value in (("share", 2 * draw.share), ("mu", -draw.mu)):
            with pytest.raises(ValueError, match=f"support in '{name}'\\."):
                fit.dic(model, point=draw.assign({name: value}))

    @each_backend
    def test_missing_log_likelihood_is_computed(self, backend):
        fit, model = fitted(backend, "hierarchical")
        fit = fit.isel(draw=slice(0, None, 20))
        result = without(fit, "log_likelihood").waic(model)
        assert result.elpd_i.values == pytest.approx(fit.waic().elpd_i.values, abs=1e-4)
        assert result.attrs["fingerprint"] == fit.waic().attrs["fingerprint"]

    @each_backend
    def test_another_model_is_refused(self, backend):
        fit = fitted(backend, "linear")[0]
        other_data = Gaussian(CASE.X, CASE.y + (np.arange(CASE.n) == 17))
        with pytest.raises(ValueError, match="does not reproduce"):
            fit.dic(zoo.linear(backend, other_data))
        with pytest.raises(ValueError, match="'y' differs"):
            without(fit, "log_likelihood").dic(zoo.linear(backend, other_data))
        with pytest.raises(ValueError, match="priors or data"):
            fit.wbic(zoo.linear(backend, Gaussian(CASE.X, CASE.y, prior_sd=0.5)))
        with pytest.raises(ValueError, match="cannot be evaluated"):
            fit.dic(zoo.linear(backend, Gaussian.regression(60, 4)))
        with pytest.raises(ValueError, match=r"parameter 'mu'|none of the posterior's"):
            fit.dic(zoo.hierarchical(backend))

    @each_backend
    def test_bpic_has_its_closed_form(self, backend):
        case = Gaussian.regression(60, 3, prior_sd=0.5, true_noise=2)
        b = case.bpic_bias
        result = azic.bpic(case.fit(), zoo.linear(backend, case))
        assert result.p == pytest.approx(b, abs=0.08) and "elpd" not in result
        assert within_mcse(result, -2 * case.moments()[0] + 2 * b)
        assert list(azic.compare({"a": result})) == [
            "rank",
            "bpic",
            "bpic_diff",
            "mcse",
            "warning",
            "rank_loo",
        ]

    def test_bpic_agrees_across_libraries(self):
        a, *others = (azic.bpic(*fitted(backend, "hierarchical")) for backend in zoo.BACKENDS)
        assert all(within_mcse(a, float(b.bpic), slack=3 * float(b.bpic_mcse)) for b in others)
        shown = float(re.search(r"BPIC +([\d.]+)", str(a.ic.summary()))[1])
        assert shown == pytest.approx(float(a.bpic), abs=0.05) and a.n_parameters == 11


class TestTempering:
    @each_backend
    @pytest.mark.parametrize(
        "case", [Gaussian.regression(100, 3, 0.1, size=2.0), Gaussian.intercepts()]
    )
    def test_wbic_has_its_closed_form(self, backend, case):
        result = case.fit().wbic(zoo.linear(backend, case), random_seed=0)
        assert within_mcse(result, case.wbic) and result.attrs["estimator"] == "tempered"
        assert result.n_parameters == case.d and "elpd_loo" in result

    @each_backend
    def test_free_energy_has_its_closed_form(self, backend):
        case = Gaussian.regression(60, 3, 1000.0)
        fit, model = case.fit(), zoo.linear(backend, case)
        result = azic.free_energy(fit, model, random_seed=0)
        assert within_mcse(result, case.free_energy) and result.free_energy_mcse <= 0.02
        assert result.attrs["estimator"] == "bridge" and not result.warning
        result = azic.free_energy(fit, model, estimator="stepping stones", random_seed=0)
        assert within_mcse(result, case.free_energy) and result.free_energy_mcse <= 0.25
        assert abs(result.wbic - case.wbic) < 3 * result.wbic_mcse and "WBIC" in result.ic.summary()
        assert not result.warning and result.rung_beta[0] == 0

    @each_backend
    def test_tempered_fits_record_their_temperature(self, backend, tmp_path):
        fit, model = fitted(backend, "linear")
        tempered = azic.sample_tempered(
            model, CASE.beta, random_seed=0, sample_kwargs={"num_samples": 500}
        )
        tempered.to_netcdf(tmp_path / "tempered.nc")
        result = azic.wbic(tmp_path / "tempered.nc")
        assert within_mcse(result, CASE.wbic)
        xr.testing.assert_allclose(result, tempered.wbic(), rtol=1e-9, atol=1e-9)
        for call in (azic.waic, azic.loo, azic.dic, lambda fit: azic.bpic(fit, model)):
            with pytest.raises(ValueError, match="tempered to beta"):
                call(tmp_path / "tempered.nc")
        with pytest.raises(ValueError, match="tempered to beta"):
            azic.waic(next(iter(groups_of(tempered)["log_likelihood"].values())))
        with pytest.raises(ValueError, match="Leave sampled_beta out"):
            tempered.wbic(sampled_beta=0.5)
        runs = [
            azic.sample_tempered(model, 0.3, data=fit, random_seed=s, sample_kwargs=QUICK)
            for s in (1, 1, 2)
        ]
        draws = [run["posterior"]["b"] for run in runs]
        assert draws[0].equals(draws[1]) and not draws[0].equals(draws[2])

    @each_backend
    def test_improper_prior(self, backend):
        model, fit = zoo.linear(backend, CASE, variant=4), CASE.fit(lp=False)
        with pytest.raises(ValueError, match="improper"):
            azic.free_energy(fit, model, random_seed=0)

    def test_model_probabilities(self, tmp_path):
        cases = {sd: Gaussian(CASE.X, CASE.y, sd) for sd in (1.0, 2.0)}
        fits, models = (
            {k: c.fit() for k, c in cases.items()},
            {k: zoo.linear("stan", c) for k, c in cases.items()},
        )
        table = azic.compare(fits, ic="free_energy", models=models, random_seed=0)
        exact = special.softmax([-case.free_energy for case in cases.values()])
        assert (
            table.weight.to_numpy() == pytest.approx(exact, abs=0.1)
            and table.rank_loo.notna().all()
        )
        labels = [label.get_text() for label in table.ic.plot().get_yticklabels()]
        assert set(labels) == set(table.index) and "Bayes factor" in table.ic.summary()
        options = {"estimator": "stepping stones", "random_seed": 0, "target_mcse": 0.05}
        result = azic.free_energy(fits[1.0], models[1.0], **options)
        assert result.free_energy_mcse <= 0.05 and within_mcse(result, cases[1.0].free_energy)
        azic.save(result, tmp_path / "f.nc")
        xr.testing.assert_identical(azic.load(tmp_path / "f.nc"), result)
        assert "WBIC" in result.ic.plot().get_legend_handles_labels()[1][-1]

    def test_trouble_in_the_tempered_run_reaches_the_result(self):
        fit, model = fitted("stan", "linear")
        rough = fit.wbic(model, random_seed=0, sample_kwargs={"target_accept": 0.25})
        assert "diverged" in rough.attrs["reasons"] and "chains disagree" in rough.attrs["reasons"]
        with pytest.raises(ValueError, match="sample_kwargs takes"):
            fit.wbic(model, sample_kwargs={"thin": 2})
