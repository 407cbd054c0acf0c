"""The free energy against exact values: right by default, and doubtful where it cannot be."""

from functools import cache

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian, make_fit, within_mcse
from tests.studies import free_energy as study

S = ("chain", "draw")
CASE = Gaussian.regression(40, 2)
STONES = {"estimator": "stepping stones", "random_seed": 0}
Y = np.random.default_rng(0).normal(4, 1, 20)


@cache
def linear():
    return CASE.fit(), zoo.linear("pymc", CASE)


def right(result, exact, estimator="bridge"):
    assert result.attrs["estimator"] == estimator and not result.warning, result.ic.summary()
    return within_mcse(result, exact, slack=0.005)


class TestEstimators:
    def test_bridge(self, tmp_path):
        result = azic.free_energy(*linear(), random_seed=0)
        assert right(result, CASE.free_energy) and result.free_energy_mcse < 0.005
        assert result.by_chain.values == pytest.approx(np.full(4, CASE.free_energy), abs=0.01)
        assert result.bridge_overlap > 0.95 and result.bridge_k < 0.7 and "wbic" not in result
        xr.testing.assert_identical(result, azic.free_energy(*linear(), random_seed=0))
        azic.save(result, tmp_path / "f.nc")
        xr.testing.assert_identical(azic.load(tmp_path / "f.nc"), result)
        with pytest.raises(ValueError, match="estimator='stepping stones'"):
            result.ic.plot("path")

    def test_stepping_stones(self):
        result = azic.free_energy(*linear(), target_mcse=0.1, **STONES)
        assert right(result, CASE.free_energy, "stepping stones") and result.free_energy_mcse <= 0.1
        assert abs(result.wbic - CASE.wbic) < 3 * result.wbic_mcse
        assert result.rung_beta[0] == 0 and result.rung_draws.sum() == result.sizes["draw"]

    def test_the_ladder_stops_at_its_budget(self):
        result = azic.free_energy(*linear(), target_mcse=1e-4, **STONES)
        assert "work was stopped" in result.attrs["reasons"] and result.n_samples < 150_000
        assert within_mcse(result, CASE.free_energy)

    def test_a_bridge_draws_more_for_its_target(self):
        fit, model = CASE.fit(draws=200), linear()[1]
        assert azic.free_energy(fit, model, random_seed=0).free_energy_mcse > 0.0002
        result = azic.free_energy(fit, model, target_mcse=0.0002, random_seed=0)
        assert right(result, CASE.free_energy) and result.free_energy_mcse <= 0.0002
        assert "longer chains" in result.attrs["notes"]

    def test_too_few_draws_to_bridge(self):
        fit, model = CASE.fit(draws=20), linear()[1]
        result = azic.free_energy(fit, model, random_seed=0)
        assert right(result, CASE.free_energy, "stepping stones")
        assert "because the fit has under 30 draws" in result.attrs["notes"]
        with pytest.raises(ValueError, match="Leave estimator out"):
            azic.free_energy(fit, model, estimator="bridge")

    def test_draws_that_are_too_narrow_take_the_ladder(self):
        """As variational ones are."""
        fit, model = CASE.fit(beta=2.0, lp=False), linear()[1]
        result = azic.free_energy(fit, model, random_seed=0)
        assert result.attrs["estimator"] == "stepping stones" and within_mcse(
            result, CASE.free_energy
        )
        assert "do not follow" in azic.free_energy(fit, model, estimator="bridge").attrs["reasons"]
        assert "free_energy" not in fit.wbic(model, random_seed=0)

    def test_wbic_carries_it_only_if_it_is_sound(self):
        fit, model = linear()
        result = fit.wbic(model, random_seed=0)
        assert abs(result.free_energy - CASE.free_energy) < 3 * result.free_energy_mcse < 0.03
        assert "Free energy" in str(result.ic.summary())
        for poor in (CASE.fit(draws=20), CASE.fit(rho=0.99)):
            result = poor.wbic(model, random_seed=0)
            assert "free_energy" not in result and within_mcse(result, CASE.wbic)

    @pytest.mark.parametrize("option", [{"estimator": "ladder"}, {"target_mcse": 0}])
    def test_bad_options(self, option):
        with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
            azic.free_energy(*linear(), **option)


