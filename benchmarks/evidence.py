"""What the free energy costs: in fits of the same model, and beside R's bridgesampling.

python -m benchmarks.evidence [--libraries pymc] [--models regression] [--parts bridge ladder R]
"""

import argparse
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import arviz_ic as azic
from benchmarks.model_cases import EVENTS, LIBRARIES, NAMES, PREDICTORS, REGRESSION, build
from benchmarks.models import default_fit, fitted, timed
from tests import zoo
from tests.studies import quiet

ESTIMATORS = {"bridge": None, "ladder": "stepping stones"}


def cell(result, seconds, unit):
    value, error = float(result.free_energy), float(result.free_energy_mcse)
    doubt = ", doubtful" if result.warning else ""
    return f"{seconds / unit:.2f} fits: {value:.3f} ± {error:.3f}{doubt}"


def in_fits(library, name, parts):
    """The default's first call compiles; the ladder's time includes compiling its sampler."""
    case, model = fitted(library, name), build(library, name)
    call = partial(azic.free_energy, case.fit, model, random_seed=0)
    first = timed(call)[1]
    cells = [cell(*timed(partial(call, estimator=ESTIMATORS[x])), case.fit_time) for x in parts]
    row = [f"{library}, {name}", f"{case.fit_time:.2f} s", f"{first / case.fit_time:.2f} fits"]
    print("|", " | ".join(row + cells), "|", flush=True)


def beside_r(name):
    """Both get the same draws. An error falls with the square root of the work."""
    if name == "regression":
        X, y, prior_sd, model = REGRESSION.X, REGRESSION.y, 10, build("pymc", name)
    else:  # of the size of the Pima data, the usual example
        pm, X, y, prior_sd = zoo.need("pymc"), PREDICTORS[:532, :5], EVENTS[:532], 2
        with pm.Model() as model:
            pm.Bernoulli("y", logit_p=X @ pm.Normal("b", 0, prior_sd, shape=5), observed=y)
    fit, _ = default_fit("pymc", model)
    call = partial(azic.free_energy, fit, model, estimator="bridge", loo=False, random_seed=0)
    results, seconds = zip(*(timed(call) for _ in range(8)), strict=True)
    ours, error = np.median(seconds[1:]), float(results[0].free_energy_mcse)
    with tempfile.TemporaryDirectory() as folder:
        draws = fit["posterior"]["b"].values.reshape(-1, X.shape[1])
        for stem, values in {"X": X, "y": y, "draws": draws}.items():
            np.savetxt(Path(folder, f"{stem}.csv"), values, delimiter=",")
        command = ["Rscript", Path(__file__).with_suffix(".R"), folder, name, str(prior_sd)]
        theirs, their_error, value = map(float, subprocess.check_output(command).split())
    print(
        f"{name}: {float(results[0].free_energy):.3f} ± {error:.4f} in {ours:.3f} s; R has "
        f"{value:.3f} ± {their_error:.4f} in {theirs:.3f} s. {theirs / ours:.1f}x as fast, and "
        f"{theirs / ours * (their_error / error) ** 2:.1f}x at equal error."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    options = {"libraries": LIBRARIES, "models": NAMES, "parts": [*ESTIMATORS, "R"]}
    for option, choices in options.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    chosen = parser.parse_args()
    if parts := [part for part in chosen.parts if part in ESTIMATORS]:
        print(
            "| | fit | first call |", " | ".join(parts), "|\n" + "| --- " * (3 + len(parts)) + "|"
        )
        for library in chosen.libraries:
            for name in chosen.models:
                in_fits(library, name, parts)
    if "R" in chosen.parts:
        for name in ("regression", "logistic"):
            beside_r(name)


if __name__ == "__main__":
    quiet()
    warnings.simplefilter("ignore")
    main()
