"""How often a comparison of 60 regressions says that the winner's lead could be selection."""

import numpy as np
from scipy import stats

import arviz_ic as azic
from arviz_ic.comparison.selection import within_selection
from arviz_ic.results.estimate import standard_error
from tests.known import Gaussian
from tests.studies import quiet

MODELS, N = 60, 100
DESIGNS = [(1, 0.0), (5, 0.0), (1, 0.3), (1, 0.5), (1, 0.7), (5, 0.7)]  # predictors, true slope


def candidates(rng, predictors, slope):
    """Each model has an intercept and predictors of its own. Only the first model's matters."""
    X = rng.normal(size=(MODELS, N, predictors))
    y = slope * X[0, :, 0] + rng.normal(size=N)
    return [
        Gaussian(np.column_stack([np.ones(N), x]), y, 1.0, np.sqrt(1 + (i > 0) * slope**2))
        for i, x in enumerate(X)
    ]


def exact_loo(case):
    kept = 1 - np.einsum("ij,jk,ik->i", case.X, case.posterior()[1], case.X) / case.noise**2
    residual = case.y - case.X @ case.posterior()[0]
    return stats.norm.logpdf(residual / kept, 0, case.noise / np.sqrt(kept))


def remarked_on_exact_loo(cases):
    elpd_i = sorted(map(exact_loo, cases), key=lambda terms: -terms.sum())
    dse = standard_error(elpd_i[0] - elpd_i[1])
    return within_selection([terms.sum() for terms in elpd_i], dse) is not None


def remarked(cases):
    fits = {i: case.fit(i, chains=2, draws=1000) for i, case in enumerate(cases)}
    return "no more than selection" in azic.compare(fits, ic="loo").attrs["notes"]


def share(judge, predictors, slope, runs, seed):
    rng = np.random.default_rng(seed)
    return np.mean([judge(candidates(rng, predictors, slope)) for _ in range(runs)])


if __name__ == "__main__":
    quiet()
    for design in DESIGNS:
        exact = share(remarked_on_exact_loo, *design, runs=300, seed=1)
        print(
            f"{design[0]} predictors, slope {design[1]}: {exact:.1%} of 300 by exact LOO",
            flush=True,
        )
    for design in (1, 0.0), (1, 0.7):
        whole = share(remarked, *design, runs=50, seed=2)
        print(
            f"{design[0]} predictors, slope {design[1]}: {whole:.0%} of 50 through compare",
            flush=True,
        )
