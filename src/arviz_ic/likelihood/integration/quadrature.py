"""Adaptive quadrature of many small integrals at once, which checks its own error.

Arrays are (point, unit, ...). Each unit's integrand depends on its own few coordinates alone, so
one evaluation gives a node of every unit.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from arviz_ic.kernels import Array

TOLERANCE = 0.002  # for the gap between two rules, in the total over units at one point
# Nodes along each axis. Gauss-Hermite rules serve nearly normal integrands. Trapezoid rules with
# widening steps follow, for skew, heavy tails, kinks and second modes. Each rule is far finer than
# the one before it, or else the two would often agree by chance.
GAUSS = (2, 3, 4, 6, 10, 18)
TRAPEZOID = (23, 49, 129, 321, 801, 2001)
MOST_NODES = 120_000  # 49 along each of three axes
REFERENCE = {1: 129, 2: 49, 3: 31}  # the rule that vouches for the cheaper ones, by dimension
PROBE = math.sqrt(3)  # sds to each side, at which Newton's method sees an integrand's whole width
DAMPING = (1, 1, 1, *[0.5] * 7)  # of each Newton step's change of width, which skew makes swing
LONGEST_STEP, WIDEN, NARROW = 4.0, 4.0, 100.0  # in one step: sds moved, and factors on the sd


class Rule(NamedTuple):
    nodes: Array  # (node, dimension), in standard deviations
    log_weights: Array


@dataclass(frozen=True)
class Frames:
    """Where each integrand lies: at centre + axes @ (a standard normal vector)."""

    rows: Array  # the number of each point
    centre: Array
    axes: Array

    def take(self, some: Array) -> Frames:
        return Frames(self.rows[some], self.centre[some], self.axes[some])


@dataclass(frozen=True)
class Quadrature:
    log_integrand: Callable[[Array, Array], Array]  # from the points' numbers and coordinates
    batch: int  # evaluations at once

    def locate(self, start: Array, spread: Array) -> Frames:
        """Newton's method on differences, from `start` and a guess at the standard deviations."""
        size = start.shape[-1]
        axes = np.broadcast_to(spread[..., None] * np.eye(size), (*start.shape, size))
        moving: Array = np.arange(len(start))
        frames = Frames(moving, start.copy(), axes.copy())
        for damping in DAMPING:
            now = frames.take(moving)
            values = np.concatenate([*self._at(now, _stencil(size))])
            step, stretch, settled = _newton(values, size, damping)
            frames.centre[now.rows] += np.einsum("...ij,...j->...i", now.axes, step)
            frames.axes[now.rows] = np.einsum("...ij,...jk->...ik", now.axes, stretch)
            if not (moving := now.rows[~settled.all(axis=1)]).size:
                break
        return frames

    def refine(self, frames: Frames, first: int = 0) -> tuple[Array, Array]:
        """The log integrals by ever finer rules until two agree, and each point's last gap."""
        size = frames.centre.shape[-1]
        coarsest, *finer = orders(size)[first:]
        values = self.apply(frames, rule(coarsest, size))
        gaps = np.full(len(values), np.inf)
        for order in finer:
            if not (unsure := np.flatnonzero(gaps > TOLERANCE)).size:
                break
            better = self.apply(frames.take(unsure), rule(order, size))
            gaps[unsure], values[unsure] = gap(better, values[unsure]), better
        return values, gaps

    def first_rule(self, frames: Frames) -> int:
        """Where `refine` should start. Two coarse rules can agree and both miss a mode."""
        size = frames.centre.shape[-1]
        reference = self.apply(frames, rule(REFERENCE[size], size))
        values = (self.apply(frames, rule(order, size)) for order in GAUSS)
        for number, (coarse, fine) in enumerate(itertools.pairwise(values)):
            if max(gap(fine, reference).max(), np.median(gap(fine, coarse))) <= TOLERANCE:
                return number
        return len(GAUSS)

    def apply(self, frames: Frames, rule: Rule) -> Array:
        total, done = np.full(frames.centre.shape[:2], -np.inf), 0
        for values in self._at(frames, rule.nodes):
            values += rule.log_weights[done : done + len(values), None, None]
            top = np.maximum(np.maximum(values.max(axis=0), total), -1e300)
            with np.errstate(divide="ignore"):
                total = top + np.log(np.exp(total - top) + np.exp(values - top).sum(axis=0))
            done += len(values)
        axes = frames.axes
        one_axis = axes.shape[-1] == 1  # LAPACK is slow on millions of 1 x 1 matrices
        return total + np.log(np.abs(axes[..., 0, 0] if one_axis else np.linalg.det(axes)))

    def _at(self, frames: Frames, nodes: Array) -> Iterator[Array]:
        """(node, point, unit) values, some nodes at a time. Whatever overflows counts as 0."""
        shape, step = frames.centre.shape, max(self.batch // len(frames.rows), 1)
        for some in (nodes[start : start + step] for start in range(0, len(nodes), step)):
            x = frames.centre + np.einsum("nj,puij->npui", some, frames.axes)
            values = self.log_integrand(np.tile(frames.rows, len(some)), x.reshape(-1, *shape[1:]))
            yield np.where(values < np.inf, values, -np.inf).reshape(-1, *shape[:2])


def gap(ours: Array, theirs: Array) -> Array:
    """At each point, how far two sets of log integrals differ: in total, or else one by one."""
    differences = np.subtract(ours, theirs, where=ours != theirs, out=np.zeros_like(ours))
    with np.errstate(invalid="ignore", over="ignore"):
        return np.fmax(np.abs(differences.sum(axis=1)), np.linalg.norm(differences, axis=1))


def orders(size: int) -> list[int]:
    return [order for order in GAUSS + TRAPEZOID if order**size <= MOST_NODES]


@cache
def rule(order: int, size: int) -> Rule:
    if order in GAUSS:
        nodes, weights = np.polynomial.hermite_e.hermegauss(order)
        log_weights = np.log(weights) + nodes**2 / 2
    else:
        reach = 2.6 * math.log(order)  # from 60 to 20,000 standard deviations
        t, step = np.linspace(-reach, reach, order, retstep=True)
        nodes, log_weights = 2 * np.sinh(t / 2), np.log(step * np.cosh(t / 2))
    grid = np.indices((order,) * size).reshape(size, -1).T
    return Rule(nodes[grid], log_weights[grid].sum(axis=1))


def _stencil(size: int) -> Array:
    """The centre, then forwards and then backwards along each axis and each pair of axes."""
    axes = np.eye(size)
    ways = np.array([*axes, *(a + b for a, b in itertools.combinations(axes, 2))])
    return PROBE * np.vstack([np.zeros(size), ways, -ways])


def _newton(values: Array, size: int, damping: float) -> tuple[Array, Array, Array]:
    """From the stencil's values: a step, the new axes in terms of the old, and if it is done."""
    known = np.isfinite(values).all(axis=0)
    (centre,), ahead, behind = np.split(np.where(known, values, 0), [1, (len(values) + 1) // 2])
    with np.errstate(over="ignore"):
        bend = np.clip((2 * centre - ahead - behind) / PROBE**2, -1e100, 1e100)
        slope = np.moveaxis(np.clip((ahead - behind)[:size] / (2 * PROBE), -1e100, 1e100), 0, -1)
    curvature = np.moveaxis(bend[:size], 0, -1)[..., None] * np.eye(size)
    for both, (i, j) in zip(bend[size:], itertools.combinations(range(size), 2), strict=True):
        curvature[..., i, j] = curvature[..., j, i] = (both - bend[i] - bend[j]) / 2
    if size == 1:
        precision, turn = curvature[..., 0], np.ones_like(curvature)
    else:
        precision, turn = np.linalg.eigh(curvature)
    precision = np.maximum(precision, WIDEN**-2)
    precision[~known] = WIDEN**2  # the stencil reached past the support, so draw it in
    step = np.einsum("...ji,...j->...i", turn, slope) / precision
    step, sd = np.clip(step, -LONGEST_STEP, LONGEST_STEP), np.maximum(precision**-0.5, 1 / NARROW)
    settled = ((np.abs(step) < sd) & (np.abs(np.log(sd)) < 0.4)).all(axis=-1)
    return np.einsum("...ij,...j->...i", turn, step), turn * sd[..., None, :] ** damping, settled
