"""Batches of parameter points, and sums over their terms."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points, Weights

BATCH = 500_000  # values computed at once: enough to hide the cost of a call, and near the cache


def take(points: Points, rows: Any) -> Points:
    return {name: values[rows] for name, values in points.items()}


def count(points: Points) -> int:
    return len(next(iter(points.values())))


def each(points: Points) -> Iterator[Points]:
    return (take(points, row) for row in range(count(points)))


def batches(points: Points, size: int) -> Iterator[Points]:
    return (take(points, slice(start, start + size)) for start in range(0, count(points), size))


def batch_size(values_per_point: int) -> int:
    return max(BATCH // max(values_per_point, 1), 1)


def evenly(points: Points, most: int) -> Points:
    """Evenly spaced points, so that every chain is represented."""
    total = count(points)
    return take(points, np.linspace(0, total - 1, min(most, total)).astype(int))


def stack(points: Iterable[Points]) -> Points:
    """A batch from single points."""
    rows = list(points)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def join(parts: Iterable[Points]) -> Points:
    """One batch from several."""
    first, *rest = parts
    if not rest:
        return first
    return {name: np.concatenate([first[name], *(part[name] for part in rest)]) for name in first}


def summed(terms: Points, names: Iterable[str]) -> Array:
    """Each point's total over the named terms."""
    return np.sum([terms[name].reshape(len(terms[name]), -1).sum(axis=1) for name in names], axis=0)


def weighted(terms: Points, weights: Weights) -> Array:
    """Each point's sum of weight x term, in which 0 x inf is 0. Terms not named have weight 1."""
    total = np.zeros(count(terms))
    for name, values in terms.items():
        weight = np.broadcast_to(weights.get(name, 1.0), values.shape[1:]).ravel()
        cells = values.reshape(len(values), -1)
        with np.errstate(invalid="ignore", over="ignore"):
            sums = np.einsum("pc,c->p", cells, weight)
            if (lost := np.isnan(sums)).any():
                sums[lost] = np.einsum("pc,c->p", np.where(weight, cells[lost], 0), weight)
            total += sums
    return total
