"""The log-likelihood of rows that the fit never saw: stored, or from a model that holds them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import xarray as xr

from arviz_ic.data.fit import Fit, open_fit
from arviz_ic.data.layout import Layout, match
from arviz_ic.data.outcomes import paired
from arviz_ic.likelihood import checks
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.choice import Choice, as_names, check
from arviz_ic.likelihood.observations import Observations, arrange, temperature
from arviz_ic.likelihood.source import Likelihood, computed_by, find
from arviz_ic.models import adapt

FITTED_ROWS = (
    "{} the rows that were fitted, whose density flatters the model. For those, use azic.loo. "
    "For new rows, pass the model with their data, or pass their log-likelihood alone."
)


@contextmanager
def new_observations(data: Any, model: Any, choice: Choice) -> Iterator[Observations]:
    check(choice)
    with ExitStack() as cleanup:
        fit = open_fit(data, cleanup)
        beta = temperature(fit, tempered=False)
        likelihood = _stored(fit, choice) if model is None else _computed(fit, model, choice)
        # What the fit holds of the data belongs to the fitted rows.
        fit = replace(fit, observed_data=xr.Dataset(), constant_data=xr.Dataset())
        yield arrange(fit, likelihood, choice, beta, cleanup)


def _stored(fit: Fit, choice: Choice) -> Likelihood:
    likelihood = find(fit, None, as_names(choice.get("var_name")), choice.get("combine"))
    for variable in likelihood.variables:
        fitted = paired(variable, fit.observed_data, variable.name == "log_lik")
        if fitted is not None and fit.sample_stats.data_vars:
            raise ValueError(FITTED_ROWS.format(f"The log-likelihood {variable.name!r} fits"))
    note = "The log-likelihood was taken for that of new rows; nothing here can confirm that."
    return replace(likelihood, notes=[*likelihood.notes, note])


def _computed(fit: Fit, model: Any, choice: Choice) -> Likelihood:
    wanted = as_names(choice.get("var_name"))
    adapter = adapt(model, fit.posterior, wanted)
    bound = BoundModel.of(adapter, fit.posterior, None)
    if fit.model is not None and not fit.observed_data.data_vars:
        fit = replace(fit, observed_data=adapt(fit.model, fit.posterior, wanted).observed())
    if checks.holds_fitted_rows(bound, fit):
        raise ValueError(FITTED_ROWS.format("The model holds"))
    for name, fitted in bound.cells.items():
        ours = Layout.of(adapter.labelled(name, bound.draws[name][0]))
        if any(map(ours.is_labelled, ours.sizes)) and match(fitted, ours) is None:
            raise ValueError(
                f"The model's {name!r} has other labels than the fit's, so new groups would get "
                "the fitted groups' effects. To predict new groups, fit all rows and call "
                "azic.kfold(fit, model, folds=...) with the new groups as one fold."
            )
    return computed_by(
        bound, xr.Dataset(), list(adapter.factors), wanted, choice.get("combine"), []
    )
