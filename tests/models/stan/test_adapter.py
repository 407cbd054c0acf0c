"""The derived program against closed forms and the user's own executable."""

import functools
import json
import pickle
import shutil
from pathlib import Path

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import arviz_ic as azic
from arviz_ic.models import adapt
from arviz_ic.models.cache import Programs
from arviz_ic.models.capabilities import Plan
from arviz_ic.models.stan.elementwise import Elementwise
from arviz_ic.models.stan.syntax import parse
from tests import zoo
from tests.known import Gaussian, make_fit, within_mcse, without

pytestmark = pytest.mark.backends
Y = np.random.default_rng(0).normal(1, 1, 30)
MEAN = Gaussian(np.ones((len(Y), 1)), Y, prior_sd=3.0)
CASE = Gaussian.regression(40, 3)
FORMS = {"temperature": 1, "sum": 2, "other": 3, "other far off": 4, "censored": 5, "residual": 6}


def awkward(form, K=0, **data):
    data = {"N": len(Y), "y": Y, "floor_at": 1.2345678912, "K": K, "form": form} | data
    return azic.StanModel(zoo.program("awkward"), data)


def mean_fit():
    return make_fit(posterior={"mu": MEAN.fit()["posterior"]["b"].isel(coefficient=0, drop=True)})


def adapter(model):
    return adapt(model, xr.Dataset(), [])


def plan(weights, starts, draws=2000):
    sizes = {"chains": 2, "tune": 300, "draws": draws, "max_treedepth": 10, "seed": 1}
    return Plan(weights=weights, starts=starts, guide=None, target_accept=0.8, advance=int, **sizes)


@functools.cache
def every_kind():
    model = awkward(1, K=2, beta=1.0)
    sizes = {"chains": 1, "iter_warmup": 150, "iter_sampling": 100, "sig_figs": 6, "seed": 1}
    run = model.cmdstan_model.sample(model.data, show_progress=False, **sizes)
    names = model.cmdstan_model.src_info()["parameters"]
    return model, run, {name: run.stan_variable(name) for name in names}


