"""Keeps averages of a parameter's values within its constraint."""

from collections.abc import Callable, Mapping

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Constraint, Density, Model, Points

TOLERANCE = 2e-5  # float32, or Stan's six digits
NEAR_EDGE = 1e-3  # closer to a bound than this, rounding leaves too few digits of the distance
Average = Callable[..., Array]
Constraints = Mapping[str, Constraint]


def constraints_of(model: Model, draws: Points) -> Constraints:
    """As the library declares them. A plain function has no library, so its draws must tell."""
    if isinstance(model, Density):
        return model.constraints
    return {name: _inferred(values) for name, values in draws.items()}


def discrete(constraints: Constraints) -> list[str]:
    return [name for name, constraint in constraints.items() if constraint.discrete]


def restore(constraint: Constraint, x: Array) -> Array:
    """Move values that are nearly in the support onto it."""
    for axis in constraint.simplex:
        x = x / x.sum(axis, keepdims=True)
    for axis in constraint.zero_sum:
        x = x - x.mean(axis, keepdims=True)
    return x / np.linalg.norm(x, axis=-1, keepdims=True) if constraint.unit_rows else x


def holds(constraint: Constraint, x: Array) -> bool:
    with np.errstate(all="ignore"):
        return _near(restore(constraint, x), x, np.abs(x).max(initial=0))


def average(constraint: Constraint, draws: Array, how: Average) -> Array:
    """The mean or median over the first axis, within the support."""
    x = draws.astype(float)
    if constraint.correlation_factor:
        return np.linalg.cholesky(how(x @ x.swapaxes(-1, -2), axis=0))
    return restore(constraint, how(x, axis=0))


def remark(constraint: Constraint, name: str, how: str) -> str | None:
    """What was done to keep the average in the support."""
    if constraint.correlation_factor:
        return f"For {name!r}, the {how} of the correlation matrices was factored again."
    if constraint.unit_rows or (how == "median" and (constraint.simplex or constraint.zero_sum)):
        return f"The {how} of {name!r} was normalised to meet its constraint."
    return None


def recoverable(constraints: Constraints, draws: Points, rows: Array) -> Array:
    """For some draws, whether the stored values tell where the sampler stood.

    They do not at the very edge of a simplex or an interval, or for a unit vector.
    """
    usable = np.ones(len(rows), bool)
    for name, x in draws.items():
        constraint, values = constraints[name], x[rows].reshape(len(rows), -1)
        if constraint.correlation_factor:
            continue
        if constraint.unit_rows:
            return np.zeros(len(rows), bool)
        if constraint.simplex:
            usable &= (values > NEAR_EDGE).all(axis=1)
        elif ((x >= 0) & (x <= 1)).all():
            usable &= (values < 1 - NEAR_EDGE).all(axis=1)
    return usable


def _inferred(draws: Array) -> Constraint:
    # Large float32 values are whole by rounding alone.
    if draws.size and (
        draws.dtype.kind in "biu"
        or ((draws[0] % 1 == 0).all() and (draws % 1 == 0).all() and np.abs(draws).max() < 1e6)
    ):
        return Constraint(discrete=True)
    x = draws[:: max(len(draws) // 50, 1)].astype(float)
    axes = [axis for axis in range(1 - x.ndim, 0) if x.shape[axis] > 1]
    if not axes:
        return Constraint()
    unit_rows = _near((x**2).sum(axis=-1), 1)
    square = x.ndim > 2 and x.shape[-1] == x.shape[-2]
    return Constraint(
        simplex=tuple(axis for axis in axes if (x >= 0).all() and _near(x.sum(axis), 1)),
        zero_sum=tuple(axis for axis in axes if _near(x.sum(axis), 0, np.abs(x).sum(axis))),
        unit_rows=unit_rows,
        correlation_factor=unit_rows and square and not np.triu(x, 1).any(),
    )


def _near(x: Array, target: Array | float, scale: Array | float = 1.0) -> bool:
    return bool((np.abs(x - target) <= TOLERANCE * scale).all())
