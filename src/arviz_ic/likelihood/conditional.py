"""A model whose one joint observation is scored point by point."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
import xarray as xr
from scipy import special

from arviz_ic.data.fit import Fit
from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel, Link
from arviz_ic.likelihood.computed import computed
from arviz_ic.likelihood.joint_form import checked_directions, other_form
from arviz_ic.likelihood.source import Likelihood
from arviz_ic.models.capabilities import Model, Plan, Points, Refit, Run, Weights, capable
from arviz_ic.models.joint import EXTRA, Multivariate, Slopes, conditionals, no_steps
from arviz_ic.models.points import batch_size, batches, take


class Split(Refit):
    """The fitted model in all but one term, which has a cell for each point of the vector."""

    def __init__(self, bound: BoundModel, term: str) -> None:
        self.model = model = capable(bound.model, Refit)
        self.names, self.terms, self.factors = model.names, model.terms, model.factors
        self.constraints, self.imputed, self.term = model.constraints, model.imputed, term
        y, points = model.observed()[term].values, take(bound.draws, bound.checks)
        self.joint, self.shape = capable(model, Multivariate).joint(term), y.shape
        self.y = y.ravel().astype(float)
        self.directions = checked_directions(self.joint, term, points, self.y, bound.samples.size)
        found = self.joint.slopes(points, self.y, self.directions).log_density
        if not np.allclose(found, bound.at_checks[term].ravel(), rtol=1e-3, atol=1e-2):
            raise other_form(term)

    @property
    def original(self) -> Model:
        return self.model

    @property
    @abstractmethod
    def extended(self) -> Refit:
        """The model with the points' terms beside the joint one."""

    @abstractmethod
    def _weights(self, of_points: Array) -> Weights:
        """Weights on the points, as weights of the joint term and of EXTRA."""

    def labelled(self, name: str, values: Array) -> xr.DataArray:
        return self.model.labelled(name, values)

    def observed(self) -> xr.Dataset:
        return self.model.observed()

    def unconstrain(self, points: Points) -> Array:
        return self.model.unconstrain(points)

    def constrain(self, z: Array) -> Points:
        return self.model.constrain(z)

    def log_prior(self, points: Points) -> Array:
        return self.model.log_prior(points)

    def log_density(self, z: Array, weights: Weights) -> Array:
        if self.term not in weights:
            return self.model.log_density(z, weights)
        return self.extended.log_density(z, self._translated(weights))

    def sample(self, plan: Plan) -> Run:
        return self.extended.sample(replace(plan, weights=self._translated(plan.weights)))

    def _translated(self, weights: Weights) -> Weights:
        of_points = np.broadcast_to(weights.get(self.term, 1.0), self.shape).ravel()
        return {**weights, **self._weights(of_points)}


class Conditionals(Split):
    """Each point given all the others. These terms do not add up to the likelihood.

    Dividing the likelihood by one of them does leave that point out, and that is all they allow.
    """

    def pointwise(self, points: Points) -> Points:
        parts = batches(points, batch_size(self.directions.size))
        slopes = (self.joint.slopes(part, self.y, self.directions) for part in parts)
        with np.errstate(all="ignore"):
            values = [conditionals(np, special, _double(x), self.directions) for x in slopes]
        others = self.model.pointwise(points) if len(self.terms) > 1 else {}
        return others | {self.term: np.concatenate(values).reshape(-1, *self.shape)}

    @cached_property
    def extended(self) -> Refit:
        return self.joint.extended("conditionals", self.directions)

    def _weights(self, of_points: Array) -> Weights:
        if np.count_nonzero(of_points != 1) > 1:
            raise ValueError(f"Only one point of {self.term!r} can be left out at a time.")
        return {self.term: 1.0, EXTRA: of_points - 1}


class Steps(Split):
    """Each point given those before it. These terms do add up to the likelihood."""

    def __init__(self, bound: BoundModel, term: str) -> None:
        super().__init__(bound, term)
        terms = self.extended.pointwise(take(bound.draws, bound.checks))
        size = np.abs(terms[EXTRA]).sum(axis=1)
        if not (np.abs(terms[EXTRA].sum(axis=1) - terms[term].ravel()) <= 1e-4 * size).all():
            raise no_steps(term)

    def pointwise(self, points: Points) -> Points:
        terms = self.extended.pointwise(points)
        terms[self.term] = terms.pop(EXTRA).reshape(-1, *self.shape)
        return terms

    @cached_property
    def extended(self) -> Refit:
        return self.joint.extended("steps", self.directions)

    def _weights(self, of_points: Array) -> Weights:
        return {self.term: 0.0, EXTRA: of_points}


def joint_term(likelihood: Likelihood) -> str | None:
    """The model's term, if all that was chosen is one cell with several observed values."""
    bound, (variable, *others) = likelihood.bound, likelihood.variables
    if bound is None or others or variable.cells.size > 1:
        return None
    term, observed = likelihood.links[0].term, bound.model.observed()
    one_vector = term in observed and observed[term].size > bound.at_checks[term][0].size == 1
    return term if one_vector and isinstance(bound.model, Multivariate) else None


def split(fit: Fit, likelihood: Likelihood, term: str, kind: type[Split]) -> Likelihood:
    assert likelihood.bound is not None
    bound = replace(likelihood.bound, model=kind(likelihood.bound, term))
    variable, note = computed(bound, fit.observed_data)[term], f"{term!r} is one joint observation."
    if kind is Steps:
        note += " It was factored into one-step-ahead terms, in the order of its points."
    else:
        note += (
            " Each point was predicted from all the others, later ones too. For a time series that "
            "is not forecasting: use azic.lfo(fit, model, min_observations=...)."
        )
    links, notes = [Link(term, np.arange(variable.cells.size))], [*likelihood.notes, note]
    return replace(likelihood, variables=[variable], notes=notes, bound=bound, links=links)


def _double(slopes: Slopes) -> Slopes:
    return Slopes(*(x if x is None else np.asarray(x, float) for x in slopes))
