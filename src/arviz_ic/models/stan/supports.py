"""Stan's constrained types: what each promises, and how Stan transforms it."""

import math
import re
from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Constraint
from arviz_ic.models.constraints import TOLERANCE, restore
from arviz_ic.models.stan.syntax import Variable

INSIDE = 1e-9  # relative; less than the rounding of Stan's default output
TINY = 1e-300  # stands for a value that underflowed to 0


@dataclass(frozen=True)
class Structure:
    """In the formulas, {0} and {1} are an element's sizes."""

    transform: str  # Stan has the functions <transform>_jacobian and <transform>_unconstrain
    free: tuple[str, ...]  # the sizes of an unconstrained element
    arguments: str = ""  # that the Jacobian function takes besides
    bounded: bool = True  # whether a flat prior on it is proper
    constraint: Constraint = Constraint()  # noqa: RUF009


BELOW_DIAGONAL = "choose({0}, 2)"
STRUCTURES = {
    "simplex": Structure("simplex", ("{0} - 1",), constraint=Constraint(simplex=(-1,))),
    "unit_vector": Structure("unit_vector", ("{0}",), constraint=Constraint(unit_rows=True)),
    "ordered": Structure("ordered", ("{0}",), bounded=False),
    "positive_ordered": Structure("positive_ordered", ("{0}",), bounded=False),
    "sum_to_zero_vector": Structure(
        "sum_to_zero", ("{0} - 1",), bounded=False, constraint=Constraint(zero_sum=(-1,))
    ),
    "sum_to_zero_matrix": Structure(
        "sum_to_zero", ("{0} - 1", "{1} - 1"), "", False, Constraint(zero_sum=(-2, -1))
    ),
    "row_stochastic_matrix": Structure(
        "stochastic_row", ("{0}", "{1} - 1"), constraint=Constraint(simplex=(-1,))
    ),
    "column_stochastic_matrix": Structure(
        "stochastic_column", ("{0} - 1", "{1}"), constraint=Constraint(simplex=(-2,))
    ),
    "corr_matrix": Structure("corr_matrix", (BELOW_DIAGONAL,), ", {0}"),
    "cov_matrix": Structure("cov_matrix", (BELOW_DIAGONAL + " + {0}",), ", {0}", bounded=False),
    "cholesky_factor_corr": Structure(
        "cholesky_factor_corr",
        (BELOW_DIAGONAL,),
        ", {0}",
        constraint=Constraint(unit_rows=True, correlation_factor=True),
    ),
    "cholesky_factor_cov": Structure(
        "cholesky_factor_cov", ("{0} * {1} - choose({1}, 2)",), ", {0}, {1}", bounded=False
    ),
}


def constraint(variable: Variable) -> Constraint:
    return STRUCTURES[variable.kind].constraint if variable.kind in STRUCTURES else Constraint()


def is_bounded(variable: Variable) -> bool:
    if variable.kind in STRUCTURES:
        return STRUCTURES[variable.kind].bounded
    return {"lower", "upper"} <= variable.limits.keys()


def number(text: str) -> float | None:
    """The value of a literal; None for any other expression."""
    return float(text) if re.fullmatch(r"-?\.?\d[\d.]*([eE][-+]?\d+)?", text) else None


def bounds(variable: Variable) -> tuple[float, float] | None:
    """A parameter's lower and upper bounds, if they are literals and its type adds no other."""
    lower, upper = (
        number(variable.limits[side]) if side in variable.limits else endless
        for side, endless in (("lower", -math.inf), ("upper", math.inf))
    )
    if variable.kind in STRUCTURES or lower is None or upper is None:
        return None
    return lower, upper


def settle(variable: Variable, values: Array) -> Array:
    """Undo the rounding of Stan's output, which is coarser than its own checks on input allow.

    Points that are further outside the support than rounding explains stay as they are.
    """
    x = np.asarray(values, float)
    if not variable.constrained or not x.size:
        return x
    with np.errstate(all="ignore"):
        moved = _into_support(variable, x)
        cells = tuple(range(1, x.ndim))
        near = np.abs(moved - x).max(cells) <= TOLERANCE * np.abs(x).max(cells) + 2 * TINY
    return np.where(near.reshape(-1, *[1] * len(cells)), moved, x)


def _into_support(variable: Variable, x: Array) -> Array:
    kept = constraint(variable)
    lower, upper = (number(variable.limits.get(side, "")) for side in ("lower", "upper"))
    if kept.simplex or variable.kind == "positive_ordered":
        lower = 0.0
    if lower is not None:
        x = np.where(x <= lower, lower + _step(lower), x)
    if upper is not None:
        x = np.where(x >= upper, upper - _step(upper), x)
    if variable.kind.endswith("ordered"):
        x = x.copy()
        for k in range(1, x.shape[-1]):
            before = x[..., k - 1]
            x[..., k] = np.where(x[..., k] <= before, before + _step(before), x[..., k])
    if variable.kind in ("corr_matrix", "cov_matrix"):
        x = (x + x.swapaxes(-1, -2)) / 2
    return restore(kept, x)


def _step(bound: Array | float) -> Array:
    return np.asarray(INSIDE * np.abs(bound) + TINY)
