"""WBIC and stepping stones from each back end's own sampler, against exact values.

python -m tests.studies.tempering [LIBRARY ...]
"""

import sys

import numpy as np
from scipy import special

import arviz_ic as azic
from tests import known, zoo
from tests.known import Gaussian
from tests.studies import quiet

LADDER = "stepping stones"
CASES = {
    "1 coefficient, sd 1000": Gaussian.regression(50, 1, 1000.0),
    "3 coefficients, sd 10": Gaussian.regression(100, 3),
    "10 coefficients, sd 10": Gaussian.regression(200, 10),
    "10 coefficients, sd 1000": Gaussian.regression(200, 10, 1000.0),
    "tight prior against the data": Gaussian.regression(100, 3, 0.1, size=2.0),
    "20 intercepts": Gaussian.intercepts(),
}


def mixture_model(seed=0, share=0.2):
    """A PyMC model, and its quadrature."""
    pm, rng = zoo.need("pymc"), np.random.default_rng(seed)
    y = rng.normal(size=100) + 2 * (rng.random(100) < share)
    with pm.Model() as model:
        a, b = pm.Uniform("a"), pm.Normal("b", 0, 2)
        pm.NormalMixture("y", pm.math.stack([1 - a, a]), pm.math.stack([0, b]), 1, observed=y)
    return model, known.mixture(y).free_energy


def counts_model():
    """Five Poisson rates with gamma priors, and the exact free energy."""
    pm, y = zoo.need("pymc"), np.random.default_rng(0).poisson([1, 2, 4, 8, 16], (6, 5))
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 1, 0.01, shape=5), observed=y)
    shape = 1 + y.sum(axis=0)
    evidence = np.log(0.01) + special.gammaln(shape) - shape * np.log(0.01 + len(y))
    return model, special.gammaln(y + 1).sum() - evidence.sum()


def report(label, result, exact):
    name = result.attrs["criterion"]
    value, error = float(result[name]), float(result[f"{name}_mcse"])
    z = (value - exact) / error
    doubt = " doubtful" if result.warning else ""
    print(
        f"{label:42} {name:12} {value:8.2f} exact {exact:8.2f} mcse {error:.2f} z {z:+.1f}{doubt}"
    )
    return z


if __name__ == "__main__":
    quiet()
    scores, backends = [], sys.argv[1:] or zoo.BACKENDS
    for backend in backends:
        for seed, (name, case) in enumerate(CASES.items()):
            fit, model, label = case.fit(), zoo.linear(backend, case), f"{backend}, {name}"
            scores.append(report(label, fit.wbic(model, random_seed=seed), case.wbic))
            result = azic.free_energy(fit, model, estimator=LADDER, random_seed=seed)
            scores.append(report(label, result, case.free_energy))
    others = {
        "mixture": mixture_model,
        "mixture with a spare component": lambda: mixture_model(share=0),
        "Poisson rates": counts_model,
    }
    for name in others if "pymc" in backends else ():
        model, exact = others[name]()
        result = azic.free_energy(zoo.sample(model), model, estimator=LADDER, random_seed=0)
        scores.append(report(f"pymc, {name}", result, exact))
    print(f"z: sd {np.std(scores):.2f}, largest {np.abs(scores).max():.1f}, of {len(scores)}")
