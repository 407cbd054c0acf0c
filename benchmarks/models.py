"""What the calls that use a model cost, beside an ordinary fit of it."""

import time

import numpy as np

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian
from tests.studies import quiet

CASE = Gaussian.regression(n=200, d=10, prior_sd=10.0)


def costs(backend, seed):
    """Seconds. The model is built anew, so each call compiles as it would for a user."""
    model, marks = zoo.linear(backend, CASE), [time.perf_counter()]
    fit = zoo.sample(model, seed=seed, cores=2)
    for call in (
        lambda: None,
        fit.dic,
        lambda: fit.dic(model),
        lambda: fit.wbic(model, random_seed=seed),
        lambda: azic.free_energy(fit, model, random_seed=seed),
    ):
        call()
        marks.append(time.perf_counter())
    return np.diff(marks)


if __name__ == "__main__":
    quiet()
    print("| | fit | dic() | dic(model) | wbic(model) | free_energy |\n" + "| --- " * 6 + "|")
    for backend in zoo.BACKENDS:
        fit, dic, plugin, wbic, free = np.median([costs(backend, s) for s in range(6)][1:], axis=0)
        ratios = " | ".join(f"{t:.2f} s ({t / fit:.1f}x)" for t in (wbic, free))
        print(f"| {backend} | {fit:.2f} s | {dic:.2f} s | {plugin:.2f} s | {ratios} |", flush=True)
