"""What the criteria need from a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.kernels import Array

Points = dict[str, Array]  # named arrays whose first axis runs over parameter points


@dataclass(frozen=True)
class Evaluation:
    """A model at some points. Whatever a library cannot tell is left empty."""

    terms: Points  # the pointwise log density of each observed variable and factor
    prior: Points = field(default_factory=dict)  # each parameter's, on its declared scale
    density: Array | None = None  # the sampler's log density, up to a constant
    unconstrained: Array | None = None  # (point, dimension), where the sampler moves


@dataclass(frozen=True)
class Leg:
    """Adapt the step size for `tune` iterations under a fixed diagonal metric, then draw."""

    beta: float
    variance: Array | None  # of the unconstrained parameters; None for ones
    tune: int
    draws: int
    rng: np.random.Generator
    bar: Any  # counts iterations


@dataclass(frozen=True)
class Run:
    """Draws at one temperature. Arrays are (chain, draw, ...), but `points` joins the chains."""

    state: list[Any]  # lets each chain go on from here
    points: Points
    unconstrained: Array
    total: Array  # the untempered log-likelihood
    diverging: Array
    terms: Points | None = None  # if the sampler has computed them anyway

    @classmethod
    def of(cls, state: list[Any], points: Points, *joined: Array, terms: Any = None) -> "Run":
        """Split the first axis of the other arrays into chain and draw."""
        z, total, diverging = (x.reshape(len(state), -1, *x.shape[1:]) for x in joined)
        return cls(state, points, z.astype(float), total.astype(float), diverging, terms)


class Sampler(Protocol):
    """NUTS on prior x likelihood^beta, compiled once for all beta."""

    def start(self, points: Points | None, chains: int, rng: np.random.Generator) -> Any:
        """A state with one chain at each point, or at the library's default initial values."""

    def run(self, state: Any, leg: Leg) -> Run:
        """Go on from `state`, which stays valid."""


class Model(ABC):
    """An adapter. It never changes the model that it wraps."""

    names: Sequence[str] = ()  # free parameters
    terms: Sequence[str] = ()  # observed variables and factors
    factors: Sequence[str] = ()  # terms that are neither a parameter's prior nor observed
    improper: Sequence[str] = ()  # parameters whose prior is declared improper

    @abstractmethod
    def evaluate(self, points: Points) -> Evaluation:
        """The model at each point. Deterministic quantities are recomputed."""

    @abstractmethod
    def mode(self, start: Points, draws: Points) -> Points:
        """The posterior mode on the declared scale, searched from `start` at the draws' scale."""

    @abstractmethod
    def sampler(self, likelihood: list[str], target_accept: float, max_treedepth: int) -> Sampler:
        """A sampler that tempers the named terms and nothing else."""

    def parameters(self, posterior: xr.Dataset) -> xr.Dataset:
        """The free parameters, from a fit's posterior or from a single point."""
        if missing := [name for name in self.names if name not in posterior.data_vars]:
            raise lacking(missing)
        return posterior[list(self.names)]

    def stored_with_draws(self, name: str) -> bool:
        """Whether a posterior variable of this name is one of the model's terms."""
        return False

    def deterministics(self, points: Points) -> Points:
        """Derived quantities to check against the fit's, if `data` cannot name all predictors."""
        return {}

    def reported(self, parameters: xr.Dataset) -> xr.Dataset:
        """The inverse of `parameters`: draws in the form in which the library reports them."""
        return parameters

    def labelled(self, name: str, values: Array) -> xr.DataArray:
        """One value of a variable, with whatever dims and labels the model gives it."""
        return xr.DataArray(values, dims=[f"{name}_dim_{axis}" for axis in range(values.ndim)])

    def observed(self) -> xr.Dataset:
        """The observed values, named like the terms."""
        return xr.Dataset()

    def data(self) -> dict[str, Array]:
        """Every named array that the model holds."""
        return {str(name): array.values for name, array in self.observed().items()}


def stan_style(name: str) -> bool:
    """Whether a name says that it is a log-likelihood."""
    return bool(re.match(r"log_?lik(e|elihood)?s?($|[^a-z])", name))


def lacking(names: Iterable[str]) -> ValueError:
    return ValueError(
        f"The model has the parameter {listing(names)}, for which there are no values. Pass the "
        "model that made the fit, and a fit or point with all of its parameters. Sum out any "
        "enumerated discrete parameter in the model itself."
    )


def cannot_evaluate(cause: object) -> ValueError:
    return ValueError(
        f"The model cannot be evaluated at these values ({str(cause).strip().splitlines()[0]}). "
        "Pass the model that made the fit, with the data that it had then, and points within "
        "its support. dic() with penalty='variance' or penalty='predictive' needs no model."
    )


def take(points: Points, rows: Any) -> Points:
    return {name: values[rows] for name, values in points.items()}


def count(points: Points) -> int:
    return len(next(iter(points.values())))


def each(points: Points) -> Iterator[Points]:
    return (take(points, row) for row in range(count(points)))


def stack(points: Iterable[Points]) -> Points:
    rows = list(points)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def summed(terms: Points, names: Iterable[str]) -> Array:
    """Each point's total over the named terms."""
    return np.sum([terms[name].reshape(len(terms[name]), -1).sum(axis=1) for name in names], axis=0)
