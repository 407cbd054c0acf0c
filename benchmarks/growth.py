"""How the calls that take a model grow with ten times the observations, draws or groups.

python -m benchmarks.growth [--libraries stan] [--calls wbic kfold]
"""

import argparse
import warnings
from types import SimpleNamespace

import numpy as np

import arviz_ic as azic
from benchmarks.shapes import seconds
from tests import zoo
from tests.known import without
from tests.studies import quiet

MOST = 12
# Stan's program is a loop over the rows, and so it is given fewer.
OBSERVATIONS = {"pymc": 3000, "numpyro": 3000, "stan": 300}
GROUPS, DRAWS = 10, 300  # draws a chain
SEED = {"random_seed": 0}
CALLS = {
    "waic": lambda x: azic.waic(x.bare, x.model),
    "loo": lambda x: azic.loo(x.fit, x.model),
    "integrate": lambda x: azic.loo(x.fit, x.model, integrate="alpha", repair=False),
    "dic": lambda x: azic.dic(x.fit, x.model),
    "bpic": lambda x: azic.bpic(x.fit, x.model),
    "wbic": lambda x: azic.wbic(x.fit, x.model, **SEED),
    "free_energy": lambda x: azic.free_energy(x.fit, x.model, **SEED),
    "sample_tempered": lambda x: azic.sample_tempered(x.model, 0.2, data=x.fit, **SEED),
    "kfold": lambda x: azic.kfold(x.fit, x.model, folds=5),
    "lfo": lambda x: azic.lfo(x.fit, x.model, min_observations=x.n * 9 // 10),
    "holdout": lambda x: azic.holdout(x.bare, x.new_rows),
}


def varying_intercepts(library, n, groups, seed):
    effects, rng = np.random.default_rng(0).normal(size=groups), np.random.default_rng(seed)
    group, x = rng.permutation(n) % groups, rng.normal(size=n)
    y = effects[group] + 0.5 * x + 0.3 * rng.normal(size=n)
    if library == "stan":
        data = {"N": n, "J": groups, "county": group + 1, "floor_measure": x, "y": y}
        return azic.StanModel(zoo.program("styles/radon"), data)
    if library == "pymc":
        import pymc as pm

        with pm.Model() as model:
            alpha = pm.Normal("alpha", pm.Normal("mu", 0, 10), pm.HalfNormal("tau"), shape=groups)
            mean = alpha[group] + pm.Normal("beta", 0, 10) * x
            pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)
        return model
    from numpyro import distributions as dist
    from numpyro import sample

    def model(group, x, y):
        mu, tau = sample("mu", dist.Normal(0, 10)), sample("tau", dist.HalfNormal())
        alpha = sample("alpha", dist.Normal(mu, tau).expand([groups]))
        mean = alpha[group] + sample("beta", dist.Normal(0, 10)) * x
        sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal())), obs=y)

    return azic.NumPyroModel(model, group, x, y)


def times(library, calls, n, groups=GROUPS, draws=DRAWS):
    model, new_rows = (varying_intercepts(library, n, groups, seed) for seed in (1, 2))
    fit = zoo.sample(model, draws=draws, tune=300)
    case = SimpleNamespace(
        n=n, model=model, new_rows=new_rows, fit=fit, bare=without(fit, "log_likelihood")
    )
    found = []
    for name in calls:
        CALLS[name](case)  # compiles
        found.append(seconds(lambda call=CALLS[name]: call(case), budget=0.3, patience=0.5))
    return np.array(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option, choices in {"libraries": OBSERVATIONS, "calls": CALLS}.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    chosen = parser.parse_args()
    print("| |", " | ".join(chosen.calls), "|")
    print("| --- " * (1 + len(chosen.calls)) + "|")
    worst = 0
    for library in chosen.libraries:
        small = {"n": OBSERVATIONS[library], "groups": GROUPS, "draws": DRAWS}
        base = times(library, chosen.calls, **small)
        print(f"| {library}, seconds |", " | ".join(f"{x:.2f}" for x in base), "|", flush=True)
        for size, label in {"n": "observations", "draws": "draws", "groups": "groups"}.items():
            ratios = times(library, chosen.calls, **small | {size: 10 * small[size]}) / base
            print(f"| 10x the {label} |", " | ".join(f"{x:.1f}" for x in ratios), "|", flush=True)
            worst = max(worst, ratios.max())
    print("holds " if worst <= MOST else "MISSED", f"the worst is {worst:.1f}x (at most {MOST})")


if __name__ == "__main__":
    quiet()
    warnings.simplefilter("ignore")
    main()
