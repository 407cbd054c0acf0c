"""What a Stan model's calls cost beside a fit, and CSV files beside CmdStanPy with ArviZ.

Needs ArviZ 1.x, Linux and 1 GB of temporary disk. The first run also compiles the programs.
"""

import subprocess
import sys
import tempfile
from functools import partial

import arviz as az
import numpy as np

import arviz_ic as azic
from arviz_ic.models.stan import adapter
from benchmarks.models import timed
from tests import zoo
from tests.known import Gaussian, without
from tests.studies import quiet, stan_twins
from tests.studies.stan_programs import styled

MEASURE = """import sys, time, warnings
warnings.simplefilter("ignore")
{imports}
start = time.perf_counter()
elpd = float({score})
seconds = time.perf_counter() - start
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(seconds, int(peak) / 1000, elpd)"""
THEIRS = "import arviz as az, cmdstanpy"
CONVERTED = "az.from_cmdstanpy(cmdstanpy.from_output_files(sys.argv[1]), log_likelihood='log_lik')"
ROUTES = {
    "azic.loo(folder)": ("import arviz_ic as azic", "azic.loo(sys.argv[1]).elpd"),
    "CmdStanPy, ArviZ, azic.loo": (f"{THEIRS}, arviz_ic as azic", f"azic.loo({CONVERTED}).elpd"),
    "CmdStanPy, ArviZ, az.loo": (THEIRS, f"az.loo({CONVERTED}).elpd"),
}


def seconds(call):
    return timed(call)[1]


def guides_regression(n):
    case = Gaussian.regression(n, d=10)
    data = {"N": n, "K": 9, "x": case.X[:, 1:], "y": case.y}
    return azic.StanModel(zoo.program("styles/regression"), data)


MODELS = {
    "known noise, 200 rows": lambda: zoo.linear("stan", Gaussian.regression(200, d=10)),
    "known noise, 2,000 rows": lambda: zoo.linear("stan", Gaussian.regression(2000, d=10)),
    "User's Guide regression, 200 rows": lambda: guides_regression(200),
    **{
        f"{name}, {stan_twins.N} rows": lambda name=name: styled(getattr(stan_twins, name))
        for name in ("logistic", "brms", "survival", "cholesky", "radon")
    },
}


def model_calls(model):
    """Each call takes turns with a fit, so that a slow spell of the machine falls on both."""
    sample = partial(model.cmdstan_model.sample, model.data, show_progress=False)
    fit = az.from_cmdstanpy(sample(seed=1), log_likelihood="log_lik")
    bare = without(fit, "log_likelihood")

    def unproven():
        adapter._programs_of.cache_clear()
        fit.wbic(model)

    fit.wbic(model)  # may compile
    turns = 3 if seconds(sample) > 0.4 else 15
    times = [[seconds(sample), seconds(lambda: fit.wbic(model))] for _ in range(turns)]
    sampling, wbic = np.transpose(times)
    others = (unproven, lambda: bare.dic(model), lambda: azic.free_energy(fit, model))
    first, dic, free_energy = (np.median([seconds(call) for _ in range(3)]) for call in others)
    unit = np.median(sampling)
    wbic = f"{np.median(wbic / sampling):.2f} ({first / unit:.2f})"
    return f"{unit:.2f} s | {dic:.2f} s | {wbic} | {free_energy / unit:.2f}"


def csv_files():
    model = zoo.linear("stan", Gaussian.regression(n=10_000, d=3))
    with tempfile.TemporaryDirectory() as folder:
        model.cmdstan_model.sample(
            model.data, iter_warmup=150, seed=1, output_dir=folder, show_progress=False
        )
        print("4 CSV files of 1,000 draws by 10,000 observations, each route in a new process:")
        for label, (imports, score) in ROUTES.items():
            script = MEASURE.format(imports=imports, score=score)
            output = subprocess.check_output([sys.executable, "-c", script, folder], text=True)
            taken, memory, elpd = map(float, output.split())
            print(f"  {label}: {taken:.2f} s, {memory:.0f} MB, elpd {elpd:.8f}", flush=True)


if __name__ == "__main__":
    quiet()
    print("| | fit | dic, no log_lik | wbic, in fits (first call) | free_energy, in fits |")
    print("| --- " * 5 + "|")
    for label, make in MODELS.items():
        print(f"| {label} | {model_calls(make())} |", flush=True)
    csv_files()
