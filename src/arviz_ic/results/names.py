"""What each variable of a result means, and names that netCDF accepts."""

import re
import unicodedata
from collections.abc import Collection

from arviz_ic.results.criterion import CRITERIA, Criterion

# Of the variables that several criteria share
MEANINGS = {
    "elpd": "expected log pointwise predictive density; higher is better",
    "se": "standard error of elpd over observations",
    "p": "effective number of parameters",
    "elpd_i": "elpd of each observation; higher is better",
    "p_i": "each observation's part of p",
    "by_chain": "the criterion from each chain alone; lower is better",
    "draw_influence": "each draw's centred first-order effect on the criterion",
    "r_hat": "the larger R-hat of the influence and total log-likelihood traces",
    "ess": "the smaller effective sample size of those traces",
    "elpd_loo": "elpd by PSIS-LOO; higher is better",
    "elpd_loo_i": "elpd of each observation by PSIS-LOO; higher is better",
    "p_loo": "effective number of parameters by PSIS-LOO",
    "pareto_k": "Pareto k of each observation's importance ratios; lower is safer",
    "n_high_k": "number of observations for which PSIS-LOO fails",
    "loo_gap": "the criterion minus looic",
    "loo_tolerance": "the largest loo_gap that counts as agreement",
    "n_samples": "number of draws",
    "n_data_points": "number of observations",
    "n_absent": "number of cells left out as padding, masked or missing",
    "warning": "whether the estimate is doubtful; the attribute 'reasons' says why",
    "estimated_by": "how each observation's cross-validated elpd was estimated",
    "n_refits": "number of runs of the sampler",
    "n_parameters": "number of parameters",
}


def meanings(criterion: Criterion) -> dict[str, str]:
    """The `long_name` of each variable that a result of this criterion may have."""
    found: dict[str, str] = {}
    for each in (*CRITERIA.values(), criterion):  # a result may carry another criterion
        name, scale = each.variable, each.scale
        found |= {
            name: f"{each.title}, {scale}; lower is better",
            f"{name}_se": f"standard error of {name} over observations, {scale}",
            f"{name}_mcse": f"Monte Carlo error of {name}, {scale}",
            **each.meanings,
        }
    return found | MEANINGS | dict(criterion.meanings)  # only its own may reword a shared one


def safe_names(names: Collection[str], reserved: Collection[str]) -> dict[str, str]:
    """The user's dims and coordinates, renamed only where netCDF or the result requires it."""
    safe: dict[str, str] = {}
    for name in names:
        new = unicodedata.normalize("NFC", re.sub(r"[/\x00-\x1f\x7f]|^\W|\s$|^$", "_", name))
        while new in (*reserved, "chain", "draw", "rung", *safe.values()) or (
            new != name and new in names
        ):
            new += "_"
        safe[name] = new
    return safe