class TestDensity:
    @pytest.mark.parametrize("prior_sd", [10.0, 1000.0])
    @pytest.mark.parametrize("weight", [0.0, 1e-12, 0.3, 1.0, "cells"])
    def test_it_is_exact_far_from_the_posterior(self, prior_sd, weight):
        case, rng = Gaussian.regression(40, 3, prior_sd), np.random.default_rng(0)
        model, b = adapter(zoo.linear("stan", case)), 3 * prior_sd * rng.normal(size=(50, 3))
        w = 1e-9 * rng.random(40) * (rng.random(40) < 0.5) if weight == "cells" else weight
        exact = stats.norm.logpdf(b, 0, prior_sd).sum(axis=1) + (w * case.pointwise(b)).sum(axis=1)
        assert model.log_density(b, {"log_lik": w}) == pytest.approx(exact, rel=1e-11)

    @pytest.mark.parametrize("weights", [1.0, 0.0, np.linspace(-1, 1, len(Y)).round()])
    @pytest.mark.parametrize("checked", [False, True])
    def test_stan_s_totals_are_the_terms_added_up(self, weights, checked):
        model, name = (awkward(6), "mu") if checked else (zoo.linear("stan", MEAN), "b")
        b = np.linspace(-30, 30, 9)[:, None]
        totals = adapter(model).totals({name: b[:, 0] if checked else b}, {"log_lik": weights})
        assert totals == pytest.approx((weights * MEAN.pointwise(b)).sum(axis=1), rel=1e-11)

    @pytest.mark.parametrize("checked", [False, True])
    def test_a_tempered_run_brings_its_log_likelihood(self, checked):
        model, name = (awkward(2, beta=3.0), "mu") if checked else (zoo.linear("stan", MEAN), "b")
        run = adapter(model).sample(plan({"log_lik": 0.3}, None, draws=20))
        exact = MEAN.pointwise(run.points[name].reshape(-1, 1)).sum(axis=1)
        assert run.total.ravel() == pytest.approx(exact, rel=1e-11)

    def test_chains_are_the_same_however_they_share_processes(self, monkeypatch):
        model, runs = adapter(zoo.linear("stan", MEAN)), []
        for cores in (1, 2):
            monkeypatch.setattr("arviz_ic.models.stan.chains.default_threads", lambda n=cores: n)
            runs.append(model.sample(plan({}, {"b": np.array([[0.0], [1.0]])}, draws=20)))
        assert np.array_equal(runs[0].points["b"], runs[1].points["b"])

    def test_data_that_are_edited_in_place_are_used(self):
        case, b = Gaussian.regression(40, 3), np.ones((1, 3))
        model = zoo.linear("stan", case)
        for _ in range(2):
            exact = stats.norm.logpdf(b, 0, case.prior_sd).sum() + case.pointwise(b).sum()
            assert adapter(model).log_density(b, {}) == pytest.approx(exact)
            model.data["y"] += 1

    def test_a_plain_prior_is_known_to_be_normalised(self):
        model, z = adapter(zoo.hierarchical("stan")), np.linspace(-1, 1, 11)[None]
        scales = stats.halfnorm.logpdf(np.exp(z[0, 1:3]), 0, 2).sum() + z[0, 1:3].sum()
        exact = stats.norm.logpdf(z[0, 0], 0, 5) + scales + stats.norm.logpdf(z[0, 3:]).sum()
        assert model.normalised and model.log_density(z, {"log_lik": 0.0}) == pytest.approx(exact)
        assert not adapter(zoo.constrained("stan")).normalised

    def test_an_invalid_point_is_minus_infinity_and_the_rest_go_on(self):
        model = adapter(awkward(1))
        mu = np.where(np.arange(100) % 7 == 0, 60.0, np.linspace(-3, 3, 100))
        mu[5] = np.nan
        valid = mu < 50
        exact = stats.norm.logpdf(mu, 0, 3) + MEAN.pointwise(mu[:, None]).sum(axis=1)
        assert model.log_density(mu[:, None], {}) == pytest.approx(np.where(valid, exact, -np.inf))
        assert (np.isfinite(model.pointwise({"mu": mu})["log_lik"]).all(axis=1) == valid).all()
        assert (model.allows({"mu": mu}) == valid).all()

    def test_a_weight_of_0_removes_a_term_that_throws(self):
        y = np.array([-1.0, 5, 6, 7])
        model = adapter(awkward(7, N=4, y=y))
        left_out, mu = {"log_lik": np.array([0.0, 1, 1, 1])}, np.linspace(-9, 4.99, 1400)
        exact = stats.norm.logpdf(mu, 0, 3) + stats.lognorm.logpdf(y[1:] - mu[:, None], 1).sum(1)
        assert model.log_density(mu[::100, None], left_out) == pytest.approx(exact[::100])
        assert model.log_density(np.array([[0.0]]), {}) == -np.inf
        terms = model.pointwise({"mu": np.array([-2.0, 0.0, 5.5, 6.5])})["log_lik"]
        assert terms == pytest.approx(stats.lognorm.logpdf(y - [[-2], [0], [5.5], [6.5]], 1))
        draws = model.sample(plan(left_out, {"mu": np.array([-2.0, -3.0])})).points["mu"]
        assert draws.mean() == pytest.approx(np.average(mu, weights=np.exp(exact)), abs=0.2)


