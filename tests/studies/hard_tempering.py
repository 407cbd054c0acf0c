"""`wbic(model)` where the tempered posterior is harder to sample than the fit was."""

import sys

import numpy as np
from scipy import special, stats

import arviz_ic as azic
from tests import zoo
from tests.known import make_fit
from tests.studies import quiet

S = ("chain", "draw")


class Intercepts:
    """y ~ Normal(a[group], 1), a ~ Normal(mu, tau), mu ~ Normal(0, 5), tau ~ HalfNormal(2)."""

    def __init__(self, groups=20, each=5, tau=1.0):
        rng = np.random.default_rng(0)
        self.y = rng.normal(1, tau, (groups, 1)) + rng.normal(size=(groups, each))
        self.wbic = self._exact(1 / np.log(self.y.size))

    def _conditionals(self, beta):
        """Given tau, everything is normal. On a grid of tau: its weight, and mu's moments."""
        tau, means = (np.arange(20_000) + 0.5) / 2000, self.y.mean(axis=1)
        noise = 1 / (beta * self.y.shape[1])
        spread = noise + tau**2
        variance = 1 / (len(means) / spread + 1 / 25)
        centre = variance * means.sum() / spread
        log_weight = np.log(variance) - len(means) * np.log(spread) - tau**2 / 4
        log_weight += centre**2 / variance - (means**2).sum() / spread
        return tau, special.softmax(log_weight / 2), centre, variance, noise

    def _exact(self, beta):
        tau, weight, centre, variance, noise = self._conditionals(beta)
        means, shrinkage = self.y.mean(axis=1), noise / (noise + tau**2)
        errors = shrinkage**2 * (((means[:, None] - centre) ** 2).mean(axis=0) + variance)
        errors += shrinkage * tau**2
        return self.y.size * (weight @ errors) / 2 - stats.norm.logpdf(self.y, means[:, None]).sum()

    def fit(self, seed):
        rng = np.random.default_rng(seed)
        grid, weight, centre, variance, noise = self._conditionals(1.0)
        row = rng.choice(len(grid), (4, 500), p=weight)
        tau, mu = grid[row], rng.normal(centre[row], np.sqrt(variance[row]))
        shrinkage = (noise / (noise + tau**2))[..., None]
        mean = shrinkage * mu[..., None] + (1 - shrinkage) * self.y.mean(axis=1)
        a = rng.normal(mean, np.sqrt(shrinkage) * tau[..., None])
        return make_fit(posterior={"mu": (S, mu), "tau": (S, tau), "a": ((*S, "group"), a)})

    def model(self, backend):
        if backend == "numpyro":
            sample, dist = zoo.need("numpyro").sample, zoo.need("numpyro").distributions

            def model():
                mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfNormal(2))
                a = sample("a", dist.Normal(mu, tau).expand([len(self.y)]))
                sample("y", dist.Normal(a[:, None]), obs=self.y)

            return azic.NumPyroModel(model)
        pm = zoo.need("pymc")
        with pm.Model() as model:
            a = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=len(self.y))
            pm.Normal("y", a[:, None], observed=self.y)
        return model


class Spike:
    """A normal mean under a spike and slab. The posterior is in the slab; tempering leaves it."""

    def __init__(self, shares=(0.9, 0.1), scales=(0.01, 10.0), mean=0.7):
        self.shares, self.scales = np.array(shares), np.array(scales)
        self.y = mean + stats.norm.ppf((np.arange(100) + 0.5) / 100)
        weight, centre, variance = self._parts(1 / np.log(100))
        errors = (centre - mean) ** 2 + variance
        self.wbic = 50 * (weight @ errors) - stats.norm.logpdf(self.y, mean).sum()

    def _parts(self, beta):
        variance = 1 / (100 * beta + self.scales**-2)
        evidence = stats.norm.logpdf(self.y.mean(), 0, np.hypot(self.scales, (100 * beta) ** -0.5))
        weight = special.softmax(np.log(self.shares) + evidence)
        return weight, variance * beta * self.y.sum(), variance

    def fit(self, seed):
        rng, (weight, centre, variance) = np.random.default_rng(seed), self._parts(1.0)
        part = rng.choice(2, (4, 500), p=weight)
        return make_fit(posterior={"b": (S, rng.normal(centre[part], np.sqrt(variance[part])))})

    def model(self, backend):
        if backend == "numpyro":
            sample, dist = zoo.need("numpyro").sample, zoo.need("numpyro").distributions

            def model():
                parts = dist.Categorical(self.shares), dist.Normal(np.zeros(2), self.scales)
                sample("y", dist.Normal(sample("b", dist.MixtureSameFamily(*parts))), obs=self.y)

            return azic.NumPyroModel(model)
        pm = zoo.need("pymc")
        with pm.Model() as model:
            pm.Normal("y", pm.NormalMixture("b", self.shares, 0, self.scales), observed=self.y)
        return model


def repeats(case, backend, count):
    """Each repeat's error, its z-score, and whether it was called doubtful."""
    model, rows = case.model(backend), []
    for seed in range(count):
        result = case.fit(seed).wbic(model, loo=False, random_seed=seed)
        error = float(result.wbic) - case.wbic
        rows.append((error, error / float(result.wbic_mcse), bool(result.warning)))
    return np.transpose(rows)


CASES = {
    "20 centred intercepts": Intercepts,
    "8 centred intercepts, weak": lambda: Intercepts(8, 5, 0.5),
    "85 centred intercepts": lambda: Intercepts(85, 60, 0.5),
    "spike and slab": Spike,
    "a spike that stays negligible": lambda: Spike(mean=1.2),
}

if __name__ == "__main__":
    quiet()
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    for backend in sys.argv[2:] or ("pymc", "numpyro"):
        for name, case in CASES.items():
            error, z, doubtful = repeats(case(), backend, count)
            silent = np.abs(error[doubtful == 0]).max(initial=0)
            print(
                f"{backend}, {name}: z has mean {z.mean():+.2f}, sd {z.std():.2f} and at most "
                f"{np.abs(z).max():.1f}; {doubtful.mean():.0%} doubtful, "
                f"the rest within {silent:.2f}",
                flush=True,
            )
