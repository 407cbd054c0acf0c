"""What a model can do. Every adapter is a `Model`, and adds the capabilities that it has.

Every method takes a batch of points. `z` is (point, dimension), on the unconstrained scale on
which the library samples its continuous parameters.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd
import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.kernels import Array

Points = dict[str, Array]  # named arrays whose first axis runs over parameter points
# For some terms, a weight for all cells or one for each; terms that are not named have weight 1.
# A weight of 0 removes a cell, even where its log density is infinite or NaN.
Weights = Mapping[str, float | Array]

MODELS = "a pymc.Model, a bambi.Model, azic.NumPyroModel(fn, *args) or azic.StanModel(model, data)"


class Model(ABC):
    """Gives each observation's term. An adapter never changes the model that it wraps."""

    names: Sequence[str] = ()  # free parameters
    terms: Sequence[str] = ()  # observed variables and factors
    factors: Sequence[str] = ()  # terms that are neither a parameter's prior nor observed
    imputed: Sequence[str] = ()  # free parameters that stand for missing outcomes
    precision: type = float  # in which the terms are computed

    @abstractmethod
    def pointwise(self, points: Points) -> Points:
        """Each term's log density, (point, *cells). Deterministics are recomputed."""

    def parameters(self, posterior: xr.Dataset) -> xr.Dataset:
        """The free parameters, from a fit's posterior or from a single point."""
        if missing := [name for name in self.names if name not in posterior.data_vars]:
            raise ValueError(
                f"The model has the parameter {listing(missing)}, for which there are no values. "
                "Pass the model that made the fit, and a fit or point with all of its parameters."
            )
        return posterior[list(self.names)]

    def reported(self, parameters: xr.Dataset) -> xr.Dataset:
        """The inverse of `parameters`: draws in the form in which the library reports them."""
        return parameters

    @property
    def original(self) -> Model:
        """The model that was fitted, where this one only scores its data in other terms."""
        return self

    def stored_with_draws(self, name: str) -> bool:
        """Whether a posterior variable of this name is one of the model's terms."""
        return False

    def deterministics(self, points: Points) -> Points:
        """Derived quantities to check against the fit's, if `data` cannot name all predictors."""
        return {}

    def labelled(self, name: str, values: Array) -> xr.DataArray:
        """One value of a variable, with whatever dims and labels the model gives it."""
        return xr.DataArray(values, dims=[f"{name}_dim_{axis}" for axis in range(values.ndim)])

    def observed(self) -> xr.Dataset:
        """The observed values, named like the terms."""
        return xr.Dataset()

    def rows(self) -> pd.DataFrame | None:
        """The rows of the user's table that are the observations, if the model was given one."""
        return None

    def data(self) -> dict[str, Array]:
        """Every named array that the model holds."""
        return {str(name): array.values for name, array in self.observed().items()}


@dataclass(frozen=True, kw_only=True)
class Constraint:
    """What an average of a parameter's values could break. Axes count from the end."""

    discrete: bool = False
    simplex: tuple[int, ...] = ()
    zero_sum: tuple[int, ...] = ()
    unit_rows: bool = False
    correlation_factor: bool = False


class Density(Model):
    """Knows its prior."""

    LACKING: ClassVar[str] = f"A plain function has no prior. Pass {MODELS}."

    constraints: Mapping[str, Constraint]  # of each free parameter, as the library declares them
    improper: Sequence[str] = ()  # parameters whose prior is declared improper
    normalised: bool = False  # whether the parameters' own priors are known to integrate to 1

    @abstractmethod
    def unconstrain(self, points: Points) -> Array:
        """The `z` of each point. It is finite for draws that were rounded onto a bound."""

    @abstractmethod
    def constrain(self, z: Array) -> Points:
        """The continuous parameters at each `z`."""

    @abstractmethod
    def log_prior(self, points: Points) -> Array:
        """On the declared scale, up to a constant, and -inf outside the support."""

    @abstractmethod
    def log_density(self, z: Array, weights: Weights) -> Array:
        """log prior + log Jacobian + the weighted terms, for a model with no discrete parameter.

        It is -inf where the model is undefined. Unless `normalised`, it is off by a constant,
        which is the same for all weights.
        """

    def allows(self, points: Points) -> Array:
        """Whether each point is in the support. Stan can tell with no compile, as it can below."""
        return self.log_prior(points) > -math.inf

    def sampler_density(self, points: Points) -> Array:
        """What the library's sampler records as the log density, up to a constant in each call."""
        return self.log_density(self.unconstrain(points), {})


class Derivatives(Density):
    """Differentiates the log joint, prior x likelihood with no Jacobian, with respect to `z`."""

    LACKING = f"A plain function has no prior and no derivatives. Pass {MODELS}."

    @abstractmethod
    def gradient(self, z: Array, jacobian: bool = False) -> tuple[Array, Array]:
        """The log joint at each point, and its gradient; with `jacobian`, the sampler's own."""

    @abstractmethod
    def directional(self, z: Array, directions: Array) -> tuple[Points, Array]:
        """At one `z`, along each direction: the derivatives of the terms, and of the gradient.

        A direction is about one posterior standard deviation long.
        """


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One run of a sampler. It repeats under the same seed, on any number of cores."""

    weights: Weights
    chains: int
    starts: Points | None  # one point a chain; None for the library's own initial values
    guide: Points | None  # draws whose spread is about the target's, to set the first metric
    tune: int
    draws: int
    target_accept: float
    max_treedepth: int
    seed: int
    advance: Callable[[int], object]  # is told how many more iterations are done


@dataclass(frozen=True, kw_only=True)
class Run:
    points: Points  # the free parameters, with the chains joined
    diverging: Array  # (chain, draw)
    total: Array | None = None  # (chain, draw): the unweighted sum of all terms, if it came along


class Refit(Density):
    """Samples prior x exp(weighted terms). It is compiled once for all weights."""

    LACKING = f"A plain function has no prior, so it cannot be sampled or refitted. Pass {MODELS}."

    out_of_process: bool = False  # whether other processes do the work, so that calls can overlap

    def prepare(self) -> None:
        """Compile what overlapping calls will all need."""

    @abstractmethod
    def sample(self, plan: Plan) -> Run:
        """Run the chains on all cores. Ctrl-C stops them."""

    def totals(self, points: Points, weights: Weights) -> Array | None:
        """Each point's weighted sum of terms, if that can be had faster than from `pointwise`."""
        return None


def capable[Capability: Density](model: Model, capability: type[Capability]) -> Capability:
    """The model, if it has the capability."""
    if not isinstance(model, capability):
        raise TypeError(capability.LACKING)
    return model


def stan_style(name: str) -> bool:
    """Whether a name says that it is a log-likelihood."""
    return bool(re.match(r"log_?lik(e|elihood)?s?($|[^a-z])", name))


def cannot_evaluate(cause: object) -> ValueError:
    return ValueError(
        f"The model cannot be evaluated at these values ({str(cause).strip().splitlines()[0]}). "
        "Pass the model that made the fit, with the data that it had then, and points within "
        "its support. dic() with penalty='variance' or penalty='predictive' needs no model."
    )


def cannot_start() -> ValueError:
    return ValueError(
        "A chain cannot start: the weighted density or its gradient is not finite there, or is "
        "flat. Give every parameter a proper prior, and remove NaN and inf from the predictors. "
        "With no fit, start from one, as in sample_tempered(model, beta, data=fit)."
    )
