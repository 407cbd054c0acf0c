"""Observations that are impossible just beyond the draws, and so alone hold the posterior there.

Without such an observation the posterior would spread to where no draw has been. No reweighting
of the draws can show that, and Pareto k stays low. One is the maximum under Uniform(0, theta).
"""

from collections.abc import Callable, Iterator

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.models.capabilities import Constraint, Density, Points
from arviz_ic.models.constraints import discrete, restore
from arviz_ic.models.points import count, evenly, join, take

# How many draws are moved, and by what share of their distance from the mean. Of draws that are
# piled at an edge, 28% cross it at a glance, and 18% in the search that follows if any did.
GLANCE, SEARCH = (20, 0.5), (200, 0.25)
MOST_DISCRETE = 64  # values that are lowered
SMALLEST_SHARE = 0.03  # of the posterior next to an edge; one that is further out is harmless


def at_an_edge(bound: BoundModel, select: Callable[[Points], Array], n: int) -> Array:
    """A mask over the n observations that `select` makes of the model's terms."""
    probes, shares = _lowered(bound)
    try:
        if any(-np.inf in row for _, row in _values(bound, select, _stretched(bound, *GLANCE))):
            stretched = _stretched(bound, *SEARCH)
            probes = join([probes, stretched])
            shares = np.append(shares, np.full(count(stretched), 1 / count(stretched)))
        held = np.zeros(n + 1)
        for probe, row in _values(bound, select, probes):
            held[_only_impossible(row)] += shares[probe]
    except Exception:  # a model need not be defined beyond its draws
        return np.zeros(n, bool)
    return held[:n] >= SMALLEST_SHARE


def _values(
    bound: BoundModel, select: Callable[[Points], Array], probes: Points
) -> Iterator[tuple[int, Array]]:
    """The number of each probe that the prior allows, and the log-likelihoods there."""
    numbers = np.arange(count(probes))
    if numbers.size and isinstance(bound.model, Density):
        numbers = numbers[bound.model.allows(probes)]
    rows = (row for terms in bound.pointwise(take(probes, numbers)) for row in select(terms))
    return zip(numbers.tolist(), rows, strict=True)


def _only_impossible(values: Array) -> int:
    """The one impossible observation, or else n. With two, each holds the edge for the other."""
    (faulty,) = np.nonzero(~np.isfinite(values))
    return int(faulty[0]) if faulty.size == 1 and values[faulty[0]] == -np.inf else values.size


def _stretched(bound: BoundModel, draws: int, stretch: float) -> Points:
    """Some draws, with their continuous parameters moved away from the mean."""
    chosen = evenly(bound.draws, draws)
    return {name: _away(x, stretch, bound.constraints[name]) for name, x in chosen.items()}


def _away(x: Array, stretch: float, constraint: Constraint) -> Array:
    if constraint.discrete:
        return x
    moved = x + stretch * (x - x.mean(axis=0, dtype=float))
    if x[0].size > 1:  # of many scales or shares, some would leave their support at every probe
        for limit in (-1, 0, 1):
            one_sided = (x >= limit).all(axis=0) | (x <= limit).all(axis=0)
            moved = np.where(one_sided & (np.sign(moved - limit) != np.sign(x - limit)), x, moved)
    return restore(constraint, moved).astype(x.dtype)


def _lowered(bound: BoundModel) -> tuple[Points, Array]:
    """Draws with one discrete value put 1 below its lowest, and the share at that lowest value.

    A value is never raised, or lowered from 0, as it may be an index.
    """
    found = []
    for name in discrete(bound.constraints):
        x = bound.draws[name].reshape(bound.samples.size, -1)
        shares, rows = np.mean(x == x.min(axis=0), axis=0), x.argmin(axis=0)
        for cell in np.flatnonzero((x.min(axis=0) > 0) & (shares >= SMALLEST_SHARE)):
            found.append((shares[cell], rows[cell], name, cell))
    found = sorted(found, reverse=True)[:MOST_DISCRETE]
    probes = take(bound.draws, np.array([row for _, row, _, _ in found], int))
    for number, (_, _, name, cell) in enumerate(found):
        values = probes[name][number : number + 1].flat
        values[cell] = int(values[cell]) - 1
    return probes, np.array([share for share, *_ in found])
