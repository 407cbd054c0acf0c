"""Bridges two weightings of the data that are far apart, by way of weightings in between."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.methods.bridge import bridge
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.short_runs import Contribution, ShortRun, short_run
from arviz_ic.models.capabilities import Run

SMALLEST_OVERLAP = 0.1  # of neighbours; with less, a bridge's error is itself unsure
MOST_RUNGS = 30  # for one observation: enough for an outlier of 100 standard deviations
STRIDE = 2.5  # standard deviations between neighbours, at which they overlap by about 0.3

Rungs = dict[float, ShortRun]  # by position on the path


@dataclass(frozen=True)
class Path:
    """The weights start + position x step, for positions from 0 to 1."""

    refits: Refits
    start: float | Array
    step: float | Array

    def run(self, position: float, near: Run | None) -> ShortRun:
        return short_run(self.refits, self.start + position * self.step, self.step, near)


@dataclass(frozen=True, kw_only=True)
class Ladder:
    log_ratio: float  # log (the top's normalising constant / the bottom's)
    parts: list[Contribution]  # one for each rung, from the bottom
    joined: bool  # whether all neighbours overlap

    @property
    def sound(self) -> bool:
        return self.joined and all(part.settled for part in self.parts)


def fill(path: Path, rungs: Rungs, most: int = MOST_RUNGS) -> Rungs:
    """Add rungs from the top down until all neighbours overlap, or there are `most`."""
    rungs, gaps = dict(rungs), list(pairwise(sorted(rungs)))
    while gaps and len(rungs) < most:
        low, high = gaps.pop()
        lower, upper = rungs[low].log_likelihood, rungs[high].log_likelihood
        if np.isfinite(lower).mean() < SMALLEST_OVERLAP:  # a wall, which no rung can lower
            break
        if bridge((high - low) * lower, (high - low) * upper).overlap < SMALLEST_OVERLAP:
            position = high - (high - low) * _share((high - low) * lower, (high - low) * upper)
            rungs[position] = path.run(position, rungs[high].run)
            gaps += [(low, position), (position, high)]
    return dict(sorted(rungs.items()))


def climb(rungs: Rungs) -> Ladder:
    """Sum the bridges between neighbours. A rung's draws serve the bridges on both its sides."""
    positions = sorted(rungs)
    influence = {x: np.zeros(rungs[x].log_likelihood.shape) for x in positions}
    log_ratio, joined = 0.0, True
    for low, high in pairwise(positions):
        stone = bridge(*((high - low) * rungs[x].log_likelihood for x in (low, high)))
        log_ratio += stone.log_ratio
        joined &= stone.overlap >= SMALLEST_OVERLAP
        influence[low] += stone.lower_influence
        influence[high] += stone.upper_influence
    parts = [Contribution.of(rungs[x], influence[x]) for x in positions]
    return Ladder(log_ratio=log_ratio, parts=parts, joined=bool(joined))


def _share(lower: Array, upper: Array) -> float:
    """How far down a gap the next rung goes, to divide it into equal strides.

    For a normal or gamma posterior, 1 / sd of the log-likelihood is linear in its weight. The
    distance between two weights is the integral of that sd.
    """
    top = _spread(upper)
    growth = math.log(_spread(lower) / top)
    if abs(growth) < 1e-3:
        return 1 / max(math.ceil(top / STRIDE), 2)
    strides = max(math.ceil(top * growth / -math.expm1(-growth) / STRIDE), 2)
    return math.expm1(-growth / strides) / math.expm1(-growth)


def _spread(values: Array) -> float:
    """A standard deviation that withstands the heavy tail of a likelihood with little weight."""
    low, high = np.quantile(values[np.isfinite(values)], [0.16, 0.84])
    return float(np.clip((high - low) / 2, 1e-12, 1e200))
