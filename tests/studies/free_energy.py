"""The default free energy against exact answers, on the models that trip a plain bridge.

python -m tests.studies.free_energy [SEED [FAMILY ...]]
"""

import sys
import time
import warnings
from functools import cache

import numpy as np
from scipy import stats

import arviz_ic as azic
from tests import marginals, zoo
from tests.known import Gaussian, make_fit
from tests.studies import quiet

S = ("chain", "draw")


def numpyro_models():
    numpyro = zoo.need("numpyro")
    sample, dist = numpyro.sample, numpyro.distributions

    def regression(X, y):
        sd = sample("v", dist.InverseGamma(3, 2)) ** 0.5
        sample(
            "y", dist.Normal(X @ sample("b", dist.Normal(0, sd).expand([X.shape[1]])), sd), obs=y
        )

    def rates(y):
        sample("y", dist.Poisson(sample("rate", dist.Gamma(1, 0.5).expand([len(y)]))), obs=y)

    def centred(noise, y):
        mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfNormal(2))
        theta = sample("theta", dist.Normal(mu, tau).expand([len(y)]))
        sample("y", dist.Normal(theta, noise), obs=y)

    def non_centred(noise, y):
        mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfNormal(2))
        sample(
            "y", dist.Normal(mu + tau * sample("z", dist.Normal().expand([len(y)])), noise), obs=y
        )

    def mixture(prior_means, y):
        shares = dist.Categorical(sample("shares", dist.Dirichlet(np.ones(len(prior_means)))))
        parts = dist.Normal(sample("means", dist.Normal(prior_means, 10)))
        sample("y", dist.MixtureSameFamily(shares, parts), obs=y)

    def product(y):
        sample("y", dist.Normal(sample("a", dist.Normal()) * sample("b", dist.Normal())), obs=y)

    return {name: x for name, x in locals().items() if name not in ("numpyro", "sample", "dist")}


@cache
def _model(name):
    return numpyro_models()[name]


@cache
def _nuts(fn):
    """NumPyro's sampler, compiled once for data of one shape."""
    infer = zoo.need("numpyro").infer

    def run(key, *args, **kwargs):
        sizes = {"num_warmup": 500, "num_samples": 1000, "num_chains": 4}
        kernel = infer.NUTS(fn, target_accept_prob=0.95)
        mcmc = infer.MCMC(kernel, **sizes, chain_method="vectorized", progress_bar=False)
        mcmc.run(key, *args, **kwargs)
        return mcmc.get_samples(True), mcmc.get_extra_fields(True)["diverging"]

    return zoo.need("jax").jit(run)


def fit_of(draws, **groups):
    dims = {name: (*S, f"{name}_dim")[: np.ndim(x)] for name, x in draws.items()}
    return make_fit(posterior={k: (dims[k], np.asarray(x)) for k, x in draws.items()}, **groups)


def real_fit(rng, model, start=None):
    """By the library's own NUTS. With `start`, PyMC's chains all begin in that mode."""
    seed = int(rng.integers(2**31))
    if isinstance(model, azic.StanModel):
        return zoo.sample(model, seed=seed, accept=0.95), model
    if isinstance(model, azic.NumPyroModel):
        key = zoo.need("jax").random.PRNGKey(seed)
        draws, diverging = _nuts(model.fn)(key, *model.args, **model.kwargs)
        return fit_of(draws, sample_stats={"diverging": (S, np.asarray(diverging))}), model
    options = {"initvals": start, "progressbar": False, "compute_convergence_checks": False}
    fit = zoo.need("pymc").sample(
        model=model, tune=500, chains=4, cores=1, target_accept=0.95, random_seed=seed, **options
    )
    return fit, model


def regressions(rng):
    for d in (2, 5, 20, 50, 100, 200, 400, 600):
        X = rng.normal(size=(d + 50, d - 1)) + 0.5 * rng.normal(size=(d + 50, 1))
        y = X @ rng.normal(size=d - 1) + rng.normal(size=d + 50)
        exact, b, v = marginals.regression(X, y, rng, (4, 1000))
        fit = fit_of({"b": b, "v": v})
        yield (
            f"{d} parameters, exact draws",
            fit,
            azic.NumPyroModel(_model("regression"), X, y=y),
            exact,
        )
    for d, sd in ((2, 1000), (3, 0.1), (5, 1), (10, 10), (25, 100), (40, 1)):
        case = Gaussian.regression(100, d, sd, seed=rng)
        yield f"{d} parameters, Stan", *real_fit(rng, zoo.linear("stan", case)), case.free_energy


