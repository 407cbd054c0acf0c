"""Looks for mass that the chains never saw, with a few hundred evaluations of the density.

From its peak, a single mode falls away in every direction. So a line on which the density falls
and rises again points to another one. No search can prove that there is none.
"""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np
from scipy import integrate

from arviz_ic.kernels import Array
from arviz_ic.methods.evidence.integral import LogDensity
from arviz_ic.methods.evidence.mirrors import Labels, candidates
from arviz_ic.models.capabilities import Density, Points
from arviz_ic.models.points import join
from arviz_ic.results.diagnostics import mcse

VALLEY = 1.0  # nats, below the line on both sides
MOST_AXES, MOST_IMAGES = 12, 60  # lines of each kind
MOST_SWAPPED = 6  # cells along an axis, for trying all of their pairs
STEPS = np.geomspace(2, 512, 17)  # in sds along an axis
FINE_STEPS = 500  # along an axis that has shown itself to be rugged
FRACTIONS = np.array([0.25, 0.5, 0.75, 1.0])  # of the way to an image
BESIDE = 0.3  # sds from 0; a spike is what stands out from the density there
MOST_ZEROED, MOST_SPIKES, SPIKE_DRAWS = 200, 10, 20
FURTHEST_SPIKE = 8.0  # sds; from there it would need a density e^32 times the slab's
NEGLIGIBLE = 0.02  # as a share of the mass, and so in nats


def peaks(log_density: LogDensity, model: Density, z: Array, base: Array, depth: float) -> Array:
    """Points beyond a valley and at most `depth` nats below `base`, the highest first."""
    images = model.unconstrain(join(islice(_images(model.constrain(base[None])), MOST_IMAGES)))
    steps = np.zeros((min(MOST_AXES, len(base)), len(base)))
    columns = _telling_columns(model, z)
    steps[np.arange(len(steps)), columns] = z[:, columns].std(axis=0)
    steps = np.vstack([steps, -steps])
    found, heights = _beyond_valleys(
        log_density, base, [(steps, STEPS), (images - base, FRACTIONS)]
    )
    if (rugged := np.flatnonzero(heights[: len(steps)] > -depth)).size:  # its peaks may be narrow
        fine = np.linspace(0, STEPS[-1], FINE_STEPS + 1)[1:]
        found[rugged], heights[rugged] = _beyond_valleys(log_density, base, [(steps[rugged], fine)])
    return found[np.argsort(-heights)[: np.sum(heights > -depth)]]


def elsewhere(z: Array, known: Array) -> bool:
    """Whether one chain's draws lie beyond some known ones, on the line between their means."""
    first, second = np.array_split(z, 2)
    with np.errstate(all="ignore"):
        direction = np.nan_to_num((first.mean(axis=0) - known.mean(axis=0)) / known.var(axis=0))
        return bool(np.quantile(second @ direction, 0.1) > (known @ direction).max())


def missed_spike(log_density: LogDensity, z: Array, base: Array) -> float:
    """The mass of spikes at 0 that the draws, (chain, draw, dimension), do not reflect.

    A sampler steps over a narrow spike. The probability of lying in it, given the other
    coordinates, must average to the share of the draws that do.
    """
    flat = z.reshape(-1, len(base))
    spread, distance = flat.std(axis=0), np.abs(flat.mean(axis=0))
    near = np.flatnonzero(distance < FURTHEST_SPIKE * spread)
    near = near[np.argsort(-distance[near] / spread[near])][:MOST_ZEROED]
    if not near.size:
        return 0.0
    beside = [_along(base[None], j, BESIDE * spread[j] * np.arange(-2, 3)) for j in near]
    values = log_density(np.vstack(beside)).reshape(-1, 5)
    # The height at 0 above the cubic through the four points beside it
    defined = np.isfinite(values).all(axis=1)
    sharp = defined & (np.where(defined[:, None], values, 0) @ [1, -4, 6, -4, 1] / 6 > VALLEY)
    inner, missed = np.geomspace(1e-7, BESIDE, 30), 0.0
    for j in near[sharp][:MOST_SPIKES]:
        outer = np.linspace(flat[:, j].min() - spread[j], flat[:, j].max() + spread[j], 40)
        grid = np.sort([*outer, *(-spread[j] * inner), *(spread[j] * inner)])
        rows = flat[np.linspace(0, len(flat) - 1, SPIKE_DRAWS).astype(int)]
        values = log_density(_along(rows, j, grid)).reshape(len(rows), -1)
        density = np.exp(values - values.max(axis=1, keepdims=True))
        inside = np.abs(grid) <= BESIDE * spread[j]
        due = integrate.trapezoid(density[:, inside], grid[inside])
        due /= integrate.trapezoid(density, grid)
        seen = 1.0 * (np.abs(z[..., j]) <= BESIDE * spread[j])
        noise = np.hypot(due.std() / np.sqrt(len(due)), mcse(seen))
        if (gap := abs(due.mean() - seen.mean())) > max(NEGLIGIBLE, 3 * noise):
            missed += gap
    return missed


def _along(rows: Array, column: int | np.integer, values: Array) -> Array:
    points = np.repeat(rows, len(values), axis=0)
    points[:, column] = np.tile(values, len(rows))
    return points


def _beyond_valleys(
    log_density: LogDensity, base: Array, fans: list[tuple[Array, Array]]
) -> tuple[Array, Array]:
    """For each line of each (directions, steps), its best point past a valley, and its height."""
    lines = [base + np.outer(steps, x) for directions, steps in fans for x in directions]
    at_base, *values = np.split(
        log_density(np.vstack([base, *lines])), np.cumsum([1, *map(len, lines[:-1])])
    )
    found, heights = [], []
    for line, along in zip(lines, values, strict=True):
        along = np.append(0, along - at_base)
        # Where the density is undefined there may be a wall, with nothing to be seen beyond it.
        dips = np.isfinite(along) & (along < np.maximum.accumulate(along) - VALLEY)
        floor = np.minimum.accumulate(np.where(dips, along, np.inf))
        beyond = np.where(along > floor + VALLEY, along, -np.inf)[1:]
        found.append(line[beyond.argmax()])
        heights.append(beyond.max())
    return np.array(found), np.array(heights)


def _telling_columns(model: Density, z: Array) -> Array:
    """The first cell of each variable, and then others. A transform keeps the largest draw so."""
    some = z[:: max(len(z) // 100, 1)]
    rows = [x.reshape(len(x), -1)[:, 0].argmax() for x in model.constrain(some).values() if x.size]
    return np.argsort(~np.isin(some.argmax(axis=0), rows), kind="stable")[:MOST_AXES]


def _images(point: Points) -> Iterator[Points]:
    """Where a model that is only nearly symmetric, or in part, would have another mode."""
    yield {name: -x for name, x in point.items()}
    for first, second in islice(
        (pair for pair in combinations(point, 2) if point[pair[0]].shape == point[pair[1]].shape),
        MOST_IMAGES // 2,
    ):
        yield point | {first: point[second], second: point[first]}
    for name, x in point.items():
        for axis in (axis for axis, size in enumerate(x.shape) if size <= MOST_SWAPPED):
            for i, j in combinations(range(x.shape[axis]), 2):
                order = np.arange(x.shape[axis])
                order[[i, j]] = j, i
                yield point | {name: x.take(order, axis)}
    moves = sorted(candidates(point), key=lambda move: not isinstance(move, Labels))
    yield from (move.generators(point)[0] for move in moves)
