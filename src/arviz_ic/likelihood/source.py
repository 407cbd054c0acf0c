"""Where the chosen log-likelihood comes from: the fit, or else the model."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from arviz_ic.data import variables
from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import Fit
from arviz_ic.data.plausibility import refuse_implausible
from arviz_ic.kernels import Array
from arviz_ic.likelihood import checks
from arviz_ic.likelihood.bound import BoundModel, Link
from arviz_ic.likelihood.computed import computed
from arviz_ic.models.capabilities import Density, Model
from arviz_ic.models.points import take


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    variables: list[Draws]
    unassigned: dict[str, bool]  # the factors that were not chosen, and whether each is one value
    notes: list[str]
    bound: BoundModel | None
    links: list[Link]  # one for each variable, if there is a model
    integrated: tuple[str, ...] = ()  # the effects that are integrated out
    conditional: Likelihood | None = None  # the same cells before they were, for refits

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def sure_outcomes(self) -> list[Array | None]:
        """Which cells that are 0 at the draws are data, if the model can tell.

        A masked cell is 0 at any point. A sure outcome is not, once the parameters are moderate.
        """
        bound = self.bound
        if bound is None or not isinstance(bound.model, Density):
            return [None] * len(self.variables)
        terms = bound.at_checks
        if any((terms[term] == 0).any() for term, _ in self.links):
            draw = take(bound.draws, [0])
            origin = bound.model.constrain(0 * bound.model.unconstrain(draw))
            terms = bound.model.pointwise(draw | origin)
        return [
            None
            if term in bound.model.factors
            else np.nan_to_num(terms[term][0]).ravel()[cells] != 0
            for term, cells in self.links
        ]


def find(fit: Fit, model: Model | None, wanted: list[str], combine: str | None) -> Likelihood:
    stored, note = variables.stored(fit, model, wanted)
    factors = list(
        dict.fromkeys([*variables.factors(fit, stored), *(model.factors if model else ())])
    )
    if model is not None and not _complete(stored, model, wanted):
        return _from_model(fit, model, stored, factors, wanted, combine)
    if not stored:
        raise ValueError(variables.MISSING)
    return _from_fit(fit, model, stored, factors, wanted, combine, [note] if note else [])


def _complete(stored: dict[str, xr.DataArray], model: Model, wanted: list[str]) -> bool:
    """Whether the fit holds the terms that are needed. Stan's may go by other names there."""
    needed = set(model.terms) & set(wanted) if wanted else set(model.terms) - set(model.factors)
    renamed = not stored.keys() <= set(model.terms)
    return bool(stored) and (renamed or needed <= stored.keys())


def _from_fit(
    fit: Fit,
    model: Model | None,
    stored: dict[str, xr.DataArray],
    factors: list[str],
    wanted: list[str],
    combine: str | None,
    notes: list[str],
) -> Likelihood:
    scalar = {name: variables.is_scalar(array) for name, array in stored.items()}
    if fit.bare and not wanted and len(stored) > 1:  # say that it is a posterior, if it is one
        for array in stored.values():
            refuse_implausible(fit, Draws.of(array))
    names = variables.choose(scalar, factors, fit.observed_data.data_vars, wanted, combine)
    arrays = [stored[name] for name in names]
    if any(array.chunks for array in arrays):  # one graph must read them all
        arrays = [array if array.chunks else array.chunk("auto") for array in arrays]
    chosen, bound, links = [Draws.of(array) for array in arrays], None, []
    _check_sizes(chosen)
    for variable in chosen:
        refuse_implausible(fit, variable)
    if model is not None:
        bound = BoundModel.of(model, fit.posterior, chosen[0].samples)
        links = checks.reproduce(bound, chosen)
        checks.check_outcomes(model.observed(), fit)
        scalar |= {name: x[0].size == 1 for name, x in bound.at_checks.items()}
    unassigned = {name: scalar[name] for name in factors if name not in names}
    return Likelihood(
        variables=chosen, unassigned=unassigned, notes=notes, bound=bound, links=links
    )


def _from_model(
    fit: Fit,
    model: Model,
    stored: dict[str, xr.DataArray],
    factors: list[str],
    wanted: list[str],
    combine: str | None,
) -> Likelihood:
    partial = [Draws.of(array) for array in stored.values()]
    bound = BoundModel.of(model, fit.posterior, partial[0].samples if partial else None)
    checks.reproduce(bound, partial)
    checks.check_data(model, fit)
    confirmed = checks.check_deterministics(bound, fit) | checks.check_prior(bound, fit)
    note = "The log-likelihood was computed from the model."
    if not confirmed:
        note += " The fit holds nothing but its data to check the model against."
    return computed_by(bound, fit.observed_data, factors, wanted, combine, [note])


def computed_by(
    bound: BoundModel,
    observed: xr.Dataset,
    factors: list[str],
    wanted: list[str],
    combine: str | None,
    notes: list[str],
) -> Likelihood:
    terms = computed(bound, observed)
    scalar = {name: not term.cells.sizes for name, term in terms.items()}
    names = variables.choose(scalar, factors, terms, wanted, combine)
    _check_sizes([terms[name] for name in names])
    return Likelihood(
        variables=[terms[name] for name in names],
        unassigned={name: terms[name].cells.size == 1 for name in factors if name not in names},
        notes=notes,
        bound=bound,
        links=[Link(name, np.arange(terms[name].cells.size)) for name in names],
    )


def _check_sizes(chosen: list[Draws]) -> None:
    for variable in chosen:
        if variable.cells.size == 0:
            raise ValueError(
                f"{variable.name!r} has no observations: its dims are {variable.cells.sizes}. "
                "Check the selection that made it."
            )
        if variable.samples.size < 2 or variable.samples.shape != chosen[0].samples.shape:
            raise ValueError(
                f"{variable.name!r} has draws {variable.samples.sizes}. Every variable needs the "
                "same draws, and at least two; a point estimate cannot be scored. Sample the model."
            )