class TestTransforms:
    def test_every_kind_is_stan_s_own(self):
        model, run, points = every_kind()
        ours = adapter(model)
        z = ours.unconstrain(points)
        for name, values in ours.constrain(z).items():
            assert values == pytest.approx(points[name], rel=1e-4, abs=1e-5), name
        # The length of a unit vector's z is not in the output, so it is drawn anew.
        lengths = (z[:, -6:] ** 2).sum(axis=1)
        assert stats.kstest(lengths, stats.chi2(6).cdf).pvalue > 0.001
        theirs = ours._original.log_density(ours.constrain(z), jacobian=True)
        assert np.ptp(ours.log_density(z, {}) + lengths / 2 - theirs) < 1e-6
        assert azic.dic(run, model).p == pytest.approx(1, abs=0.4)

    def test_constant_bounds_need_no_process(self):
        model, _, points = every_kind()
        ours = adapter(model)
        below = Elementwise.of({"below": ours._declared["below"]}, points)
        assert below.unconstrain(points) == pytest.approx(ours.unconstrain(points)[:, 19:23])
        assert Elementwise.of(ours._declared, points) is None

        statements = parse("matrix<lower=2>[2, 2] m;\nreal<lower=-1, upper=3> r;")
        declared = {s.declares.name: s.declares for s in statements}
        point = {"m": 2 + np.exp([[[0.0, 2], [1, 3]]]), "r": np.array([2.0])}
        bounded, z = Elementwise.of(declared, point), np.array([[0, 1, 2, 3, np.log(3)]])
        assert bounded.unconstrain(point) == pytest.approx(z)
        assert all(x == pytest.approx(point[name]) for name, x in bounded.constrain(z).items())
        assert np.isnan(bounded.unconstrain(point | {"r": np.array([3.1])})).all()

    def test_draws_rounded_onto_or_past_a_bound(self):
        model, _, points = every_kind()
        points = {name: values[:3].copy() for name, values in points.items()}
        points["above"][:, 0] = 1.23456, 1.2345678912, 1.2
        points["below"][:, 0, 0] = 1.0
        ours = adapter(model)
        terms, z = ours.pointwise(points)["log_lik"], ours.unconstrain(points)
        assert terms[:2] == pytest.approx(MEAN.pointwise(points["mu"][:2, None]))
        assert np.isfinite(z[:2]).all() and np.isnan(z[2]).all() and (terms[2] == -np.inf).all()
        assert list(np.isfinite(ours.log_prior(points))) == [True, True, False]

    def test_large_values_at_six_digits_are_not_discrete(self):
        case = Gaussian.regression(40, 2, prior_sd=1e6, size=3e5, true_noise=300.0)
        case = Gaussian(case.X, case.y, 1e6, noise=300.0)
        model = zoo.linear("stan", case)
        run = model.cmdstan_model.sample(model.data, sig_figs=6, seed=1, show_progress=False)
        assert (run.stan_variable("b") % 1 == 0).all()
        bare = without(az.from_cmdstanpy(run, log_likelihood="log_lik"), "log_likelihood")
        assert within_mcse(bare.dic(model), case.dic("plugin"))
        assert within_mcse(azic.dic(run, model), case.dic("plugin"))

    def test_draws_rounded_by_more_than_their_spread_are_refused(self):
        case = Gaussian.regression(40, 2, prior_sd=1e6, size=3e5)
        fit = case.fit()
        fit["posterior"]["b"].values[:] = fit["posterior"]["b"].values.round()
        with pytest.raises(ValueError, match=r"6 digits.*sig_figs"):
            fit.dic(zoo.linear("stan", case))


