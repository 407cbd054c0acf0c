"""Chooses what a predictive criterion predicts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from arviz_ic.data import variables
from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import Fit
from arviz_ic.errors import listing
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.choice import Choice, as_names
from arviz_ic.likelihood.conditional import Split, joint_term, split
from arviz_ic.likelihood.dependence import side_by_side
from arviz_ic.likelihood.integration.integrated import integrated
from arviz_ic.likelihood.observations import Observations, observations_of
from arviz_ic.likelihood.source import Likelihood, computed_by, find
from arviz_ic.models.capabilities import MODELS, Density, Model

Integrate = str | Sequence[str] | None
# Given the other parameters, marginal / conditional likelihood has a posterior mean of 1. So its
# log exceeds this at a draw with a chance under exp(-20).
LARGEST_EXCESS = 20.0


@contextmanager
def focused(
    data: Any, model: Any, choice: Choice, integrate: Integrate, points: type[Split] | None = None
) -> Iterator[Observations]:
    """`observations_of`, with the effects that are named integrated out.

    One joint observation is scored by the terms of its `points`, or else kept whole.
    """
    names = as_names(integrate)

    def source(fit: Fit, model: Model | None, wanted: list[str], combine: str | None) -> Likelihood:
        likelihood = _source(names, fit, model, wanted, combine)
        if names or points is None or (term := joint_term(likelihood)) is None:
            return likelihood
        if choice.get("group_by") is not None or choice.get("sum_dims"):
            raise ValueError(
                f"{term!r} is one joint observation, whose points are predicted one at a time. "
                "Their terms do not add up to a group's, so leave group_by and sum_dims out."
            )
        return split(fit, likelihood, term, points)

    with observations_of(data, model, choice, source=source) as observations:
        if names and not observations.likelihood.integrated:
            observations = integrated(observations, names)
        yield observations


def _source(
    effects: list[str], fit: Fit, model: Model | None, wanted: list[str], combine: str | None
) -> Likelihood:
    if effects and model is None:
        raise ValueError(
            f"integrate= needs the model, for the prior of {listing(effects)}. After the fit, pass "
            f"{MODELS}; or a function that gives the marginal log-likelihood."
        )
    if effects and model is not None and not isinstance(model, Density):
        return _written_marginal(fit, model, effects, wanted, combine)
    return find(fit, model, wanted, combine)


def _written_marginal(
    fit: Fit, model: Model, effects: list[str], wanted: list[str], combine: str | None
) -> Likelihood:
    """The user's function, which is not meant to reproduce the stored log-likelihood."""
    if unknown := [name for name in effects if name not in fit.posterior.data_vars]:
        raise ValueError(
            f"integrate names {listing(unknown)}, which is not in the posterior. Choose from "
            f"{listing(fit.posterior.data_vars, 20)}."
        )
    if read := [name for name in effects if name in model.names]:
        raise ValueError(
            f"The function reads {listing(read)}, and a plain function has no prior to integrate "
            f"over. Pass {MODELS}; or a function that gives the marginal log-likelihood without it."
        )
    bound = BoundModel.of(model, fit.posterior, None)
    note = (
        f"The function was taken for the likelihood with {listing(effects)} integrated out, so "
        "this asks how well the model predicts a new unit. The fit cannot confirm the function."
    )
    likelihood = computed_by(bound, fit.observed_data, [], wanted, combine, [note])
    _refuse_excess(fit, likelihood, bound)
    return replace(likelihood, integrated=tuple(effects))


def _refuse_excess(fit: Fit, likelihood: Likelihood, bound: BoundModel) -> None:
    """The one fault that the stored, conditional log-likelihood can show."""
    stored = [Draws.of(array) for array in variables.stored(fit, bound.model, [])[0].values()]
    if len(stored) != 1 or not stored[0].samples.same(bound.samples):
        return
    places = zip(*np.unravel_index(bound.checks, bound.samples.shape), strict=True)
    theirs = np.array([np.nansum(stored[0].draw(*place)) for place in places])
    ours = side_by_side({name: bound.at_checks[name] for name in likelihood.names})
    if (excess := np.min(np.nansum(ours, axis=1) - theirs)) > LARGEST_EXCESS:
        raise ValueError(
            f"The function's total is {excess:.0f} or more above the stored log-likelihood at "
            "every draw that was checked, which no marginal likelihood of the same data can be. "
            "Include every observation and every constant of the density."
        )