def skewed(rng):
    for d in (3, 10, 30, 100, 300):
        y = rng.poisson(rng.gamma(1, 2, d))
        fit = fit_of({"rate": rng.gamma(1 + y, 1 / 1.5, (4, 1000, d))})
        model = azic.NumPyroModel(_model("rates"), y=y)
        yield f"{d} Poisson rates, exact draws", fit, model, marginals.rates(y)


def hierarchies(rng):
    for name, groups, noises in (
        ("centred", 10, (0.1, 0.3, 0.5)),
        ("centred", 85, (0.2, 0.5, 1.0)),
        ("non_centred", 8, (0.7, 1.5, 3.0)),
        ("non_centred", 85, (0.7, 1.5, 3.0)),
    ):
        for noise in noises:
            y = rng.normal(1, np.hypot(1.5, noise), groups)
            fit, model = real_fit(rng, azic.NumPyroModel(_model(name), noise, y=y))
            yield (
                f"{name}, {groups} groups, noise {noise}",
                fit,
                model,
                marginals.hierarchy(y, noise),
            )


def separate_groups(rng, components):
    centres = 11.0 * (np.arange(components) - 0.7)
    groups = [
        rng.normal(centre, 1, size) for centre, size in zip(centres, (20, 35, 25, 20), strict=False)
    ]
    return centres, groups, np.concatenate(groups)


def one_mode(rng, means):
    """Exact draws of a mixture in one labelling, its model, and the exact free energy."""
    _, groups, y = separate_groups(rng, len(means))
    sizes, sums = np.array([[len(group), group.sum()] for group in groups]).T
    precision, means = sizes + 0.01, np.array(means, float)
    draws = {
        "shares": rng.dirichlet(1 + sizes, (4, 1000)),
        "means": rng.normal(
            (sums + means / 100) / precision, precision**-0.5, (4, 1000, len(means))
        ),
    }
    return (
        draws,
        azic.NumPyroModel(_model("mixture"), means, y=y),
        marginals.clusters(groups, means),
    )


def mixtures(rng):
    for means in ([0, 0], [-3, 3], [3, -3], [0, 0, 0], [-2, 0, 2], [0, 0, 4], [0, 0, 0, 0]):
        draws, model, exact = one_mode(rng, means)
        yield f"prior means {means}, exact draws", fit_of(draws), model, exact
    for size in (0.0, 2.0):
        y = rng.normal(size, 1, 10)
        fit, model = real_fit(rng, azic.NumPyroModel(_model("product"), y=y))
        exact = marginals.on_grid(
            lambda a, y=y: stats.norm.logpdf(a) + marginals.shared_mean(y, 0, a), -7, 7
        )
        yield f"a sign flip, mean {size}", fit, model, exact


def pymc_mixtures(rng):
    pm = zoo.need("pymc")
    for style in ("vector", "scalars", "ordered"):
        centres, groups, y = separate_groups(rng, 3 if style == "ordered" else 2)
        with pm.Model() as model:
            if style == "scalars":
                means = pm.math.stack([pm.Normal(name, 0, 10) for name in "ab"])
                start = dict(zip("ab", centres, strict=True))
            else:
                ordered = pm.distributions.transforms.ordered if style == "ordered" else None
                means = pm.Normal("means", 0, 10, shape=len(groups), transform=ordered)
                start = {"means": centres}
            if style == "ordered":
                shares = pm.Dirichlet("shares", np.ones(3))
            else:
                share = pm.Uniform("share")
                shares = pm.math.stack([share, 1 - share])
            pm.NormalMixture("y", shares, means, 1, observed=y)
        yield style, *real_fit(rng, model, start), marginals.clusters(groups, 0 * centres)


def unnormalised(rng):
    pm, transforms = zoo.need("pymc"), zoo.need("pymc").distributions.transforms
    for style in ("ordered", "bounds", "potential"):
        with pm.Model() as model:
            if style == "ordered":
                theta = pm.Normal("theta", 0, 2, shape=4, transform=transforms.ordered)
            elif style == "bounds":
                theta = pm.Normal("theta", -1, 2, shape=4, default_transform=transforms.log)
            else:
                theta = pm.HalfFlat("theta", shape=4)
                pm.Potential("prior", -((theta + 1) ** 2).sum() / 8)
            pm.Normal("y", theta, pm.Data("noise", 1.0), observed=pm.Data("values", np.zeros(4)))
        for noise in (0.2, 1.0):
            y = rng.normal(np.arange(4) / 2, noise)
            pm.set_data({"values": y, "noise": noise}, model=model)
            exact = (marginals.rising if style == "ordered" else marginals.positive)(y, noise)
            start = {"theta": 1.0 + np.arange(4)}
            yield f"{style}, noise {noise}", *real_fit(rng, model, start), exact


