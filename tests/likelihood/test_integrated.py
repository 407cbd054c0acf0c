"""integrate=, against closed forms, dense quadrature and the same model written marginally."""

import functools
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import arviz_ic as azic
from arviz_ic.likelihood.integration import marginal
from arviz_ic.methods.cross_validation import own_effects
from arviz_ic.methods.sampling.refits import Refits
from tests import zoo
from tests.known import groups_of, make_fit
from tests.multilevel import (
    Groups,
    count_model,
    counts,
    fit_of,
    flat,
    negative_binomial,
    terms,
    worst_total,
)

backends = pytest.mark.backends
SAMPLES = ("chain", "draw")


def no_refits():
    return mock.patch.object(Refits, "run", side_effect=AssertionError("refitted"))


def prior_fit(model, draws=20):
    """The terms are right at any point, so draws from the prior serve where no score is read."""
    pm = zoo.need("pymc")
    rvs = model.free_RVs
    values = pm.draw(rvs, 2 * draws, random_seed=0, mode="FAST_COMPILE")
    posterior = {}
    for rv, x in zip(rvs, values, strict=True):
        own = model.named_vars_to_dims.get(rv.name) or [f"{rv.name}{i}" for i in range(rv.ndim)]
        posterior[rv.name] = (*SAMPLES, *own), x.reshape(2, draws, *x.shape[1:])
    coords = {dim: list(labels) for dim, labels in model.coords.items()}
    return make_fit(posterior=xr.Dataset(posterior, coords))


class Means:
    """Group means around an unknown centre, with exact draws and an exact LOO."""

    def __init__(self, y, draws=1000):
        rng, (groups, self.each) = np.random.default_rng(1), y.shape
        self.y, self.variance = y, 1 + 1 / self.each
        centre = rng.normal(*self.centre(np.ones(groups, bool)), (2, draws))
        weight = 1 + self.each
        u = rng.normal((centre[..., None] + y.sum(axis=1)) / weight, weight**-0.5)
        cells = ("site", "repeat")
        self.fit = make_fit(
            posterior={"centre": (SAMPLES, centre), "u": ((*SAMPLES, "site"), u)},
            log_likelihood={"y": ((*SAMPLES, *cells), stats.norm.logpdf(y, u[..., None]))},
            observed_data={"y": (cells, y)},
            sample_stats={"diverging": (SAMPLES, np.zeros((2, draws), bool))},
        )

    def centre(self, seen):
        precision = 0.01 + seen.sum() / self.variance
        return self.y[seen].mean(axis=1).sum() / self.variance / precision, precision**-0.5

    def group(self, centre, extra=0.0):
        return stats.multivariate_normal(np.full(self.each, centre), np.eye(self.each) + 1 + extra)

    def function(self, point):
        return self.group(float(point["centre"])).logpdf(self.y)

    @property
    def loo(self):
        others = (self.centre(seen) for seen in ~np.eye(len(self.y), dtype=bool))
        return [self.group(m, sd**2).logpdf(y) for (m, sd), y in zip(others, self.y, strict=True)]

    @functools.cached_property
    def model(self):
        pm = zoo.need("pymc")
        with pm.Model(coords={"site": range(len(self.y)), "repeat": range(self.each)}) as model:
            u = pm.Normal("u", pm.Normal("centre", 0, 10), dims="site")
            pm.Normal("y", u[:, None], observed=self.y, dims=("site", "repeat"))
        return model


_rng = np.random.default_rng(0)
MEANS = Means(_rng.normal(size=(20, 1)) + _rng.normal(size=(20, 6)))


