"""How far the rounding of draws that were stored as text can move what is computed from them."""

from collections.abc import Callable

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points

DIGITS = range(6, 10)  # Stan writes 8, and wrote 6 until 2025
TRIALS = 4
COARSE = 0.2  # nats; draws are then rounded by about half their sd, which inflates a penalty


def rounding_error(points: Points, evaluate: Callable[[Points], Array]) -> Array | float:
    """A bound on the change in each value; 0 if the draws have all their digits."""
    values = np.concatenate([x.ravel() for x in points.values()]).astype(float)
    digits = next((d for d in DIGITS if all(float(f"{x:.{d}g}") == x for x in values)), None)
    if digits is None or any(x.dtype.kind != "f" for x in points.values()):
        return 0.0
    rng, exact = np.random.default_rng(0), evaluate(points)

    def nudged(x: Array) -> Array:
        with np.errstate(divide="ignore"):
            half_unit = 5 * 10 ** (np.floor(np.log10(np.abs(x))) - digits)
        return np.asarray(x + half_unit * rng.choice([-1, 1], x.shape))

    trials = [evaluate({name: nudged(x) for name, x in points.items()}) for _ in range(TRIALS)]
    with np.errstate(invalid="ignore"):
        changes = np.nan_to_num(np.array(trials) - exact, nan=0, posinf=0, neginf=0)
    if np.abs(changes.reshape(TRIALS, len(exact), -1).sum(axis=2)).mean() > COARSE:
        raise ValueError(
            f"The draws were stored with {digits} digits, which is too few to recompute the "
            "model from them. Sample again with sig_figs=12, or centre the data."
        )
    return np.asarray(np.abs(changes).max(axis=0) * 2)
