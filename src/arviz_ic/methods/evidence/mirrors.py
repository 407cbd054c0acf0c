"""Moves that a model may be blind to: exchanging labels, and flipping signs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, permutations, product
from typing import Any

import numpy as np
from scipy import optimize

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.points import count

MOST_LABELS = 30  # longer axes run over groups or observations
MOST_SUBSETS = 64  # of the variables that could move together, for each kind of move


@dataclass(frozen=True)
class Labels:
    """Exchanges `size` components along an axis of each variable.

    A variable with the axis None is the share of one of two components, and becomes 1 - share.
    """

    size: int
    axes: dict[str, int | None]

    @property
    def n_images(self) -> int:
        return math.factorial(self.size)

    def __str__(self) -> str:
        return f"the {self.size} labels of {listing(self.axes)} can be exchanged"

    def cells(self, points: Points) -> Points:
        return {name: np.ones(points[name].shape[1:], bool) for name in self.axes}

    def generators(self, points: Points) -> list[Points]:
        """A swap and a rotation, from which every order follows."""
        swap, rotation = [1, 0, *range(2, self.size)], [*range(1, self.size), 0]
        return [self._ordered(points, np.array([order])) for order in (swap, rotation)]

    def images(self, points: Points) -> Iterator[Points]:
        return (self._ordered(points, np.array([x])) for x in permutations(range(self.size)))

    def nearest(self, points: Points, reference: Points) -> tuple[Points, Array]:
        """Each point's image nearest to the reference's draws, and whether that is the point."""
        ours, theirs = self._features(points), self._features(reference)
        spread = theirs.var(axis=0).mean(axis=0)
        likeness = (theirs.mean(axis=0) / np.where(spread > 0, spread, 1)) @ ours.swapaxes(1, 2)
        likeness = np.nan_to_num(likeness)  # Stan gives NaN for a point that it rejects
        orders = np.array([optimize.linear_sum_assignment(x, maximize=True)[1] for x in likeness])
        return self._ordered(points, orders), (orders == np.arange(self.size)).all(axis=1)

    def _by_label(self, points: Points) -> Iterator[tuple[str, int | None, Array]]:
        for name, axis in self.axes.items():
            x = points[name]
            yield name, axis, np.stack([x, 1 - x], 1) if axis is None else np.moveaxis(x, axis, 1)

    def _features(self, points: Points) -> Array:
        return np.dstack([x.reshape(len(x), self.size, -1) for *_, x in self._by_label(points)])

    def _ordered(self, points: Points, orders: Array) -> Points:
        moved = dict(points)
        for name, axis, x in self._by_label(points):
            x = x[np.arange(len(x))[:, None], orders]
            moved[name] = x[:, 0] if axis is None else np.moveaxis(x, 1, axis)
        return moved


@dataclass(frozen=True)
class Signs:
    """Negates some cells of each variable, all at once."""

    masks: Points
    n_images = 2

    def __str__(self) -> str:
        return f"a sign of {listing(self.masks)} can be flipped"

    def cells(self, points: Points) -> Points:
        return self.masks

    def generators(self, points: Points) -> list[Points]:
        return [self._flipped(points, np.ones(count(points), bool))]

    def images(self, points: Points) -> Iterator[Points]:
        return iter([points, *self.generators(points)])

    def nearest(self, points: Points, reference: Points) -> tuple[Points, Array]:
        ours, theirs = (
            np.hstack([x[name][:, mask] for name, mask in self.masks.items()])
            for x in (points, reference)
        )
        spread = theirs.var(axis=0)
        opposed = ours @ (theirs.mean(axis=0) / np.where(spread > 0, spread, 1)) < 0
        return self._flipped(points, opposed), ~opposed

    def _flipped(self, points: Points, rows: Array) -> Points:
        return points | {
            name: np.where(np.multiply.outer(rows, mask), -points[name], points[name])
            for name, mask in self.masks.items()
        }


Mirror = Labels | Signs


def candidates(draws: Points) -> Iterator[Mirror]:
    """Small moves come first. Only the shapes and ranges of the draws suggest them."""
    shapes = {name: x.shape[1:] for name, x in draws.items() if x.size}
    within = [name for name in shapes if draws[name].min() >= 0 and draws[name].max() <= 1]
    for size in sorted({n for shape in shapes.values() for n in shape if 1 < n <= MOST_LABELS}):
        axes: dict[str, list[Any]] = {
            name: [axis + 1 for axis, n in enumerate(shape) if n == size]
            for name, shape in shapes.items()
            if size in shape
        }
        for chosen in _subsets(axes):
            for label in range(size):
                yield Signs({n: np.indices(shapes[n])[a - 1] == label for n, a in chosen.items()})
        shares = {name: [None] for name in within if size == 2 and name not in axes}
        yield from (Labels(size, x) for x in _subsets(axes | shares) if x.keys() & axes.keys())
    for chosen in _subsets({name: [np.ones(shapes[name], bool)] for name in shapes}):
        yield Signs(chosen)


def _subsets(options: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    """One option for each of some variables: the smallest sets, and then the largest."""

    def of_sizes(sizes: range) -> Iterator[dict[str, Any]]:
        for names in (x for size in sizes for x in combinations(options, size)):
            choices = (options[name] for name in names)
            yield from (dict(zip(names, x, strict=True)) for x in product(*choices))

    yield from islice(of_sizes(range(1, 3)), MOST_SUBSETS)
    yield from islice(of_sizes(range(len(options), 2, -1)), MOST_SUBSETS)
