"""A model with its effects integrated out of the likelihood.

A unit's term is log of the integral of p(its observations | u) p(u | all other parameters). Terms
that are not scored belong to that prior, which is normalised wherever it has to be.
"""

import math
from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy import sparse

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.integration.effect_units import effect_units
from arviz_ic.likelihood.integration.normal_prior import NormalPrior
from arviz_ic.likelihood.integration.quadrature import Frames, Quadrature, gap, orders
from arviz_ic.models.capabilities import Model, Points, capable
from arviz_ic.models.multilevel import Multilevel, NormalEffects
from arviz_ic.models.points import batch_size, count, evenly, take

LARGEST_ERROR = 0.01  # in the total at any draw
PILOT_DRAWS = {1: 8, 2: 8, 3: 4}  # that choose the first rule, by the number of effects a unit
MOST_VALUES = 2e11  # of the log-likelihood, which take about an hour
CACHED = 40_000  # values that are transposed and summed at once, within the processor's cache


class Marginal(Model):
    """Keeps the model's cells: a unit's term is shared out equally among those that are scored.

    A point still holds the effects, but only to say where the search for the integrand starts.
    """

    def __init__(self, bound: BoundModel, names: list[str], scored: Points) -> None:
        self.model = model = capable(bound.model, Multilevel)
        self.names, self.terms, self.factors = model.names, model.terms, model.factors
        self.effects, self.held = model.effects(), {name: bound.draws[name][0] for name in names}
        self.shown = [self.effects.shown(name) for name in names]
        self.units = units = effect_units(bound, model, self.effects, names, scored)
        self.owners = {n: np.where(scored[n], x, -1) for n, x in units.of_terms.items()}
        unscored = {n: np.where(scored[n], -1, x) for n, x in units.of_terms.items()}
        self.likelihood, self.unscored, self.prior = (
            _Totals(owners, units.size) for owners in (self.owners, unscored, units.of_priors)
        )
        self.cells = np.bincount(np.concatenate([x[x >= 0] for x in self.owners.values()]))
        self.batch, self.width = bound.batch, sum(x.size for x in self.owners.values())
        self.normalised, self.first = self._pilot(bound)

    @property
    def original(self) -> Model:
        return self.model

    def parameters(self, posterior: xr.Dataset) -> xr.Dataset:
        starts = {name: self.labelled(name, x) for name, x in self.held.items()}
        return self.model.parameters(posterior.assign(starts))

    def labelled(self, name: str, values: Array) -> xr.DataArray:
        return self.model.labelled(name, values)

    def pointwise(self, points: Points) -> Points:
        terms, allowed = self.model.pointwise(points), self.model.allows(points)
        shares = np.full((count(points), self.units.size), -np.inf)
        if allowed.any():
            shares[allowed] = self._log_integrals(take(points, allowed)) / self.cells
        for name, owner in self.owners.items():
            own = terms[name].reshape(len(shares), -1)
            terms[name] = np.where(owner >= 0, shares[:, owner], own).reshape(terms[name].shape)
        return terms

    def _log_integrals(self, points: Points) -> Array:
        quadrature, frames = self._located(points, with_likelihood=True)
        values, errors = quadrature.refine(frames, self.first)
        if not self.normalised:
            quadrature, frames = self._located(points, with_likelihood=False)
            constants, more = quadrature.refine(frames)
            values, errors = values - constants, errors + more
        if not errors.max() <= LARGEST_ERROR:
            raise ValueError(
                f"The integral over {listing(self.shown)} does not settle: its finest two rules "
                f"differ by {errors.max():.2g} at some draw. The likelihood may jump as an effect "
                "moves, or be rounded to float32 (call numpyro.enable_x64()). Leave whole groups "
                "out by refitting instead: azic.kfold(fit, model, group_by=...)."
            )
        return values

    def _located(self, points: Points, with_likelihood: bool) -> tuple[Quadrature, Frames]:
        units, z = self.units, self.model.unconstrain(points)
        spare, prior = units.slots < 0, self._prior(z)
        totals = [self.unscored, self.likelihood] if with_likelihood else [self.unscored]
        totals = [each for each in totals if each.plans]

        def log_integrand(rows: Array, x: Array) -> Array:
            moved, priors = self.effects.at(take(points, rows), units.moved(z[rows], x))
            with np.errstate(invalid="ignore", over="ignore"):
                total = prior(rows, x, priors)
                for start in range(0, len(rows) if totals else 0, self.batch):
                    some = slice(start, start + self.batch)
                    terms = self.model.pointwise(take(moved, some))
                    for each in totals:
                        each.add(terms, total[some])
            if spare.any():  # a standard normal fills the place of an effect that a unit lacks
                total -= np.sum(spare * (x**2 + math.log(2 * math.pi)) / 2, axis=-1)
            return total

        quadrature = Quadrature(log_integrand, batch_size(z.shape[1]))
        return quadrature, quadrature.locate(np.where(spare, 0, z[:, units.slots]), units.spread)

    def _prior(self, z: Array) -> Callable[[Array, Array, Points], Array]:
        if isinstance(self.effects, NormalEffects):
            normal = NormalPrior(self.effects, self.units, z, self.shown)
            return lambda rows, x, _: normal.log_density(rows, x)
        return lambda _, x, priors: self.prior.add(priors, np.zeros(x.shape[:2]))

    def _pilot(self, bound: BoundModel) -> tuple[bool, int]:
        """Whether the prior already integrates to 1, and the first rule to try."""
        size = self.units.slots.shape[1]
        points = evenly(bound.draws, PILOT_DRAWS[size])
        quadrature, frames = self._located(points, with_likelihood=False)
        constants, errors = quadrature.refine(frames)
        if not (errors.max() <= LARGEST_ERROR and np.isfinite(constants).all()):
            raise ValueError(
                f"The prior of {listing(self.shown)} has no finite integral that quadrature can "
                "find, so it does not say what a new unit's effect may be. Give it a proper, "
                "smooth prior."
            )
        quadrature, frames = self._located(points, with_likelihood=True)
        first = quadrature.first_rule(frames)
        nodes = sum(order**size for order in orders(size)[first : first + 2])
        if (values := nodes * bound.samples.size * self.width) > MOST_VALUES:
            raise ValueError(
                f"Integrating {listing(self.shown)} out needs {nodes} nodes at each draw, and so "
                f"{values:.1g} values of the log-likelihood; the limit is {MOST_VALUES:.0g}. Thin "
                "the draws, or use azic.kfold(fit, model, group_by=...)."
            )
        return bool(gap(constants, 0 * constants).max() <= LARGEST_ERROR / 2), first


class _Totals:
    """Adds up named (point, *cells) arrays by unit, given each cell's unit or -1."""

    def __init__(self, owners: Points, units: int) -> None:
        self.plans = {}
        for name, owner in owners.items():
            if (cells := np.flatnonzero(owner >= 0)).size:
                ones = np.ones(cells.size), (owner[cells], cells)
                self.plans[name] = sparse.csr_array(ones, (units, owner.size))

    def add(self, arrays: Points, total: Array) -> Array:
        for name, plan in self.plans.items():
            table, step = arrays[name].reshape(len(total), -1), max(CACHED // plan.shape[1], 1)
            for start in range(0, len(table), step):
                total[start : start + step] += (plan @ table[start : start + step].T).T
        return total
