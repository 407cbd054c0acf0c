"""What every criterion starts from: a fit's chosen observations, ready to be scanned."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.data import variables
from arviz_ic.data.absent import Clues
from arviz_ic.data.fit import Fit, open_fit
from arviz_ic.data.layout import Layout
from arviz_ic.data.outcomes import fingerprint, outcomes
from arviz_ic.data.rows import with_rows
from arviz_ic.data.units import Units
from arviz_ic.engine.scanner import Scanner
from arviz_ic.engine.terms import Reader, Term
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.choice import Choice, as_names, check
from arviz_ic.likelihood.source import Likelihood, find
from arviz_ic.models import adapt
from arviz_ic.models.capabilities import Model

TEMPERATURE = "sampled_beta"  # the attribute that marks a tempered fit
Source = Callable[[Fit, Model | None, list[str], str | None], Likelihood]


@dataclass(frozen=True, kw_only=True)
class Observations:
    """Which cells are absent, and so n, is known only after a scan: see `likelihood.scan`."""

    fit: Fit
    choice: Choice
    likelihood: Likelihood
    clues: list[Clues]  # one for each variable
    candidates: Units  # before a scan has found the absent cells
    beta: float | None  # the temperature that the fit records
    scanner: Scanner

    @property
    def samples(self) -> Layout:
        return self.likelihood.variables[0].samples

    @property
    def is_pointwise(self) -> bool:
        return bool(self.candidates.layout.sizes)

    @property
    def has_model(self) -> bool:
        return self.likelihood.bound is not None

    @property
    def bound(self) -> BoundModel:
        if self.likelihood.bound is None:
            raise TypeError("This needs the model: pass it after the fit, as in (fit, model).")
        return self.likelihood.bound

    def require_pointwise(self, criterion: str) -> None:
        if not self.is_pointwise:
            raise ValueError(
                f"{criterion} needs pointwise log-likelihood values, one per observation, but "
                "there is only one total per draw. If it is one joint normal or Student-t "
                "(MvNormal, a Gaussian process, AR), pass the PyMC or NumPyro model to waic, loo "
                "or lfo, which score it point by point. If it is a sum of independent terms, keep "
                "one for each observation. With totals, dic() and wbic(n_obs=...) still work."
            )

    def require_likelihood_named(self) -> None:
        """For criteria that depend on the split between prior and likelihood."""
        wanted = as_names(self.choice.get("var_name"))
        variables.refuse_unassigned(self.likelihood.names, [*self.likelihood.unassigned], wanted)

    def parameters(self) -> xr.Dataset:
        """The posterior's numeric variables, without any log-likelihood that was left in it."""
        posterior = self.fit.posterior
        others = (*self.likelihood.names, *variables.LOG_DENSITIES)
        return posterior[
            [n for n, x in posterior.items() if n not in others and x.dtype.kind in "iuf"]
        ]

    def foreseen(self) -> Units | None:
        """The units that a scan will find, if one draw can tell that cheaply and for sure."""
        chosen = self.likelihood.variables
        if not all(isinstance(variable.values, np.ndarray | Reader) for variable in chosen):
            return None
        first = [variable.draw(0, 0).ravel() for variable in chosen]
        for values, clues in zip(first, self.clues, strict=True):
            in_question = (values == 0) | (clues.unobserved & ~np.isnan(values))
            if (in_question & ~clues.dropped).any() or np.isnan(values).all():
                return None
        return self.candidates.without([np.isnan(values) for values in first])

    def attrs(self, units: Units) -> dict[str, str]:
        """The choice of observations and the fingerprint of their values."""
        names, layout = self.likelihood.names, units.layout
        attrs = {
            "var_name": ", ".join(names),
            "combine": (self.choice.get("combine") or "") if len(names) > 1 else "",
            "sum_dims": ", ".join(as_names(self.choice.get("sum_dims"))),
            "group_by": "" if self.choice.get("group_by") is None else next(iter(layout.sizes)),
            "unit": " x ".join(layout.sizes),
            "focus": "marginal" if self.likelihood.integrated else "conditional",
            "integrated": ", ".join(self.likelihood.integrated),
        }
        known = [each.outcomes for each in self.clues if each.outcomes is not None]
        # Transformed values cannot be checked against the original ones.
        if len(known) < len(names) or self.choice.get("log_jacobian") is not None:
            return attrs | {"fingerprint": "", "observed_type": ""}
        digests = np.zeros(layout.size + 1, np.uint64)
        for values, index in zip(known, units.indexes, strict=True):
            np.add.at(digests, index, values.digest)
        return attrs | {
            "fingerprint": fingerprint(digests[:-1], layout, units.present),
            "observed_type": "integer" if all(values.integer for values in known) else "real",
        }


@contextmanager
def observations_of(
    data: Any, model: Any, choice: Choice, tempered: bool = False, source: Source = find
) -> Iterator[Observations]:
    """Open a fit and choose its observations. Files stay open until the block ends."""
    check(choice)
    with ExitStack() as cleanup:
        fit, wanted = open_fit(data, cleanup), as_names(choice.get("var_name"))
        beta = temperature(fit, tempered)
        model = fit.model if model is None else model
        adapter = None if model is None else adapt(model, fit.posterior, wanted)
        likelihood = source(fit, adapter, wanted, choice.get("combine"))
        yield arrange(fit, likelihood, choice, beta, cleanup)


def arrange(
    fit: Fit, likelihood: Likelihood, choice: Choice, beta: float | None, cleanup: ExitStack
) -> Observations:
    """Sort a likelihood's cells into observations."""
    # A factor with a value for each of several cases may well be data, such as censored ones.
    cases = [name for name, scalar in likelihood.unassigned.items() if not scalar]
    variables.refuse_unassigned(likelihood.names, cases, as_names(choice.get("var_name")))
    chosen, bound = likelihood.variables, likelihood.bound
    held = fit.observed_data if bound is None else bound.model.observed()
    observed = fit.observed_data if fit.observed_data.data_vars else held
    clues = [
        Clues(
            variable=variable,
            outcomes=outcomes(variable, observed, len(chosen) == 1),
            held_as_data=bound is not None and variable.name in held.data_vars,
            sure=sure,
            missing=choice.get("missing"),
        )
        for variable, sure in zip(chosen, likelihood.sure_outcomes(), strict=True)
    ]
    if bound is not None and (rows := bound.model.rows()) is not None:
        fit, chosen = with_rows(fit, chosen, rows)
    sum_dims = as_names(choice.get("sum_dims"))
    units = Units.of(chosen, fit, choice.get("combine"), sum_dims, choice.get("group_by"))
    units = units.without([each.dropped for each in clues])
    terms = [
        Term(variable.values, index.reshape(variable.cells.shape))
        for variable, index in zip(chosen, units.indexes, strict=True)
    ]
    return Observations(
        fit=fit,
        choice=choice,
        likelihood=likelihood,
        clues=clues,
        candidates=units,
        beta=beta,
        scanner=Scanner(terms, units.layout.size, choice.get("threads"), cleanup),
    )


def temperature(fit: Fit, tempered: bool) -> float | None:
    places: list[Any] = [fit.posterior, fit.log_likelihood, *fit.log_likelihood.variables.values()]
    beta = next((float(p.attrs[TEMPERATURE]) for p in places if TEMPERATURE in p.attrs), None)
    if beta not in (None, 1) and not tempered:
        raise ValueError(
            f"These draws were tempered to beta = {beta:.4g}, so they are not the posterior. "
            "Use the ordinary fit here; tempered draws serve wbic() only."
        )
    return beta
