"""Checks that a joint density is exactly normal or Student-t, and finds how sparse it is."""

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.joint import Joint
from arviz_ic.models.points import batches

PERIODS = (8, 64)  # an autoregression links no two cells that are further apart than its order
DISTANCES = (1.0, -30.0, 1000.0)  # in conditional sds, at which the density must keep its form
SLACK = {4: 2e-3, 8: 1e-7}  # relative, by the bytes in a float: ill-conditioning costs digits
MOST_WORK = 3e13  # draws x cells^3, for a dense precision: about an hour


def checked_directions(joint: Joint, term: str, points: Points, y: Array, draws: int) -> Array:
    """The directions for `conditionals`, once the density is known to be of their form."""
    try:
        directions = _sparse_directions(joint, points, y)
        too_large = directions is None and draws * y.size**3 > MOST_WORK
        if not too_large:
            directions = np.eye(y.size) if directions is None else directions
            if _has_form(joint, points, y, directions):
                return directions
    except ValueError as error:  # there is no derivative in y, as for counts
        raise other_form(term) from error
    if not too_large:
        raise other_form(term)
    raise ValueError(
        f"Scoring the {y.size} points of {term!r} inverts a matrix of that size at each of {draws} "
        f"draws; the limit is {MOST_WORK:.0g} for draws x points^3. Thin the draws."
    )


def other_form(term: str) -> ValueError:
    return ValueError(
        f"{term!r} is one joint observation whose density is not exactly normal or Student-t, so "
        "it cannot be scored point by point. If its values are independent, or each depends only "
        "on earlier ones, write it with a term for each. As it is, dic(), wbic(n_obs=...) and "
        "free_energy() work."
    )


def _sparse_directions(joint: Joint, points: Points, y: Array) -> Array | None:
    """A few directions, each marking cells that the precision does not link, if there are such."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], y.size)
    for period in (period for period in PERIODS if 2 * period <= y.size):
        marks = 1.0 * (np.arange(y.size) % period == np.arange(period)[:, None])
        plain, signed = (_diagonal(joint, points, y, x) for x in (marks, marks * signs))
        if np.allclose(plain, signed, rtol=1e-11, atol=0):
            return marks
    return None


def _has_form(joint: Joint, points: Points, y: Array, directions: Array) -> bool:
    """Whether the derivatives at `y` foretell the density and its gradient far from there."""
    rng = np.random.default_rng(0)
    for point in batches(points, 1):
        if not ((diagonal := _diagonal(joint, point, y, directions)[0]) > 0).all():
            return False
        sd = diagonal**-0.5
        ways = (distance * sd * rng.normal(size=y.size) for distance in DISTANCES)
        if not all(_foretold(joint, point, y, sign * v, sd) for v in ways for sign in (1, -1)):
            return False
    return True


def _diagonal(joint: Joint, points: Points, y: Array, directions: Array) -> Array:
    return (joint.slopes(points, y, directions).precision(directions) * directions).sum(axis=-2)


def _foretold(joint: Joint, point: Points, y: Array, step: Array, sd: Array) -> bool:
    here, there = (joint.slopes(point, value, step[None]) for value in (y, y + step))
    fall, slack = here.precision(step[None])[0, 0], SLACK[here.gradient.dtype.itemsize]
    change, gradient = (here.gradient[0] - fall / 2) @ step, here.gradient[0] - fall
    size = np.max(np.abs(here.gradient * sd) + np.abs(fall * sd))
    with np.errstate(all="ignore"):
        if here.nu is not None:  # the density is a power of a quadratic
            power = (here.nu[0] + y.size) / 2
            ratio = 1 - change / power
            change, gradient, size = -power * np.log(ratio), gradient / ratio, size / ratio
        miss = np.abs(there.log_density - here.log_density - change)[0]
        return bool(
            miss <= slack * (1 + abs(change) + abs(here.log_density[0]))
            and np.abs((there.gradient - gradient) * sd).max() <= slack * size
        )
