"""What integrate= costs, in passes over the log-likelihood: 5,000 rows in 85 groups, 4,000 draws.

python -m benchmarks.integration [--libraries pymc numpyro] [--outcomes normal binary]
"""

import argparse
import time
import tracemalloc

import arviz_ic as azic
from arviz_ic.likelihood.observations import observations_of
from tests import zoo
from tests.multilevel import Groups
from tests.studies import quiet


def seconds(call, repeats=3):
    """The least CPU time, after a first call that compiles."""
    times = []
    for _ in range(1 + repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times[1:])


def measure(library, outcome):
    model = Groups.simulate(85, 5000 / 85, binary=outcome == "binary").model(library, centred=True)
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
    line = (
        f"{library} {outcome}: {whole:.2f} s and {peak:.0f} MB; {whole / once:.1f} times our pass"
    )
    line += f" of {once:.2f} s"
    if library == "pymc":
        pm, options = zoo.need("pymc"), {"extend_inferencedata": False, "progressbar": False}
        own = seconds(lambda: pm.compute_log_likelihood(fit, model=model, **options), repeats=1)
        line += f", {whole / own:.1f} times PyMC's of {own:.2f} s"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", default=["pymc"])
    parser.add_argument("--outcomes", nargs="+", default=["normal", "binary"])
    arguments = parser.parse_args()
    quiet()
    for library in arguments.libraries:
        for outcome in arguments.outcomes:
            measure(library, outcome)
