"""What integrate= costs, in passes over the log-likelihood: 5,000 rows in 85 groups, 4,000 draws.

python -m benchmarks.integration [normal] [binary]
"""

import sys
import time
import tracemalloc

import numpy as np
from scipy import special

import arviz_ic as azic
from arviz_ic.likelihood.observations import observations_of
from tests import zoo
from tests.studies import quiet


def seconds(call, repeats=3):
    """The least CPU time, after a first call that compiles."""
    times = []
    for _ in range(1 + repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times[1:])


def regression(outcome):
    pm, rng = zoo.need("pymc"), np.random.default_rng(0)
    g, x = rng.integers(85, size=5000), rng.normal(size=5000)
    eta = rng.normal(size=85)[g] + x
    with pm.Model() as model:
        u = pm.Normal("u", pm.Normal("mean"), pm.HalfNormal("spread"), shape=85)
        mean = u[g] + pm.Normal("slope") * x
        if outcome == "binary":
            pm.Bernoulli("y", logit_p=mean, observed=rng.binomial(1, special.expit(eta)))
        else:
            pm.Normal("y", mean, pm.HalfNormal("noise"), observed=rng.normal(eta))
    return model


def measure(outcome):
    model = regression(outcome)
    fit = zoo.sample(model, tune=300)
    with observations_of(fit, model, {}) as observations:
        bound = observations.bound
        once = seconds(lambda: sum(1 for _ in bound.pointwise(bound.draws)))

    def call():
        return azic.waic(fit, model, integrate="u")

    whole = seconds(call, repeats=1)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    pm, options = zoo.need("pymc"), {"extend_inferencedata": False, "progressbar": False}
    theirs = seconds(lambda: pm.compute_log_likelihood(fit, model=model, **options), repeats=1)
    print(
        f"{outcome}: {whole:.2f} s and {peak:.0f} MB. That is {whole / theirs:.1f} times "
        f"pm.compute_log_likelihood ({theirs:.2f} s), and {whole / once:.0f} times our own pass, "
        f"which keeps nothing ({once:.3f} s).",
        flush=True,
    )


if __name__ == "__main__":
    quiet()
    for outcome in sys.argv[1:] or ["normal", "binary"]:
        measure(outcome)