class TestLikelihood:
    @pytest.mark.parametrize(
        ("form", "data"),
        [
            ("temperature", {}),
            ("temperature", {"beta": 0.25}),
            ("sum", {"beta": 3.0}),
            ("residual", {}),
        ],
    )
    def test_it_is_found_however_it_is_written(self, form, data):
        model = awkward(FORMS[form], **data)
        assert within_mcse(azic.wbic(mean_fit(), model, random_seed=0), MEAN.wbic)
        ours, mu = adapter(model), np.array([[-20.0], [1.0], [20.0]])
        exact = stats.norm.logpdf(mu[:, 0], 0, 3) + MEAN.pointwise(mu) @ (Y > 1)
        assert np.ptp(ours.log_density(mu, {"log_lik": 1.0 * (Y > 1)}) - exact) < 1e-8

    @pytest.mark.parametrize("form", ["other", "other far off"])
    def test_a_log_lik_that_is_not_it_is_refused(self, form):
        with pytest.raises(
            ValueError, match=r"not the Stan program's likelihood(?s:.*)target \+= sum"
        ):
            azic.wbic(mean_fit(), awkward(FORMS[form]))

    def test_data_outside_log_lik_needs_a_choice(self):
        model = awkward(FORMS["censored"])
        with pytest.raises(
            ValueError, match=r"normal_lccdf\(floor_at(?s:.*)var_name=\['log_lik'\]"
        ):
            azic.wbic(mean_fit(), model)
        mu = np.linspace(-3, 5, 2000)
        total = MEAN.pointwise(mu[:, None]).sum(axis=1)
        prior = stats.norm.pdf(mu, 0, 3) * stats.norm.sf(model.data["floor_at"], mu)
        exact = -np.average(total, weights=prior * np.exp(MEAN.beta * total))
        assert within_mcse(azic.wbic(mean_fit(), model, var_name="log_lik", random_seed=0), exact)

    def test_one_of_length_0_shows_the_lines_to_add(self):
        with pytest.raises(ValueError, match=r"has length 0(?s:.*)log_lik\[n\] = normal_lpdf"):
            azic.waic(mean_fit(), awkward(1, N=0, y=[]))


class TestFiles:
    @pytest.fixture
    def folder(self, tmp_path):
        """A user's own folder, with a program that is compiled already."""
        program = zoo.program("linear")
        for path in (program.stan_file, program.exe_file):
            shutil.copy2(path, tmp_path)
        data = {k: np.asarray(v).tolist() for k, v in zoo.linear("stan", CASE).data.items()}
        (tmp_path / "data.json").write_text(json.dumps(data))
        return tmp_path

    def edited(self, folder, old, new):
        """The source changes, and the executable does not."""
        program = zoo.cmdstan().CmdStanModel(stan_file=folder / "linear.stan")
        path = Path(program.stan_file)
        path.write_text(path.read_text().replace(old, new))
        return azic.StanModel(program, folder / "data.json")

    def test_plain_dic_compiles_nothing(self, tmp_path, monkeypatch):
        monkeypatch.setenv("ARVIZ_IC_CACHE", str(tmp_path))
        bare = without(CASE.fit(), "log_likelihood")
        assert within_mcse(bare.dic(zoo.linear("stan", CASE)), CASE.dic("plugin"))
        few = mean_fit().isel(draw=slice(60))
        assert few.dic(awkward(1)).p == pytest.approx(1, abs=0.3)
        assert not list(tmp_path.iterdir())

    def test_flat_priors_are_refused_with_no_compile(self, folder, monkeypatch):
        monkeypatch.setenv("ARVIZ_IC_CACHE", str(folder / "cache"))
        model = self.edited(folder, "b[(variant", "// ")
        with pytest.raises(ValueError, match="'b' has an improper prior"):
            azic.free_energy(CASE.fit(), model)
        assert not (folder / "cache").exists()

    @pytest.mark.parametrize(
        ("new", "message"),
        [("X[n] * b + normal_rng(0, 1)", "random draw"), ("to_int(b[1])", "does not compile")],
    )
    def test_what_cannot_be_derived(self, folder, new, message):
        with pytest.raises(ValueError, match=rf"{message}(?s:.*)target \+= sum\(log_lik\)"):
            CASE.fit().wbic(self.edited(folder, "X[n] * b", new))

    def test_the_derived_program_must_match_the_executable(self):
        model = adapter(zoo.linear("stan", CASE))
        other = adapter(zoo.linear("stan", Gaussian(CASE.X, CASE.y, prior_sd=10.1)))
        model._original, model._derived = other._original, model._derived
        model._programs = Programs()  # with no earlier proof
        with pytest.raises(ValueError, match="does not reproduce its density"):
            model.log_density(np.zeros((1, 3)), {})

    def test_no_log_lik_shows_the_lines_to_add(self, folder):
        with pytest.raises(ValueError, match=r"log_lik\[n\] = normal_lpdf\(y\[n\] \| \(X \* b\)"):
            CASE.fit().dic(self.edited(folder, "log_lik", "other"))

    def test_rdump_data(self, folder):
        def c(values):
            return f"c({', '.join(map(str, np.ravel(values, order='F')))})"

        (folder / "data.R").write_text(
            f"N <- 40\nD <- 3\nX <- structure({c(CASE.X)}, .Dim = c(40, 3))\ny <- {c(CASE.y)}\n"
            "prior_sd <- 10\nnoise <- 1\nvariant <- 0"
        )
        model, fit = azic.StanModel(zoo.program("linear"), str(folder / "data.R")), CASE.fit()
        assert (
            fit.wbic(model, random_seed=0).wbic
            == fit.wbic(zoo.linear("stan", CASE), random_seed=0).wbic
        )

    def test_a_run_carries_its_model_while_the_files_last(self, folder):
        program = zoo.cmdstan().CmdStanModel(stan_file=folder / "linear.stan")
        before = set(folder.iterdir())
        run = program.sample(folder / "data.json", seed=1, show_progress=False)
        assert within_mcse(azic.dic(run), CASE.dic("plugin"))
        assert within_mcse(azic.wbic(run, random_seed=0), CASE.wbic)
        assert azic.dic(run).attrs["estimator"] == "plugin" and set(folder.iterdir()) == before
        (folder / "data.json").unlink()
        assert azic.dic(run).attrs["estimator"] == "variance"


