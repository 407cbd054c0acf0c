"""WBIC's formula, given the total log-likelihood L at tempered draws."""

from numbers import Integral

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.likelihood.scan import Scan
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Estimate, Findings, MonteCarlo


def observation_count(scan: Scan, n_obs: int | None) -> int:
    if n_obs is None and not scan.observations.is_pointwise:
        raise ValueError(
            "With one total per draw, the number of observations is unknown, and WBIC's "
            "temperature is 1 / log n. Pass n_obs=."
        )
    n = scan.n if n_obs is None else n_obs
    if not isinstance(n, Integral) or n < 3:
        raise ValueError(
            f"WBIC needs a whole number of observations, at least 3 so that 1 / log n is below 1; "
            f"got {n!r}. Use azic.free_energy(fit, model), which is exact for any n."
        )
    return int(n)


def tempered_mean(estimator: str, L: Array, beta: float, weights: Array | None = None) -> Estimate:
    """WBIC = E[-L] and the learning coefficient beta^2 var L. Any weights average 1."""
    weights = np.ones_like(L) if weights is None else weights
    mean = np.mean(weights * L)
    squares = (L - mean) ** 2
    variance = np.sum(weights * squares) / (L.size - 1)
    by_chain = -np.average(L, axis=1, weights=np.maximum(weights, 1e-300))
    return Estimate(
        estimator=estimator,
        value=-mean,
        monte_carlo=MonteCarlo(influence=-weights * (L - mean), by_chain=by_chain, watched=L),
        findings=learning(beta, beta**2 * variance, beta**2 * weights * (squares - variance)),
    )


def learning(beta: float, coefficient: float, influence: Array) -> Findings:
    variables = {
        "beta": beta,
        "learning_coefficient": coefficient,
        "learning_coefficient_mcse": mcse(influence),
    }
    return Findings(variables=variables)
