"""Memory and time on large inputs. Needs Linux, 10 GB of memory and 25 GB of temporary disk."""

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import netCDF4

from benchmarks.shapes import S, fit_of, normal, seconds
from tests.studies import quiet

N = 250_000  # 8 GB at 4,000 draws
SCORE = """import sys, time, warnings, arviz_ic as azic
warnings.simplefilter("ignore")
start = time.perf_counter()
waic = float(azic.waic(sys.argv[1]).waic)
seconds = time.perf_counter() - start
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{seconds:.1f} s, {int(peak) / 1000:.0f} MB resident, waic {waic:.6f}")"""


def extra_memory(fit, **choice):
    tracemalloc.start()
    fit.waic(**choice)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def read_once(path):
    with netCDF4.Dataset(path) as file:
        y = file["log_likelihood"]["y"]
        y.set_auto_mask(False)
        chains, draws, _ = (1, 100, N) if y.chunking() == "contiguous" else y.chunking()
        for chain in range(0, 4, chains):
            for draw in range(0, 1000, draws):
                y[chain : chain + chains, draw : draw + draws]
        return y.chunking()


if __name__ == "__main__":
    quiet()
    for n in (N // 100, N // 10, N):
        fit = fit_of(normal(1000, n))
        groups = fit["log_likelihood"]["obs"].values // 3
        print(
            f"n = {n}: {seconds(fit.waic, 12):.2f} s, waic {float(fit.waic().waic):.6f}; "
            f"extra memory {extra_memory(fit):.0f} MB, "
            f"grouped {extra_memory(fit, group_by=groups):.0f} MB, "
            f"allowed {64 + 0.1 * n * 0.032:.0f} MB",
            flush=True,
        )
    group = fit["log_likelihood"]["y"].to_dataset().transpose(*S, ...)
    writers = {
        "uncompressed": lambda path: group.to_netcdf(
            path, group="log_likelihood", engine="netcdf4"
        ),
        "compressed, as ArviZ 0.x saves": lambda path: group.to_netcdf(
            path, group="log_likelihood", engine="h5netcdf", encoding={"y": {"zlib": True}}
        ),
        "chunked by draw": lambda path: group.to_netcdf(
            path,
            group="log_likelihood",
            engine="netcdf4",
            encoding={"y": {"chunksizes": (1, 4, N)}},
        ),
    }
    for label, write in writers.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "fit.nc")
            write(path)
            reading = seconds(lambda path=path: read_once(path), 0)
            scoring = subprocess.check_output(
                [sys.executable, "-c", SCORE, path], text=True
            ).strip()
            print(f"{label}: reading once {reading:.1f} s; scoring {scoring}", flush=True)
