"""Puts a result for a transformed outcome on the scale of the original one.

The log Jacobian is the same at every draw, so it moves totals and changes no diagnostic.
"""

from typing import Any, NoReturn

import numpy as np

from arviz_ic.data.units import labels_of
from arviz_ic.kernels import Array
from arviz_ic.likelihood.scan import Scan
from arviz_ic.results.criterion import CRITERIA, DEVIANCE, Criterion
from arviz_ic.results.estimate import standard_error

# How many times each variable holds the log-likelihood
MULTIPLES = {"elpd": 1, "elpd_loo": 1, "deviance_mean": -2, "deviance_plugin": -2, "rung_mean": -1}


def log_jacobian(scan: Scan) -> Array | None:
    """One value for each present observation, if the user gave them for these or their cells."""
    observations, units = scan.observations, scan.units
    if (given := observations.choice.get("log_jacobian")) is None:
        return None
    (variable, *others), fit = observations.likelihood.variables, observations.fit
    cells = variable.cells.shape
    if not others and np.ndim(given) > len(cells) and np.shape(given)[: len(cells)] == cells:
        # A multivariate outcome has one term for each of its parts.
        given = np.asarray(given, float).reshape((*cells, -1)).sum(axis=-1)
    if not cells and not others and not np.ndim(given):
        return np.array([given], float) if np.isfinite(given) else _refuse_infinite("the total")
    by_cell = not others and np.size(given) == variable.cells.size
    try:
        values = labels_of(given, variable.cells if by_cell else units.layout, fit).astype(float)
    except ValueError:
        raise ValueError(
            f"log_jacobian has shape {np.shape(given)}, or labels, that do not fit the "
            f"observations, {units.layout.sizes}. Pass one number for each, such as -np.log(y)."
        ) from None
    if by_cell:
        (index,) = units.indexes
        values = np.bincount(index[index >= 0], values[index >= 0], units.layout.size)
    if not np.isfinite(values := values[units.present]).all():
        bad = ~np.isfinite(values)
        _refuse_infinite(units.worst(bad, bad))
    return values


def _refuse_infinite(where: str) -> NoReturn:
    raise ValueError(f"log_jacobian is not finite for {where}. Check y there.")


def shifted(
    criterion: Criterion, values: dict[str, Any], pointwise: dict[str, Array], jacobian: Array
) -> tuple[dict[str, Any], dict[str, Array]]:
    """A result's variables and pointwise values, with the log Jacobian added."""
    scales = {each.variable: -2 if each.scale == DEVIANCE else -1 for each in CRITERIA.values()}
    multiples = MULTIPLES | scales | {"by_chain": scales[criterion.variable]}
    values, pointwise = dict(values), dict(pointwise)
    for name in multiples.keys() & values.keys():
        x, change = values[name], multiples[name] * jacobian.sum()
        values[name] = (x[0], x[1] + change) if isinstance(x, tuple) else x + change
    for name in pointwise.keys() & {"elpd_i", "elpd_loo_i"}:
        pointwise[name] = pointwise[name] + jacobian
    if "se" in values:
        values["se"] = standard_error(pointwise["elpd_i"])
        values[f"{criterion.variable}_se"] = 2 * values["se"]
    return values, pointwise