def stan_means(rng, J, K, B, noise):
    parts = [rng.normal(1, 2, J), np.linspace(-2, 2, K), rng.exponential(size=B)]
    centred, rising, positive = (x + rng.normal(0, noise, len(x)) for x in parts)
    data = {"J": J, "K": K, "B": B, "y": np.hstack([centred, rising, positive]), "noise": noise}
    exact = marginals.positive(positive, noise)
    exact += marginals.hierarchy(centred, noise, tau_mean=1.0) if J else 0
    exact += marginals.rising(rising, noise) if K else 0
    return azic.StanModel(zoo.program("means"), data), exact


def stan(rng):
    for sizes in (
        *((8, 0, 0, 0.3), (30, 0, 0, 0.5), (85, 0, 0, 0.5), (20, 0, 5, 0.3), (0, 0, 3, 1.0)),
        *((0, 0, 20, 0.5), (0, 3, 0, 1.0), (0, 6, 0, 0.3), (0, 4, 4, 0.5), (8, 3, 0, 0.3)),
    ):
        model, exact = stan_means(rng, *sizes)
        yield "{} centred, {} ordered, {} truncated".format(*sizes), *real_fit(rng, model), exact


def jumps(rng):
    pm, y = zoo.need("pymc"), rng.normal(np.repeat([0, 1.5], 15))
    before = np.arange(30) < np.arange(1, 30)[:, None]
    for summed in (False, True):
        with pm.Model() as model:
            a, b = pm.Normal("a", 0, 2), pm.Normal("b", 0, 2)
            if summed:
                terms = pm.logp(pm.Normal.dist(pm.math.where(before, a, b)), y).sum(axis=1)
                pm.Potential("y", pm.math.logsumexp(terms) - np.log(29))
            else:
                k = pm.Categorical("k", np.full(29, 1 / 29))
                pm.Normal("y", pm.math.where(np.arange(30) <= k, a, b), observed=y)
        label = f"change point, {'summed out' if summed else 'discrete'}"
        yield label, *real_fit(rng, model), marginals.change_point(y)
    y = rng.normal([0, 0.6, 1.5], 0.3)
    for spike in (0.0, 0.2, 0.002):
        with pm.Model() as model:
            if spike:
                b = pm.NormalMixture("b", [0.5, 0.5], 0, [spike, 1], shape=3)
            else:
                b = pm.Bernoulli("on", 0.5, shape=3) * pm.Normal("b", shape=3)
            pm.Normal("y", b, 0.3, observed=y)
        label = f"spike of width {spike} and slab"
        yield label, *real_fit(rng, model), marginals.spike_and_slab(y, 0.3, spike)


FAMILIES = [regressions, skewed, hierarchies, mixtures, pymc_mixtures, unnormalised, stan, jumps]


def main(seed=2028, *names):
    rows = []
    for number, family in enumerate(FAMILIES):
        if names and family.__name__ not in names:
            continue
        rng = np.random.default_rng([int(seed), number])
        for label, fit, model, exact in family(rng):
            start, named = time.perf_counter(), None if isinstance(model, azic.StanModel) else "y"
            result = azic.free_energy(fit, model, var_name=named, loo=False, random_seed=rng)
            gap, error = float(result.free_energy) - exact, float(result.free_energy_mcse)
            rows.append((gap, error, bool(result.warning)))
            print(
                f"{family.__name__:13} {label:40} {result.attrs['estimator']:15} off {gap:+.3f} "
                f"mcse {error:.3f} z {gap / error:+5.1f} {time.perf_counter() - start:4.1f} s",
                result.attrs["reasons"][:70].replace("\n", " "),
                flush=True,
            )
    gap, error = np.array([row[:2] for row in rows if not row[2]]).T
    print(
        f"{len(gap)} of {len(rows)} are not doubtful. Of those, "
        f"{np.sum(np.abs(gap) > 0.05 + 3 * error)} are off by more than 0.05 plus 3 errors; "
        f"z has sd {np.std(gap / error):.2f}, and the median error is {np.median(error):.3f}."
    )


if __name__ == "__main__":
    quiet()
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
