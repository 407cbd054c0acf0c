"""Allows for the mirror images of a mode, which chains seldom visit in their true shares.

Every draw is folded onto its image nearest to one reference, so all lie in one cell of space. The
whole integral is the integral over that cell of likelihood x the sum of the prior at all images.
That holds whichever images the chains visited.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.methods.evidence.mirrors import Labels, Mirror, candidates
from arviz_ic.models.capabilities import Density, Points
from arviz_ic.models.points import count, evenly, join, take, weighted

PROBES = 8  # draws at which a symmetry must hold
VALLEY = 1.0  # nats; with no such dip between a draw and its image, they are in one mode
MOST_UNEVEN = 120  # images at which the prior is evaluated for every point
ALIGNED_DRAWS, ALIGNMENTS = 200, 3  # from which the reference is made


@dataclass(frozen=True)
class Folding:
    model: Density
    even: list[Mirror]  # these leave prior x likelihood as it is
    uneven: list[Mirror]  # these leave the likelihood as it is, but not the prior
    references: list[Points]

    @classmethod
    def of(cls, bound: BoundModel, model: Density) -> Folding:
        even, uneven = _symmetries(bound, model)
        references, some = [], evenly(bound.draws, ALIGNED_DRAWS)
        for mirror in even + uneven:
            reference = take(some, [0])
            for _ in range(ALIGNMENTS):
                reference = mirror.nearest(some, reference)[0]
            references.append(reference)
        return cls(model, even, uneven, references)

    @property
    def mirrors(self) -> list[Mirror]:
        return self.even + self.uneven

    @property
    def tractable(self) -> bool:
        """Symmetries that move the same cells have images that do not just multiply."""
        shared = any(_meet(*pair, self.references[0]) for pair in combinations(self.mirrors, 2))
        return not shared and math.prod(x.n_images for x in self.uneven) <= MOST_UNEVEN

    def fold(self, points: Points) -> tuple[Points, Array]:
        """The folded points, and which of them were in the reference's cell already."""
        inside = np.ones(count(points), bool)
        for mirror, reference in zip(self.mirrors, self.references, strict=True):
            points, unmoved = mirror.nearest(points, reference)
            inside &= unmoved
        return points, inside

    def log_gain(self, points: Points) -> Array:
        """log (the sum of the prior at all images / the prior at the point)."""
        gain = np.full(count(points), sum(math.log(mirror.n_images) for mirror in self.even), float)
        if not self.uneven:
            return gain
        images = [points]
        for mirror in self.uneven:
            images = [image for x in images for image in mirror.images(x)]
        priors = np.array([self.model.log_prior(image) for image in images])
        with np.errstate(invalid="ignore"):
            return gain + np.nan_to_num(np.logaddexp.reduce(priors) - priors[0], posinf=0)


def _symmetries(bound: BoundModel, model: Density) -> tuple[list[Mirror], list[Mirror]]:
    """The even and the uneven moves that lead to another mode."""

    def parts(points: Points) -> Array:
        """log (prior x likelihood) and the log-likelihood, which are -inf outside the support."""
        prior = model.log_prior(points)
        likelihood = np.full(len(prior), -np.inf)
        if (allowed := np.isfinite(prior)).any():
            terms = bound.pointwise(take(points, allowed))
            likelihood[allowed] = np.concatenate([weighted(x, bound.unpadded) for x in terms])
        return np.array([prior + likelihood, likelihood])

    def holds(move: Mirror, part: int) -> bool:
        images = move.generators(probes)
        halfway = [{name: (x[name] + probes[name]) / 2 for name in probes} for x in images]
        here, *others = parts(join([probes, *images, *halfway]))[part].reshape(-1, count(probes))
        there, between = np.split(np.array(others), 2)
        return bool(_same(there, here).all() and (between < here - VALLEY).any())

    probes, moves = evenly(bound.draws, PROBES), list(candidates(bound.draws))
    first = take(probes, [0])
    at_images = parts(join([first, *(move.generators(first)[0] for move in moves)]))
    promising = _same(at_images[:, 1:], at_images[:, :1])
    even: list[Mirror] = []
    uneven: list[Mirror] = []
    for part, found in enumerate((even, uneven)):
        for place in np.flatnonzero(promising[part]):
            move = moves[place]
            new = not any(_takes_in(move, known, first) for known in found)
            apart = found is even or not any(_meet(move, known, first) for known in even)
            if new and apart and holds(move, part):
                found.append(move)
    return even, uneven


def _same(there: Array, here: Array) -> Array:
    """Loose enough for float32, and tight beside any Monte Carlo error."""
    return np.isclose(there, here, atol=2e-3, rtol=2e-6) & np.isfinite(here)


def _takes_in(move: Mirror, known: Mirror, points: Points) -> bool:
    """Whether a move is a known one with something besides."""
    if isinstance(move, Labels) and isinstance(known, Labels):
        return known.axes.items() <= move.axes.items()
    ours, theirs = move.cells(points), known.cells(points)
    wider = all(name in ours and ours[name][mask].all() for name, mask in theirs.items())
    return wider and type(move) is type(known)


def _meet(first: Mirror, second: Mirror, points: Points) -> bool:
    ours, theirs = first.cells(points), second.cells(points)
    return any((ours[name] & theirs[name]).any() for name in ours.keys() & theirs.keys())
