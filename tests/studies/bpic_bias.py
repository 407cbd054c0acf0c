"""Is BPIC's b the true optimism of the mean log-likelihood, also when the model is wrong?"""

import numpy as np

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian
from tests.studies import quiet

N, D = 200, 3


def true_bias(true_noise, replications):
    """The mean log-likelihood of the data, less its expectation for new data from the truth."""
    gaps = []
    for seed in range(replications):
        case = Gaussian.regression(N, D, seed=seed, true_noise=true_noise)
        mean, cov = case.posterior()
        # New predictors are standard normal. The truth's own gap has mean 0; taking it off
        # removes most of the noise.
        inside = case.moments()[0] - case.pointwise(np.ones(D)).sum()
        gaps.append(inside + N * (np.sum((mean - 1) ** 2) + np.trace(cov)) / 2)
    return np.mean(gaps)


def estimates(backend, true_noise, data_sets):
    """The mean of b and of p_D."""
    rows = []
    for seed in range(data_sets):
        case = Gaussian.regression(N, D, seed=seed, true_noise=true_noise)
        fit = case.fit(seed, draws=500)
        b = azic.bpic(fit, zoo.linear(backend, case), loo=False).p
        rows.append((b, fit.dic(case.function, loo=False).p))
    return np.mean(rows, axis=0)


if __name__ == "__main__":
    quiet()
    for noise in (1, 2):
        truth = true_bias(noise, 20_000)
        b, p_d = estimates("numpyro", noise, 60)
        print(f"true noise {noise}: bias {truth:.2f}, b {b:.2f}, p_D {p_d:.2f}")
