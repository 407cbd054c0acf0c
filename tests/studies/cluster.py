"""A two-worker LocalCluster with less memory than the array, losing a worker on the way."""

import os
import signal
import threading
import time

import dask.array
import numpy as np
from distributed import Client, LocalCluster

import arviz_ic as azic
from tests.studies import quiet


def run(n, memory_limit, kill, chunks=(4, 1000, 500)):
    noise = dask.array.random.default_rng(0).standard_normal((4, 1000, n), chunks=chunks)
    ll = -0.5 * (1 + 0.1 * noise) ** 2
    expected = azic.waic(ll.compute())
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        LocalCluster(n_workers=2, memory_limit=memory_limit, **options) as cluster,
        Client(cluster) as client,
    ):
        victim, killed = next(iter(client.run(os.getpid).values())), []

        def kill_when_under_way():
            for _ in range(30_000):
                states = [task.state for task in list(cluster.scheduler.tasks.values())]
                if "memory" in states and "processing" in states:
                    killed.append(os.kill(victim, signal.SIGKILL))
                    return
                time.sleep(0.002)

        if kill:
            threading.Thread(target=kill_when_under_way, daemon=True).start()
        start = time.perf_counter()
        result = azic.waic(ll)
        seconds = time.perf_counter() - start
        if kill and not killed:
            raise RuntimeError("The run ended before a worker could be killed.")
    gaps = [
        np.abs(result[name] - expected[name]).max()
        for name in ("waic", "elpd_i", "pareto_k", "by_chain")
    ]
    return {"GB": ll.nbytes / 1e9, "seconds": round(seconds, 1), "difference": float(max(gaps))}


if __name__ == "__main__":
    quiet()
    for layout, chunks in {"by observation": (4, 1000, 500), "by draw": (1, 20, 75_000)}.items():
        for kill in (False, True):
            print(f"2 x 1 GB, chunked {layout}, kill={kill}:", run(75_000, "1GB", kill, chunks))
