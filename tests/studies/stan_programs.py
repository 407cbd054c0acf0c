"""Stan programs in common styles, unmodified, against the same models in NumPyro.

Name some programs to run only those. The first run compiles each one twice, which takes about
ten minutes.
"""

import sys
import time

import numpy as np

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian
from tests.studies import quiet, stan_twins

CRITERIA = {
    "dic": {},
    "wbic": {"random_seed": 0},
    "free_energy": {"random_seed": 0},
}


def scores(fit, model, **choice):
    """Each criterion's value and Monte Carlo error, or the reason for its refusal."""
    found = {}
    for name, options in CRITERIA.items():
        start = time.perf_counter()
        try:
            result = getattr(azic, name)(fit, model, **options, **choice)
            found[name] = float(result[name]), float(result[f"{name}_mcse"])
        except ValueError as error:
            found[name] = f"refused in {time.perf_counter() - start:.1f} s: {str(error)[:70]}"
    return found


def cell(ours, reference):
    if isinstance(ours, str) or isinstance(reference, str):
        return ours if isinstance(ours, str) else f"{ours[0]:.2f}; the reference was {reference}"
    z = (ours[0] - reference[0]) / np.hypot(ours[1], reference[1])
    return f"{ours[0]:.3f} against {reference[0]:.3f} (z = {z:.1f})"


def styled(twin):
    data = {"N": stan_twins.N} | stan_twins.DATA[twin]
    return azic.StanModel(zoo.program(f"styles/{twin.__name__}"), data)


def against_numpyro(twin):
    model = styled(twin)
    run = model.cmdstan_model.sample(model.data, seed=1, adapt_delta=0.9, show_progress=False)
    other = azic.NumPyroModel(twin, **model.data)
    return scores(run, model), scores(zoo.sample(other, accept=0.9), other, var_name="y")


def against_closed_form(prior_sd):
    case = Gaussian.regression(100, 3, prior_sd)
    model = zoo.linear("stan", case)
    exact = {"dic": case.dic("plugin"), "wbic": case.wbic, "free_energy": case.free_energy}
    return scores(zoo.sample(model), model), {name: (x, 0.0) for name, x in exact.items()}


if __name__ == "__main__":
    quiet()
    rows = {twin.__name__: (against_numpyro, twin) for twin in stan_twins.DATA}
    rows |= {f"sd{sd}": (against_closed_form, sd) for sd in (10, 1000)}
    print("| Program | DIC | WBIC | Free energy |\n| --- | --- | --- | --- |")
    for label in sys.argv[1:] or rows:
        compute, argument = rows[label]
        ours, reference = compute(argument)
        print("|", label, "|", *(f"{cell(ours[k], reference[k])} |" for k in CRITERIA), flush=True)