def one_parameter(prior, mean, low, high):
    """For Y ~ Normal(mean(b)): a fit confined to (low, high), its model and the exact answer."""
    numpyro = zoo.need("numpyro")
    dist, grid = numpyro.distributions, np.linspace(-12, 12, 48_001)

    def model():
        numpyro.sample("y", dist.Normal(mean(numpyro.sample("b", dist.Normal(*prior)))), obs=Y)

    joint = stats.norm.logpdf(Y, np.array(mean(grid))[:, None]).sum(axis=1)
    joint += stats.norm.logpdf(grid, *prior)
    seen = special.softmax(np.where((low < grid) & (grid < high), joint, -np.inf))
    fit = make_fit(posterior={"b": (S, np.random.default_rng(0).choice(grid, (4, 1000), p=seen))})
    return fit, azic.NumPyroModel(model), -special.logsumexp(joint) - np.log(grid[1] - grid[0])


@pytest.mark.backends
class TestModes:
    @pytest.mark.parametrize("prior", [(0, 3), (1, 3), (-2, 1)])
    @pytest.mark.parametrize("low", [0, -12])
    def test_a_sign_under_any_prior_whichever_modes_were_seen(self, prior, low):
        fit, model, exact = one_parameter(prior, lambda b: b**2, low, 12)
        result = azic.free_energy(fit, model, random_seed=0)
        assert right(result, exact) and "sign of 'b'" in result.attrs["notes"]

    @pytest.mark.parametrize("means", [[0, 0, 0], [-3, 3]])
    def test_labels_with_chains_in_unequal_shares(self, means):
        draws, model, exact = study.one_mode(np.random.default_rng(0), means)
        assert right(azic.free_energy(study.fit_of(draws), model, random_seed=0), exact)
        for x in draws.values():
            x[3] = x[3, :, ::-1].copy()
        assert right(azic.free_energy(study.fit_of(draws), model, random_seed=0), exact)

    def test_a_mirror_of_no_known_kind_takes_the_ladder(self):
        fit, model, exact = one_parameter((1, 3), lambda b: (b - 1) ** 2, 1, 12)
        result = azic.free_energy(fit, model, random_seed=0)
        assert result.attrs["estimator"] == "stepping stones" and within_mcse(result, exact)
        assert "mirror modes" in result.attrs["notes"]
        forced = azic.free_energy(fit, model, estimator="bridge", random_seed=0)
        assert "mirror modes" in forced.attrs["reasons"] and within_mcse(forced, exact)
        assert "free_energy" not in fit.wbic(model, random_seed=0)

    @pytest.mark.parametrize("estimator", [None, "stepping stones"])
    def test_a_better_mode_that_the_fit_missed(self, estimator):
        def bumps(b):
            return 3 * 2 ** -((b - 2) ** 2) + 4 * 2 ** -((b + 3) ** 2)

        fit, model, exact = one_parameter((0, 3), bumps, 0, 12)
        result = azic.free_energy(fit, model, estimator=estimator, random_seed=0)
        assert "missed a mode of the posterior" in result.attrs["reasons"]
        assert estimator or within_mcse(result, exact)


@pytest.mark.backends
class TestPriors:
    @pytest.mark.parametrize(
        ("sizes", "how"), [((30, 0, 2, 0.3), "quadrature"), ((0, 3, 2, 0.5), "chains on the prior")]
    )
    def test_stan_drops_constants_and_truncates(self, sizes, how):
        model, exact = study.stan_means(np.random.default_rng(0), *sizes)
        fit = zoo.sample(model, accept=0.95)
        result = azic.free_energy(fit, model, random_seed=0)
        assert right(result, exact) and how in result.attrs["notes"]

    def test_an_angle_is_integrated_once_round(self):
        pm, rng = zoo.need("pymc"), np.random.default_rng(0)
        y = rng.vonmises(3.0, 1, 4)
        with pm.Model() as model:
            pm.VonMises("y", pm.VonMises("angle", 0, 0.5), 1, observed=y)
        total = 0.5 + np.exp(1j * y).sum()
        draws = rng.vonmises(np.angle(total), abs(total), (4, 1000))
        exact = np.log(special.i0(0.5) * (2 * np.pi * special.i0(1)) ** 4 / special.i0(abs(total)))
        fit = make_fit(posterior={"angle": (S, draws)})
        assert right(azic.free_energy(fit, model, random_seed=0), exact)

    def test_a_factor_that_leaves_the_prior_improper(self):
        pm = zoo.need("pymc")
        with pm.Model() as model:
            b = pm.Flat("b", shape=2)
            pm.Potential("prior", -(b[0] ** 2) / 200)
            pm.Normal("y", CASE.X @ b, observed=CASE.y)
        fit = CASE.fit(lp=False)
        with pytest.raises(ValueError, match="improper"):
            azic.free_energy(fit, model, var_name="y", random_seed=0)
        result = fit.wbic(model, var_name="y", random_seed=0)
        assert "free_energy" not in result and within_mcse(result, CASE.wbic)
