"""What the calls that take a model cost, beside the library's own default fit.

python -m benchmarks.models [--libraries pymc] [--models regression mixture] [--calls wbic refit]
"""

import argparse
import time
import warnings
from types import SimpleNamespace

import arviz as az
import numpy as np

import arviz_ic as azic
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.sampling.refits import Refits
from benchmarks.model_cases import LIBRARIES, NAMES, build
from tests.known import groups_of, make_fit, without
from tests.studies import quiet

SLOW = 10  # seconds, beside which it hardly matters whether the disk cache is warm


def refit(case, model):
    """One run of 4 x (100 + 250) without the first observation. A repair scans only once."""
    with observations_of(case.fit, model, {}) as observations:
        scan = scan_of(observations, loo=False)
        start = time.perf_counter()
        Refits(scan, 0, None, tune=100, draws=250).run(1.0 * (np.arange(scan.n) > 0))
        return time.perf_counter() - start


# Each takes the fitted case and the model. One that returns a float has timed itself.
CALLS = {
    "waic": lambda case, model: azic.waic(case.bare, model),
    "loo": lambda case, model: azic.loo(case.fit, model),
    "dic": lambda case, model: azic.dic(case.fit, model),
    "bpic": lambda case, model: azic.bpic(case.fit, model),
    "wbic": lambda case, model: azic.wbic(case.fit, model, random_seed=0),
    "refit": refit,
    "sample_tempered": lambda case, model: azic.sample_tempered(model, 0.2, data=case.fit),
    "free_energy": lambda case, model: azic.free_energy(case.fit, model, random_seed=0),
}


def timed(call, *args):
    start = time.perf_counter()
    result = call(*args)
    return result, result if isinstance(result, float) else time.perf_counter() - start


def default_fit(library, model):
    """4 x (1,000 + 1,000) iterations, and a function that computes their log-likelihood."""
    if library == "pymc":
        import pymc as pm

        fit = pm.sample(model=model, chains=4, random_seed=1, progressbar=False)
        options = {"model": model, "progressbar": False}
        return fit, lambda: pm.compute_log_likelihood(without(fit, "log_likelihood"), **options)
    import jax
    from numpyro import infer

    sizes = {"num_warmup": 1000, "num_samples": 1000, "num_chains": 4}
    mcmc = infer.MCMC(infer.NUTS(model.fn), **sizes, progress_bar=False)
    mcmc.run(jax.random.PRNGKey(1), *model.args, **model.kwargs)
    return az.from_numpyro(mcmc), lambda: az.from_numpyro(mcmc, log_likelihood=True)


def in_memory(complete):
    """JAX returns before it has computed its arrays."""
    return make_fit(**{name: group.as_numpy() for name, group in groups_of(complete()).items()})


def fitted(library, name):
    for _ in range(2 if library == "pymc" else 1):  # the first fills PyMC's disk cache
        (_, complete), fit_time = timed(default_fit, library, build(library, name))
        fit, own_time = timed(in_memory, complete)
        if fit_time > SLOW:
            break
    own_time += timed(azic.waic, fit)[1]
    bare = without(fit, "log_likelihood")
    return SimpleNamespace(fit=fit, bare=bare, fit_time=fit_time, own_time=own_time)


def first_and_second(library, name, case, call):
    """A first call has nothing compiled in memory, but finds the library's disk cache warm."""
    if library == "numpyro":
        from arviz_ic.models.numpyro.programs import programs_by_fingerprint

        programs_by_fingerprint.cache_clear()
    model = build(library, name)
    first = timed(call, case, model)[1]
    if library == "pymc" and first < SLOW:  # that call filled the disk cache
        model = build(library, name)
        first = timed(call, case, model)[1]
    repeats = 3 if first < SLOW / 3 else 1
    return first, np.median([timed(call, case, model)[1] for _ in range(repeats)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option, choices in {"libraries": LIBRARIES, "models": NAMES, "calls": CALLS}.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    chosen = parser.parse_args()
    print("Second call (first call) in fits; for waic, in the library's log-likelihood + waic().\n")
    print("| | fit | log-likelihood + waic() |", " | ".join(chosen.calls), "|")
    print("| --- " * (3 + len(chosen.calls)) + "|")
    for library in chosen.libraries:
        for name in chosen.models:
            case = fitted(library, name)
            print(f"| {library}, {name} | {case.fit_time:.2f} s | {case.own_time:.2f} s |", end="")
            for label in chosen.calls:
                unit = case.own_time if label == "waic" else case.fit_time
                try:
                    first, second = first_and_second(library, name, case, CALLS[label])
                    print(f" {second / unit:.2f} ({first / unit:.2f}) |", end="", flush=True)
                except ValueError:  # as BPIC is for a centred model, which has no mode
                    print(" refused |", end="", flush=True)
            print()


if __name__ == "__main__":
    quiet()
    warnings.simplefilter("ignore")
    main()
