"""Where the chosen log-likelihood comes from: the fit, or else the model."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from arviz_ic.data import variables
from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import Fit
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood import checks
from arviz_ic.likelihood.computed import Fitted, computed
from arviz_ic.models.protocol import Model


@dataclass
class Source:
    variables: list[Draws]
    factors: list[str]  # those that were not chosen
    observed: xr.Dataset
    notes: list[str] = field(default_factory=list)
    fitted: Fitted | None = None
    # For each variable, the model's term and that term's cell for each of the variable's
    links: list[tuple[str, Array]] = field(default_factory=list)


def find(fit: Fit, model: Model | None, wanted: list[str], combine: str | None) -> Source:
    stored, place = variables.stored(fit, model)
    factors = list(
        dict.fromkeys([*variables.factors(fit, stored), *(model.factors if model else ())])
    )
    if model is not None and not _complete(stored, model, wanted):
        source = _from_model(fit, model, stored, factors, wanted, combine)
    elif stored:
        source = _from_fit(fit, model, stored, factors, wanted, combine)
        if place != "log_likelihood":
            names = listing(variable.name for variable in source.variables)
            source.notes.append(f"The log-likelihood {names} was found in {place}.")
    else:
        raise ValueError(variables.MISSING)
    source.factors = [name for name in factors if name not in (v.name for v in source.variables)]
    if source.factors:
        source.notes.append(f"{listing(source.factors)} is not data and was not scored.")
    if model is not None and not source.observed.data_vars:
        source.observed = model.observed()
    return source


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
) -> Source:
    scalar = {name: variables.is_scalar(array) for name, array in stored.items()}
    names = variables.choose(scalar, factors, fit["observed_data"].data_vars, wanted, combine)
    arrays = [stored[name] for name in names]
    if any(array.chunks for array in arrays):  # one graph must read them all
        arrays = [array if array.chunks else array.chunk("auto") for array in arrays]
    source = Source([Draws.of(array) for array in arrays], factors, fit["observed_data"])
    if model is not None:
        source.fitted = Fitted.of(model, fit["posterior"], source.variables[0].samples)
        source.links = checks.reproduce(source.fitted, source.variables)
    return source


def _from_model(
    fit: Fit,
    model: Model,
    stored: dict[str, xr.DataArray],
    factors: list[str],
    wanted: list[str],
    combine: str | None,
) -> Source:
    partial = [Draws.of(array) for array in stored.values()]
    fitted = Fitted.of(model, fit["posterior"], partial[0].samples if partial else None)
    checks.reproduce(fitted, partial)
    checks.check_data(model, fit)
    confirmed = checks.check_deterministics(fitted, fit) | checks.check_prior(fitted, fit)
    note = "The log-likelihood was computed from the model."
    if not confirmed:
        note += " The fit holds nothing but its data to check the model against."
    terms = computed(fitted, fit["observed_data"])
    scalar = {name: not term.cells.sizes for name, term in terms.items()}
    names = variables.choose(scalar, factors, terms, wanted, combine)
    links = [(name, np.arange(terms[name].cells.size)) for name in names]
    return Source([terms[n] for n in names], factors, fit["observed_data"], [note], fitted, links)