class TestMeans:
    @pytest.mark.parametrize("criterion", [azic.waic, azic.dic, azic.loo])
    def test_the_model_and_a_written_marginal_agree(self, criterion):
        ours, written = (
            criterion(MEANS.fit, m, integrate="u") for m in (MEANS.model, MEANS.function)
        )
        assert ours.elpd_i.dims == ("site",) and not ours.warning
        assert ours.elpd_i.values == pytest.approx(written.elpd_i.values, abs=1e-8)
        assert float(ours.p) == pytest.approx(1, abs=0.5)
        for result in (ours, written):
            assert (result.attrs["focus"], result.attrs["integrated"]) == ("marginal", "u")

    def test_loo_integrates_where_the_failing_units_own_an_effect(self):
        plain = azic.loo(MEANS.fit, MEANS.model, sum_dims="repeat", repair=False)
        with no_refits():
            result = azic.loo(MEANS.fit, MEANS.model, sum_dims="repeat")
        assert plain.warning and float(plain.elpd) > sum(MEANS.loo) + 2
        assert set(result.estimated_by.values) == {"integration"} and not result.warning
        assert float(result.elpd) == pytest.approx(
            sum(MEANS.loo), abs=1.5 * float(result.looic_mcse)
        )
        assert result.pareto_k.equals(plain.pareto_k)

    def test_nothing_is_searched_for_where_k_is_fine(self):
        with mock.patch.object(own_effects, "own_effects", side_effect=AssertionError):
            assert set(azic.loo(MEANS.fit, MEANS.model).estimated_by.values.flat) == {"psis"}

    @pytest.mark.parametrize("criterion", [azic.waic, azic.dic])
    @pytest.mark.parametrize("with_model", [False, True])
    def test_a_doubt_names_the_cause_and_the_call(self, criterion, with_model):
        result = criterion(MEANS.fit, MEANS.model if with_model else None, sum_dims="repeat")
        call = f"azic.{criterion.__name__}(fit, model, integrate='u', sum_dims=...)"
        assert result.attrs["reasons"].splitlines()[0].endswith(f"{call}.")

    def test_predictions_are_not_taken_for_effects(self):
        groups = groups_of(MEANS.fit)
        renamed = make_fit(**groups | {"posterior": groups["posterior"].rename(u="y_rep")})
        reasons = azic.waic(renamed, sum_dims="repeat").attrs["reasons"]
        assert reasons and "y_rep" not in reasons

    def test_groups_must_hold_whole_units(self):
        pairs = xr.DataArray(np.arange(20) // 2, dims="site")
        exact = np.array([MEANS.function({"centre": x}) for x in flat(MEANS.fit, "centre")])
        found = terms(MEANS.fit, MEANS.model, "u", group_by=pairs)
        assert found == pytest.approx(exact.reshape(-1, 10, 2).sum(axis=2))
        with pytest.raises(ValueError, match="group_by splits"):
            azic.waic(MEANS.fit, MEANS.model, integrate="u", group_by="repeat")

    def test_a_given_point_needs_no_effects(self):
        result = azic.dic(MEANS.fit, MEANS.model, integrate="u", point={"centre": 0.3})
        exact = -2 * MEANS.function({"centre": 0.3}).sum()
        assert float(result.deviance_plugin) == pytest.approx(exact)

    def test_compare_keeps_the_foci_apart(self, tmp_path):
        fit, model = MEANS.fit, MEANS.model
        new, same = azic.dic(fit, model, integrate="u"), azic.dic(fit, model, sum_dims="repeat")
        azic.save(new, tmp_path / "new.nc")
        old = same.copy()
        del old.attrs["focus"], old.attrs["integrated"]
        for other in (same, old):
            with pytest.raises(ValueError, match=r"focus 'marginal'.*about a new group"):
                azic.compare({"new": tmp_path / "new.nc", "same": other})
        assert "same units" in azic.compare({"a": same, "b": old}).attrs["question"]

        groups = groups_of(fit)
        bare = make_fit(posterior=groups["posterior"][["centre"]])
        fits, models = {"new": fit, "bare": bare}, {"new": model, "bare": MEANS.function}
        table = azic.compare(fits, ic="dic", models=models, integrate={"new": "u"})
        assert "predicts a new 'site'" in table.ic.summary() and "Marginal" in table.columns.name
        assert table["elpd_diff"].tolist() == pytest.approx([0, 0], abs=1e-8)

    @pytest.mark.parametrize(
        ("model", "options", "message"),
        [
            ("function", {}, "does not reproduce"),
            ("conditional", {"integrate": "u"}, "function reads 'u'"),
            ("function", {"integrate": "v"}, "not in the posterior"),
            ("no constants", {"integrate": "u"}, "no marginal likelihood of the same data"),
            ("none", {"integrate": "u"}, "needs the model"),
            ("model", {"integrate": "v"}, "no effect of the model. Choose from 'u'"),
            ("model", {"integrate": "centre"}, "ties more than 3|moves no observation"),
            ("model", {"integrate": "u", "point": "mode"}, "no mode"),
        ],
    )
    def test_refusals(self, model, options, message):
        models = {
            "function": MEANS.function,
            "conditional": lambda point: stats.norm.logpdf(MEANS.y, point["u"].values[:, None]),
            "no constants": lambda point: MEANS.function(point) + 3 * np.log(2 * np.pi),
            "model": MEANS.model,
        }
        with pytest.raises(ValueError, match=message):
            azic.dic(MEANS.fit, models.get(model), **options)

    def test_a_job_past_the_limit_is_refused(self):
        with (
            mock.patch.object(marginal, "MOST_VALUES", 1e5),
            pytest.raises(ValueError, match="Thin"),
        ):
            azic.waic(MEANS.fit, MEANS.model, integrate="u")

    @backends
    @pytest.mark.parametrize("options", [{"integrate": "u"}, {"sum_dims": "repeat"}])
    def test_an_outlying_group_is_still_repaired(self, options):
        case = outlying()
        result = azic.loo(case.fit, case.model, **options)
        assert result.estimated_by[0] in ("moment matching", "refit") and not result.warning
        assert float(result.elpd) == pytest.approx(sum(case.loo), abs=2 * float(result.looic_mcse))


@functools.cache
def outlying():
    return Means(MEANS.y + 22 * (np.arange(20) == 0)[:, None], draws=2000)


CASES = {
    "2 rows": Groups.simulate(30, 2),
    "500 rows": Groups.simulate(6, 500),
    "slopes": Groups.simulate(12, 8, effects=2),
    "3 effects": Groups.simulate(8, 8, effects=3),
    "binary": Groups.simulate(30, 3, binary=True, sd=3),
}


@backends
class TestLibraries:
    @pytest.mark.parametrize(
        ("library", "name", "centred"),
        [
            ("pymc", "binary", False),
            ("bambi", "slopes", False),
            ("bambi", "500 rows", True),
            ("numpyro", "slopes", False),
            ("stan", "2 rows", False),
            ("stan", "3 effects", True),
            ("stan", "binary", False),
        ],
    )
    def test_terms_match_at_each_draw(self, library, name, centred):
        case = CASES[name]
        model = case.model(library, centred)
        fit = fit_of(model, draws=12, tune=40)
        found = terms(fit, model, "site" if library == "bambi" else "u")
        assert worst_total(found, case.exact(fit)) < 0.01

    def test_stan_refuses_other_priors(self):
        model = CASES["2 rows"]._stan(centred=False, heavy=True)
        with pytest.raises(ValueError, match="not normal"):
            azic.waic(fit_of(model, draws=12, tune=40), model, integrate="z")

    def test_bambi_names_terms_and_says_what_stays_conditional(self):
        case = CASES["slopes"]
        data = pd.DataFrame({"y": case.y, "site": case.g, "item": np.arange(case.y.size) % 5})
        model = zoo.need("bambi").Model("y ~ (1 | site) + (1 | item)", data)
        fit = fit_of(model, draws=12, tune=40)
        result = azic.waic(fit, model, integrate="(1 | site)")
        assert result.elpd_i.sizes == {"site": 12} and result.attrs["integrated"] == "1|site"
        assert "'1|item' also differs between observations" in result.attrs["notes"]
        with pytest.raises(ValueError, match=r"crossed.*kfold"):
            azic.waic(fit, model, integrate=["site", "item"])

    def test_poisson_gamma_ties_with_the_negative_binomial(self):
        y = counts()
        models = {"mixed": count_model("pymc", y), "direct": count_model("pymc", y, mixed=False)}
        fits = {name: fit_of(model, draws=500) for name, model in models.items()}
        fit = fits["mixed"]
        exact = negative_binomial(y, flat(fit, "mean"), flat(fit, "shape"))
        assert worst_total(terms(fit, models["mixed"], "u"), exact) < 0.01
        assert azic.compare(fits, ic="loo")["elpd_diff"].min() < -10
        with no_refits():
            table = azic.compare(fits, ic="loo", models=models)
        assert table["elpd_diff"].min() > -3 * np.linalg.norm(table["mcse"])


G, Y = np.arange(24) % 8, np.random.default_rng(2).normal(size=24)


@backends
class TestStructure:
    @pytest.mark.parametrize("kind", ["walk", "sum of steps", "zero sum", "spatial", "potential"])
    def test_tied_effects_are_refused(self, kind):
        pm = zoo.need("pymc")
        near = 0.5 ** np.abs(np.subtract.outer(range(8), range(8)))
        with pm.Model() as model:
            start = pm.Normal.dist()
            u = {
                "walk": lambda: pm.GaussianRandomWalk("u", init_dist=start, shape=8),
                "sum of steps": lambda: pm.Normal("u", shape=8).cumsum(),
                "zero sum": lambda: pm.ZeroSumNormal("u", shape=8),
                "spatial": lambda: pm.MvNormal("u", np.zeros(8), near),
                "potential": lambda: pm.Normal("u", shape=8),
            }[kind]()
            if kind == "potential":
                pm.Potential("soft", -(u.sum() ** 2))
            pm.Normal("y", u[G], observed=Y)
        with pytest.raises(ValueError, match=r"ties more than 3.*azic.kfold"):
            azic.loo(prior_fit(model), model, integrate="u")

    def test_unscored_terms_are_prior_and_rows_without_effects_stay(self):
        pm = zoo.need("pymc")
        treated = G < 6
        with pm.Model(coords={"site": list("abcdefgh")}) as model:
            u = pm.Normal("u", pm.Normal("centre"), dims="site")
            pm.Normal("earlier", u, observed=Y[:8])
            pm.Normal("y", treated * u[G], observed=Y)
        fit = prior_fit(model)
        mean = (flat(fit, "centre")[:, None] + Y[:8]) / 2
        group = stats.multivariate_normal(cov=np.eye(3) + 0.5)
        exact = [group.logpdf(Y[j == G] - mean[:, [j]]) for j in range(6)]
        found = terms(fit, model, "u", var_name="y")
        assert found[:, :6] == pytest.approx(np.transpose(exact))
        assert found[0, 6:] == pytest.approx(stats.norm.logpdf(Y[~treated]))
        result = azic.waic(fit, model, integrate="u", var_name="y")
        assert result.unit.values[[0, 6]].tolist() == ["u[a]", "6"]
        assert "6 of the 12 observations depend on no effect" in result.attrs["notes"]

    def test_shares_of_a_simplex_and_bounded_effects(self):
        pm = zoo.need("pymc")
        table = np.random.default_rng(0).multinomial(12, [0.2, 0.3, 0.5], 8)
        with pm.Model() as model:
            weight = 2 + pm.HalfNormal("weight", 3)
            pm.Multinomial("y", 12, pm.Dirichlet("p", weight * np.ones((8, 3))), observed=table)
            pm.Binomial("k", 12, pm.Beta("q", weight, 1, shape=8), observed=table[:, 0])
        fit = prior_fit(model, draws=4)
        a = 2 + flat(fit, "weight")[:, None]
        shares = stats.dirichlet_multinomial.logpmf(table, a[..., None] * np.ones(3), 12)
        assert worst_total(terms(fit, model, "p", var_name="y"), shares) < 0.01
        bounded = stats.betabinom.logpmf(table[:, 0], 12, a, 1)
        assert worst_total(terms(fit, model, "q", var_name="k"), bounded) < 0.01

    def test_a_flat_prior_is_refused(self):
        pm = zoo.need("pymc")
        with pm.Model() as model:
            pm.Normal("y", pm.Flat("u", shape=8)[G], observed=Y)
        u = np.random.default_rng(0).normal(size=(2, 20, 8))
        with pytest.raises(ValueError, match="proper"):
            azic.waic(make_fit(posterior={"u": ((*SAMPLES, "site"), u)}), model, integrate="u")

    def test_masked_cells_and_a_group_with_no_slope(self):
        numpyro = zoo.need("numpyro")
        dist, x, seen = numpyro.distributions, np.where(G == 0, 0, Y[::-1]), np.arange(24) != 5

        def function():
            a, b = (numpyro.sample(name, dist.Normal().expand([8])) for name in "ab")
            numpyro.sample("y", dist.Normal(a[G] + b[G] * x).mask(seen), obs=Y)

        draws = np.random.default_rng(0).normal(size=(2, 2, 10, 8))
        fit = make_fit(
            posterior={n: ((*SAMPLES, "site"), d) for n, d in zip("ab", draws, strict=True)}
        )
        rows = [(j == G) & seen for j in range(8)]
        cov = [np.eye(r.sum()) + 1 + np.outer(x[r], x[r]) for r in rows]
        exact = [
            stats.multivariate_normal.logpdf(Y[r], cov=c) for r, c in zip(rows, cov, strict=True)
        ]
        result = azic.waic(fit, azic.NumPyroModel(function), integrate=["a", "b"])
        assert result.elpd_i.values == pytest.approx(exact, abs=1e-4) and result.n_absent == 1
