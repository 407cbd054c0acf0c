"""Is the reported Monte Carlo error the real spread over repeated runs? Expect 0.8 to 1.25."""

import numpy as np
import pandas as pd

import arviz_ic as azic
from tests.known import Gaussian
from tests.studies import quiet

CASES = {
    "regression": Gaussian.regression(n=100, d=3),
    "20 intercepts": Gaussian.intercepts(each=5),
    "tight prior": Gaussian.regression(n=100, d=3, prior_sd=0.15),
}


def ratios(case, rho, repeats, draws=1000):
    runs = {}
    for seed in range(repeats):
        fit, tempered, nearby = (
            case.fit(seed, beta, draws=draws, rho=rho) for beta in (1, case.beta, 0.9 * case.beta)
        )
        results = {
            "waic": fit.waic(loo=False),
            "looic": azic.loo(fit),
            "dic plugin": fit.dic(case.function, loo=False),
            "dic median": fit.dic(case.function, point="median", loo=False),
            "dic variance": fit.dic(loo=False),
            "dic predictive": fit.dic(penalty="predictive", loo=False),
            "wbic": tempered.wbic(sampled_beta=case.beta),
            "wbic reweighted": nearby.wbic(sampled_beta=0.9 * case.beta) if rho < 0.6 else None,
        }
        for label, result in results.items():
            if result is not None:
                name = label.split()[0]
                runs.setdefault(label, []).append((result[name], result[f"{name}_mcse"]))
    return {
        k: np.mean(np.array(v)[:, 1]) / np.std(np.array(v)[:, 0], ddof=1) for k, v in runs.items()
    }


if __name__ == "__main__":
    quiet()
    rows = {(name, rho): ratios(c, rho, 250) for name, c in CASES.items() for rho in (0, 0.5, 0.8)}
    print(pd.DataFrame(rows).T.round(2).to_string())
