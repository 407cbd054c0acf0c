"""What a Stan model's calls cost beside a fit, and CSV files beside CmdStanPy with ArviZ.

Needs ArviZ 1.x, Linux and 1 GB of temporary disk. The first run also compiles two programs.
"""

import subprocess
import sys
import tempfile
import time

import numpy as np

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian, without
from tests.studies import quiet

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
    times = []
    for _ in range(4):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return np.median(times[1:])  # the first may compile


def model_calls(n):
    model = zoo.linear("stan", Gaussian.regression(n, d=10))
    fit = zoo.sample(model)
    bare = without(fit, "log_likelihood")
    sampling = seconds(lambda: model.cmdstan_model.sample(model.data, show_progress=False))
    print(f"{n} rows, 10 coefficients. One fit of 4 x (1,000 + 1,000): {sampling:.2f} s")
    for label, call in {
        "dic(model), no stored log_lik": lambda: bare.dic(model),
        "wbic(model)": lambda: fit.wbic(model),
        "bpic": lambda: azic.bpic(fit, model),
        "free_energy": lambda: azic.free_energy(fit, model),
    }.items():
        taken = seconds(call)
        print(f"  {label}: {taken:.2f} s ({taken / sampling:.2f} fits)", flush=True)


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
    model_calls(200)
    model_calls(2000)
    csv_files()
