"""What repairs and K-fold cost once compiled, beside a fit and ArviZ 1.x."""

import arviz as az
import numpy as np
import pymc as pm
from arviz_stats.loo import SamplingWrapper

import arviz_ic as azic
from benchmarks.shapes import seconds
from tests.known import Gaussian
from tests.studies import quiet

N, D = 100, 5


def regression(X, y):
    with pm.Model() as model:
        b, sigma = pm.Normal("b", 0, 10, shape=D), pm.HalfNormal("sigma", 5)
        pm.Normal("y", pm.Data("X", X) @ b, sigma, observed=pm.Data("outcome", y))
    return model


def sample(model):
    return pm.sample(model=model, chains=4, random_seed=0, progressbar=False, quiet=True)


def with_outliers(*sizes):
    case = Gaussian.regression(N, D)
    case.y[: len(sizes)] += sizes
    case.X[: len(sizes), 1:] += 4 * np.eye(D - 1)[: len(sizes)] * (len(sizes) > 1)
    model = regression(case.X, case.y)
    return case, model, pm.compute_log_likelihood(sample(model), model=model, progressbar=False)


class Wrapper(SamplingWrapper):
    def __init__(self, case):
        super().__init__(regression(case.X, case.y))
        self.case = case

    def hold(self, rows):
        pm.set_data({"X": self.case.X[rows], "outcome": self.case.y[rows]}, model=self.model)

    def sel_observations(self, idx):
        return np.delete(np.arange(N), idx), idx

    def sample(self, rows):
        self.hold(rows)
        return sample(self.model)

    def get_inference_data(self, fitted_model):
        return fitted_model

    def log_likelihood__i(self, rows, fit):
        self.hold(rows)
        options = {"extend_inferencedata": False, "progressbar": False}
        return pm.compute_log_likelihood(fit, model=self.model, **options)["y"]


def report(label, ours, peer_name, peer):
    methods = ours().estimated_by.to_series().value_counts().to_dict()
    ours, peer = seconds(ours, 3), seconds(peer, 3)
    print(f"{label}: {ours:.2f} s; {peer_name} {peer:.2f} s; ratio {ours / peer:.2f}; {methods}")


if __name__ == "__main__":
    quiet()
    case, model, fit = with_outliers(30)
    report("An outlier of 30 sd", lambda: azic.loo(fit, model), "one fit", lambda: sample(model))
    case, model, fit = with_outliers(14, 14, 14)
    report(
        "Three mild ones",
        lambda: azic.loo(fit, model),
        "ArviZ's moment matching",
        lambda: az.loo(fit, pointwise=True, moment_match=True, model=model),
    )
    case, model, fit = with_outliers()
    report(
        "10 folds",
        lambda: azic.kfold(fit, model),
        "ArviZ's loo_kfold",
        lambda: az.loo_kfold(fit, Wrapper(case), k=10),
    )
