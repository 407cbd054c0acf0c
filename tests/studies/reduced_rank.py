"""A singular model with known learning coefficients (Aoyagi and Watanabe 2005)."""

import numpy as np
import pandas as pd

import arviz_ic as azic
from tests import zoo
from tests.studies import quiet

THEORY = {1: 2.5, 2: 3.5, 3: 4.0}  # by fitted rank, for 3 inputs, 3 outputs and true rank 1


def score(seed, rank, n=500, draws=1000):
    numpyro = zoo.need("numpyro")
    normal = numpyro.distributions.Normal
    rng = np.random.default_rng(seed)
    u, v = (x / np.linalg.norm(x) for x in rng.normal(size=(2, 3)))
    x = rng.normal(size=(n, 3))
    y = x @ np.outer(u, v) + rng.normal(size=(n, 3))

    def model():
        a = numpyro.sample("a", normal().expand([3, rank]))
        b = numpyro.sample("b", normal().expand([rank, 3]))
        numpyro.sample("y", normal(x @ (a @ b)).to_event(1), obs=y)

    options = {"random_seed": seed, "sample_kwargs": {"draws": draws}}
    return azic.sample_tempered(azic.NumPyroModel(model), 1 / np.log(n), **options).wbic()


if __name__ == "__main__":
    quiet()
    results = {(seed, rank): score(seed, rank) for seed in range(5) for rank in THEORY}
    wbic, learning = (
        pd.Series({key: float(result[name]) for key, result in results.items()}).unstack()
        for name in ("wbic", "learning_coefficient")
    )
    print(pd.DataFrame({"theory": THEORY, "mean": learning.mean().round(2)}))
    print("ranks picked:", wbic.idxmin(axis=1).tolist())
