"""Where PSIS fails, is the repaired LOO exact? Under ArviZ 1.x, its moment matching runs too.

A family returns a PyMC model's name and data, the log marginal likelihood of any subset of its
observations, and the choice of observations. Each fit is nutpie's.
"""

import functools
import sys
import time

import arviz as az
import numpy as np
import pandas as pd
from scipy import special, stats

import arviz_ic as azic
from tests import zoo
from tests.known import ARVIZ_0, Gaussian, Quadrature
from tests.studies import quiet

GROUPS, EACH = 8, 6


@functools.cache
def compiled(name, n, d):
    pm = zoo.need("pymc")
    with pm.Model() as model:
        X = pm.Data("X", np.ones((n, d)))
        y = pm.Data("outcome", np.ones(n, int if name in ("poisson", "logistic") else float))
        if name == "normal":
            sigma = pm.math.sqrt(pm.InverseGamma("variance", 2, 2))
            pm.Normal("y", X @ pm.Normal("b", 0, 2 * sigma, shape=d), sigma, observed=y)
        elif name == "groups":
            effects = pm.HalfNormal("tau", 2) * pm.Normal("z", shape=d)
            pm.Normal("y", pm.Normal("mu", 0, 5) + X @ effects, observed=y)
        elif name == "poisson":
            pm.Poisson("y", pm.math.exp(X @ pm.Normal("b", 0, 2, shape=d)), observed=y)
        else:
            pm.Bernoulli("y", logit_p=X @ pm.Normal("b", 0, 5, shape=d), observed=y)
    return model, zoo.need("nutpie").compile_pymc_model(model, freeze_model=False)


def fitted(name, X, y, seed, draws):
    pm, (model, program) = zoo.need("pymc"), compiled(name, *X.shape)
    pm.set_data({"X": X, "outcome": y}, model=model)
    options = {"seed": seed, "chains": 4, "tune": 500, "target_accept": 0.9, "progress_bar": False}
    program = program.with_data(X=X, outcome=y)
    return zoo.need("nutpie").sample(program, draws=draws, save_warmup=False, **options), model


def normal_looic(X, y):
    """The data are multivariate t, so each one given the rest is a ratio of two such densities."""
    shape = np.eye(len(y)) + 4 * X @ X.T

    def evidence(rows):
        return stats.multivariate_t.logpdf(y[rows], None, shape[np.ix_(rows, rows)], df=4)

    everyone = np.arange(len(y))
    return -2 * sum(evidence(everyone) - evidence(np.delete(everyone, i)) for i in everyone)


def outlier(rng, n, size):
    case = Gaussian.regression(n, 2, seed=rng)
    case.y[0] += size
    return "normal", case.X, case.y, normal_looic(case.X, case.y), {}


def leverage(rng, n, size):
    case = Gaussian.regression(n, 2, seed=rng)
    case.X[0, 1], case.y[0] = size, size * rng.uniform(0.3, 1.2)
    return "normal", case.X, case.y, normal_looic(case.X, case.y), {}


def wide(rng, n, d):
    X = rng.normal(size=(n, d)) / 2
    y = X @ rng.normal(0, 2, d) + rng.normal(size=n)
    return "normal", X, y, normal_looic(X, y), {}


def _by_quadrature(pointwise, prior_sd, box):
    return Quadrature(
        pointwise, lambda b: stats.norm.logpdf(b, 0, prior_sd).sum(-1), box, 500
    ).looic


def poisson(rng, n, size):
    X = Gaussian.regression(n, 2, seed=rng).X
    y = rng.poisson(np.exp(X @ [1, 0.4]))
    y[0] += size
    exact = _by_quadrature(
        lambda b: stats.poisson.logpmf(y, np.exp(b @ X.T)), 2, [(-1, 3), (-3, 3)]
    )
    return "poisson", X, y, exact, {}


def logistic(rng, n, size):
    X = Gaussian.regression(n, 2, seed=rng).X
    y = (rng.random(n) < special.expit(3 * X[:, 1])).astype(int)
    X[0, 1], y[0] = size, 0
    box = [(-12, 12), (-6, 28)]
    exact = _by_quadrature(lambda b: special.log_expit((2 * y - 1) * (b @ X.T)), 5, box)
    return "logistic", X, y, exact, {}