class TestObjects:
    def test_every_form_gives_the_converted_fit_s_result(self, tmp_path):
        model = zoo.linear("stan", CASE)
        options = {"save_warmup": True, "save_diagnostics": True, "thin": 3, "seed": 1}
        run = model.cmdstan_model.sample(
            model.data, output_dir=tmp_path, show_progress=False, **options
        )
        expected = az.from_cmdstanpy(run, log_likelihood="log_lik").dic(model)
        forms = [run, tmp_path, run.csv_files, run.draws_xr(), run.draws_xr(inc_warmup=True)]
        for form in forms:
            result = azic.dic(form, model)
            assert result.dic == pytest.approx(float(expected.dic), rel=1e-12)
            assert result.dic_mcse == pytest.approx(float(expected.dic_mcse)) and not result.warning
        generated = model.cmdstan_model.generate_quantities(model.data, run)
        for form in (generated, run.draws_xr("log_lik", inc_warmup=True)):
            assert azic.waic(form).waic == pytest.approx(float(azic.waic(run).waic), abs=1e-4)
        unpickled = pickle.loads(pickle.dumps(run))
        shutil.rmtree(tmp_path)
        assert azic.dic(unpickled, model).dic == pytest.approx(float(expected.dic))

    def test_the_model_shows_whether_two_runs_scored_the_same_outcomes(self):
        cases = {"a": CASE, "b": Gaussian(CASE.X, CASE.y, 1.0), "c": Gaussian(CASE.X, CASE.y + 1)}
        models = {name: zoo.linear("stan", case) for name, case in cases.items()}
        a, b, c = (
            azic.waic(model.cmdstan_model.sample(model.data, show_progress=False), model)
            for model in models.values()
        )
        assert "not checked" not in azic.compare({"a": a, "b": b}).attrs["notes"]
        with pytest.raises(ValueError, match="observed values"):
            azic.compare({"a": a, "c": c})

    def test_an_old_cmdstanpy_is_named(self, monkeypatch):
        model = zoo.linear("stan", CASE)
        monkeypatch.setattr(zoo.cmdstan(), "__version__", "1.2.5")
        with pytest.raises(ValueError, match="upgrade cmdstanpy"):
            CASE.fit().dic(model)

    @pytest.mark.parametrize("method", ["variational", "pathfinder", "laplace_sample"])
    def test_approximations_are_doubtful(self, method):
        model = zoo.linear("stan", CASE)
        result = azic.waic(getattr(model.cmdstan_model, method)(model.data, seed=1), model)
        assert "approximation" in result.attrs["reasons"]
