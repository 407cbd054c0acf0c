"""One pass over the observations, and what it finds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from numbers import Real
from operator import add

import numpy as np
from scipy import sparse

from arviz_ic.data.plausibility import never_negative
from arviz_ic.data.units import Units
from arviz_ic.engine.slabs import by_column
from arviz_ic.engine.terms import Box, Reader
from arviz_ic.errors import listing
from arviz_ic.kernels import Array, Kernel, of_observations
from arviz_ic.kernels.moments import Densities, Moments, lowest
from arviz_ic.kernels.one_pass import OnePass, Sums
from arviz_ic.kernels.psis import Psis
from arviz_ic.likelihood.computed import BATCHES
from arviz_ic.likelihood.edges import at_an_edge
from arviz_ic.likelihood.observations import Observations
from arviz_ic.models.capabilities import Points
from arviz_ic.models.points import count, take


@dataclass(frozen=True, kw_only=True)
class Repairs:
    """Where a scan's LOO is no longer that of PSIS."""

    done: Array  # for each present observation
    psis_elpd: float  # the total before
    error: float  # the Monte Carlo error of the total after


@dataclass(frozen=True, kw_only=True)
class Scan:
    """Pointwise values are those of the present observations."""

    observations: Observations
    units: Units
    sums: Sums
    left_out: list[str]  # sentences on the data that were not scored
    notes: list[str]
    reff: float
    repairs: Repairs | None = None

    @property
    def n(self) -> int:
        return self.units.n

    @property
    def moments(self) -> Moments:
        return self.sums.moments

    @property
    def densities(self) -> Densities:
        assert self.sums.densities is not None, "scan with density=True or loo=True"
        return self.sums.densities

    @property
    def psis(self) -> Psis | None:
        return self.sums.psis

    @cached_property
    def edges(self) -> Array:
        """Whether each observation is impossible just beyond the draws. Only a model can tell."""
        bound = self.observations.likelihood.bound
        if bound is None or not self.observations.is_pointwise:
            return np.zeros(self.n, bool)
        return at_an_edge(bound, self.select, self.n)

    def again[Record](self, kernel: Kernel[Record]) -> Record:
        """Another pass, with any kernel."""
        record, _ = self.observations.scanner.scan(kernel)
        assert record is not None
        return of_observations(record, self.units.present)

    def only(self, kept: Array, why: str) -> Scan:
        """The scan of some of the present observations."""
        gone = np.append(~self.units.spread(kept, False).ravel(), True)
        return replace(
            self,
            units=self.units.without([gone[index] for index in self.units.indexes]),
            sums=of_observations(self.sums, kept),
            left_out=[*self.left_out, why],
        )

    def select(self, terms: Points) -> Array:
        """Sum a model's (point, *cells) terms into (point, present observation) values."""
        parts = (x @ _flat(terms[name]).T for name, x in self._summing)
        return np.asarray(reduce(add, parts)).T

    def columns(self, points: Points, which: Array) -> Iterator[Array]:
        """The model's log-likelihood at all the points, for one observation after another."""
        bound, sums = self.observations.bound, []
        for name, summing in self._summing:
            cells = np.unique(summing[which].indices)
            sums.append((name, cells, summing[which][:, cells]))

        def read(box: Box) -> Array:
            terms = bound.model.pointwise(take(points, box[1]))
            parts = (x @ _flat(terms[name]).take(cells, axis=1).T for name, cells, x in sums)
            return np.asarray(reduce(add, parts)).T[None]

        shape = 1, count(points), len(which)
        return by_column(Reader(read, shape, (1, BATCHES * bound.batch, len(which))))

    @cached_property
    def _summing(self) -> list[tuple[str, sparse.csr_array]]:
        """For each term, a 1 for each (present observation, cell) that belong together."""
        terms, number = self.observations.bound.at_checks, np.cumsum(self.units.present) - 1
        matrices = []
        links = self.observations.likelihood.links
        for (name, cells), index in zip(links, self.units.indexes, strict=True):
            places = number[index[index >= 0]], cells[index >= 0]
            shape = self.n, terms[name][0].size
            matrices.append((name, sparse.csr_array((np.ones(len(places[0])), places), shape)))
        return matrices


def _flat(term: Array) -> Array:
    return term.reshape(len(term), -1)


def scan_of(
    observations: Observations,
    *,
    loo: bool,
    reff: float = 1.0,
    squares: bool = False,
    density: bool = False,
    weights: bool = False,
) -> Scan:
    """The moments, the per-draw sums named, and PSIS-LOO if it is asked for and possible."""
    if not (isinstance(reff, Real) and 0 < reff < math.inf):
        raise ValueError(f"reff is ESS / draws, one positive number such as 1.0; got {reff!r}.")
    loo = loo and observations.is_pointwise
    wanted = OnePass(loo=loo, reff=reff, squares=squares, density=density, weights=weights)
    sums, censuses = observations.scanner.scan(wanted.kernel)

    absent, left_out, notes = [], [], []
    for clues, census in zip(observations.clues, censuses, strict=True):
        cells, sentences = clues.absent(census)
        absent.append(cells)
        left_out += sentences
        notes += clues.remarks(~cells)
    units = observations.candidates.without(absent)
    if sums is None or units.n == 0:
        raise ValueError(
            "There are no observations to score: every cell is NaN or 0 in all draws, or has "
            "no observed value. Check the model's mask and the observed data."
        )
    if observations.choice.get("log_jacobian") is not None:
        notes.append("The log Jacobian that was given is included.")
    if factors := observations.likelihood.unassigned:
        left_out.append(f"{listing(factors)} is not data and was not scored.")
    scan = Scan(
        observations=observations,
        units=units,
        sums=sums if units.present.all() else of_observations(sums, units.present),
        left_out=left_out,
        reff=reff,
        notes=[*observations.likelihood.notes, *notes],
    )
    _refuse_wrong_scale(scan)
    return scan


def _refuse_wrong_scale(scan: Scan) -> None:
    """A model's own values are right by definition; stored ones may be -l, exp l or -2 l."""
    observations = scan.observations
    whole = all(each.outcomes is not None and each.outcomes.whole for each in observations.clues)
    suspect = whole and not observations.has_model and scan.moments.mean.min() >= 0
    # A narrow density is above 1 on average, but not at every draw.
    if suspect and scan.moments.mean.any() and scan.again(Kernel(lowest)).values.min() > -1e-9:
        raise never_negative(", ".join(observations.likelihood.names))