def groups(rng, n, size):
    group = np.arange(n) // EACH
    X = np.eye(GROUPS)[group]
    y = X @ (rng.normal(size=GROUPS) + size * np.eye(GROUPS)[0]) + rng.normal(size=n)
    tau = (np.arange(300) + 0.5) / 25

    def evidence(rows):
        covariances = (np.eye(rows.sum()) + 25 + t**2 * X[rows] @ X[rows].T for t in tau)
        terms = [stats.multivariate_normal.logpdf(y[rows], None, cov) for cov in covariances]
        return special.logsumexp(terms + stats.halfnorm.logpdf(tau, 0, 2))

    whole = evidence(group >= 0)
    exact = -2 * sum(whole - evidence(group != left_out) for left_out in range(GROUPS))
    return "groups", X, y, exact, {"group_by": group}


def matched_by_arviz(fit, model):
    zoo.need("pymc").compute_log_likelihood(fit, model=model, progressbar=False)
    try:
        return az.loo(fit, pointwise=True, moment_match=True, model=model)
    except ValueError, np.linalg.LinAlgError:
        return None


def study(cases, seed=0, peer=False, draws=1000):
    """Errors are of elpd, in nats."""
    rng = np.random.default_rng(seed)
    for family, n, size in cases:
        name, X, y, looic, choice = family(rng, n, size)
        fit, model = fitted(name, X, y, int(rng.integers(2**31)), draws)
        start = time.perf_counter()
        result = azic.loo(fit, model, max_refits=None, **choice)
        row = {"family": family.__name__, "n": n, "size": size, "s": time.perf_counter() - start}
        row |= {"error": float(result.elpd) + looic / 2, "mcse": float(result.looic_mcse) / 2}
        row |= {"doubtful": bool(result.warning), "reason": result.attrs["reasons"][:60]}
        row["psis"] = float(azic.loo(fit, model, repair=False, **choice).elpd) + looic / 2
        row |= {
            how: int((result.estimated_by == how).sum()) for how in ("moment matching", "refit")
        }
        if peer and not choice and (theirs := matched_by_arviz(fit, model)):
            row |= {"arviz": theirs.elpd + looic / 2, "arviz warns": theirs.warning}
        yield row | {"bad": not row["doubtful"] and abs(row["error"]) > 0.5 + 3 * row["mcse"]}


CASES = [
    *((outlier, n, size) for n in (30, 100) for size in (6, 10, 20, 30) for _ in range(4)),
    *((leverage, 30, size) for size in (6, 12, 25) for _ in range(5)),
    *[(wide, 30, 10)] * 5 + [(wide, 30, 20)] * 5 + [(wide, 20, 30)] * 4,
    *[(wide, 100, 60), (wide, 60, 100)],
    *((poisson, 30, size) for size in (15, 30, 60) for _ in range(5)),
    *((logistic, 30, size) for size in (3, 6, 12) for _ in range(5)),
    *((groups, GROUPS * EACH, size) for size in (0, 5) for _ in range(5)),
]

if __name__ == "__main__":
    quiet()
    rows = []
    for row in study(CASES, seed=3, peer=not ARVIZ_0):  # the rules were tuned on seeds 0 to 2
        print(row, file=sys.stderr, flush=True)
        rows.append(row)
    table = pd.DataFrame(rows)
    errors = table.filter(["psis", "error", "arviz"]).abs().groupby(table.family).max()
    print("Largest errors", errors.round(2), sep="\n")
    print(f"{len(table)} fits; {table.doubtful.sum()} doubtful; {table.bad.sum()} wrong unflagged")
    print(f"z: mean {(z := table.error / table.mcse).mean():.2f}, sd {z.std():.2f}")
    if "arviz" in table:
        silent = (table["arviz"].abs() > 2) & ~table["arviz warns"].astype(bool)
        print(f"ArviZ: {table['arviz'].count()} fits; {silent.sum()} over 2 nats off, unflagged")
