"""Samples a fit's model again, with a weight on each observation."""

import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from arviz_ic.engine.running import at_once, serial_blas
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.checks import check_prior
from arviz_ic.likelihood.scan import Scan
from arviz_ic.methods.sampling.sampler import Sampler, Seed, Settings
from arviz_ic.models.capabilities import Points, Refit, Run, Weights, capable
from arviz_ic.models.points import weighted


class Refits:
    """Samples prior x exp(sum of weight x log-likelihood) over a scan's present observations.

    A constant weight tempers; zeros leave observations out. Whatever the scan does not score
    keeps the weight 1, as part of the prior. `sizes` are the defaults for `sample_kwargs`.
    """

    def __init__(
        self, scan: Scan, random_seed: Seed, sample_kwargs: Mapping[str, Any] | None, **sizes: int
    ) -> None:
        self.scan, self.bound = scan, scan.observations.bound
        self.model = capable(self.bound.model, Refit)
        self.settings = Settings.of(sample_kwargs, **sizes)
        self.rng = np.random.default_rng(random_seed)
        self.sampler = Sampler(self.model, self.settings, self.rng)
        if scan.observations.beta is None:
            check_prior(self.bound, scan.observations.fit)

    def side_by_side[T, U](
        self, main: Callable[[Refits], T], side: Callable[[Refits], U]
    ) -> tuple[T, U]:
        """Two jobs, at once if that gains time. Each has its own random numbers either way."""
        other = copy.copy(self)
        other.rng = np.random.default_rng(copy.deepcopy(self.rng).integers(2**63))
        other.sampler = Sampler(self.model, self.settings, other.rng)
        if not self.model.out_of_process:
            return main(self), side(other)
        self.model.prepare()
        with serial_blas():
            return at_once(lambda: main(self), lambda: side(other))

    def progress(self, description: str, runs: float | None = None) -> AbstractContextManager[Any]:
        """One bar for all runs in a `with` block. Their expected number gives the time left."""
        return self.sampler.progress(description, runs)

    def run(
        self,
        weights: float | Array,
        near: Run | None = None,
        draws: int | None = None,
        tune: int | None = None,
        starts: Points | None = None,
        target_accept: float | None = None,
    ) -> Run:
        """The chains go on from `near`, or else from the fit, unless `starts` has a point each."""
        guide = self.bound.draws if near is None else near.points
        return self.sampler.run(
            self.cell_weights(weights), guide, starts, draws, tune, target_accept
        )

    def log_likelihood(self, run: Run, coefficients: float | Array = 1.0) -> Array:
        """The sum of coefficient x log-likelihood at each (chain, draw), with 0 x inf = 0."""
        cells = dict.fromkeys(self.model.terms, 0.0) | self._on_cells(coefficients, unscored=0.0)
        whole = all(((x == 1) | ~self._matters(name)).all() for name, x in cells.items())
        if whole and run.total is not None and np.isfinite(run.total).all():
            return run.total
        if (totals := self.model.totals(run.points, cells)) is None:
            parts = self.bound.pointwise(run.points)
            totals = np.concatenate([weighted(terms, cells) for terms in parts])
        return totals.reshape(run.diverging.shape)

    def cell_weights(self, weights: float | Array) -> Weights:
        """One weight for all observations, or one for each, as weights of the model's cells."""
        cells = self._on_cells(weights, unscored=1.0)
        if np.ndim(weights):
            return cells
        self.refuse_partial()
        # One number serves a term unless some cell that matters is to keep its weight.
        return {
            name: float(weights) if (x == weights)[self._matters(name)].all() else x
            for name, x in cells.items()
        }

    def _on_cells(self, values: float | Array, unscored: float) -> dict[str, Array]:
        units, terms = self.scan.units, self.bound.at_checks
        by_place = np.zeros(units.layout.size)
        by_place[units.present] = values
        links = self.scan.observations.likelihood.links
        found = {term: unscored * self._matters(term).ravel() for term, _ in links}
        for (term, cells), index in zip(links, units.indexes, strict=True):
            found[term][cells[index >= 0]] = by_place[index[index >= 0]]
        return {term: x.reshape(terms[term].shape[1:]) for term, x in found.items()}

    def _matters(self, term: str) -> Array:
        """Padding is NaN at every draw, and a masked cell is 0."""
        values = self.bound.at_checks[term]
        return np.asarray((~np.isnan(values) & (values != 0)).any(axis=0))

    def refuse_partial(self) -> None:
        for term, cells in self.scan.observations.likelihood.links:
            if np.delete(self._matters(term).ravel(), cells).any():
                raise ValueError(
                    f"The fit's log-likelihood holds only some of the model's {listing([term])}, "
                    "and the rest would keep its weight. Pass the fit with all of its observations."
                )
