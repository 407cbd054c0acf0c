"""Finds the log-likelihood in a fit and settles which of its variables are meant."""

from collections.abc import Collection, Mapping, Sequence

import xarray as xr

from arviz_ic.data.draws import SAMPLE_DIMS, Draws
from arviz_ic.data.fit import Fit
from arviz_ic.errors import listing
from arviz_ic.models.capabilities import Model, stan_style

LOG_DENSITIES = ("lp", "lp__", "logp", "potential_energy")
MISSING = """The fit has no pointwise log-likelihood. Pass the model, as in fit.waic(model), \
or store one:
  PyMC:    pm.compute_log_likelihood(fit, model=model)
  Bambi:   model.compute_log_likelihood(fit)
  NumPyro: az.from_numpyro(mcmc, log_likelihood=True)
  Stan:    add generated quantities { vector[N] log_lik; \
for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | mu[n], sigma); }
If it is in the posterior under another name, pass that: azic.waic(fit.posterior["name"]), or \
var_name="name" for Stan's own output.
From JAGS, BUGS or NIMBLE, monitor log_lik; for DIC alone, the deviance will do."""
DEVIANCE = "deviance"  # as JAGS and BUGS monitor it


def stored(fit: Fit, model: Model | None, wanted: list[str]) -> tuple[dict[str, xr.DataArray], str]:
    """The candidates for the log-likelihood, and a note if they were not where it belongs."""
    group = fit.log_likelihood
    if "stan_version" in fit.posterior.attrs:  # Stan's output has no groups to go by
        group = group.assign({n: fit.posterior[n] for n in wanted if n in fit.posterior.data_vars})
    names = [str(name) for name in group.data_vars if name not in LOG_DENSITIES]
    if fit.bare and not wanted:  # a bare posterior with a log_lik in it
        names = list(filter(stan_style, names)) or names
    if names:
        return {name: group[name] for name in names}, ""
    # The name alone must show it: a posterior's `y` holds imputed data, not their density.
    places = {"posterior": fit.posterior, "sample_stats": fit.sample_stats}
    is_term = model.stored_with_draws if model else stan_style
    for place, group in places.items():
        if names := [str(name) for name in group.data_vars if is_term(str(name))]:
            note = f"The log-likelihood {listing(names)} was found in {place}."
            return {name: group[name] for name in names}, note
    for place, group in places.items():
        if model is None and DEVIANCE in group and Draws.of(group[DEVIANCE]).cells.size == 1:
            deviance = group[DEVIANCE]
            total = -deviance.squeeze(list(Draws.of(deviance).cells.sizes), drop=True) / 2
            return {DEVIANCE: total}, f"The total log-likelihood is -deviance / 2, from {place}."
    return {}, ""


def factors(fit: Fit, candidates: Collection[str]) -> list[str]:
    """NumPyro stores a factor like an observed site whose observed value is empty."""
    observed = fit.observed_data.variables
    return [name for name in candidates if name in observed and observed[name].size == 0]


def is_scalar(array: xr.DataArray) -> bool:
    return set(array.dims) <= set(SAMPLE_DIMS) if "draw" in array.dims else array.ndim <= 1


def choose(
    scalar: Mapping[str, bool],
    factors: Collection[str],
    observed: Collection[object],
    wanted: Sequence[str],
    combine: str | None,
) -> list[str]:
    """The variables to score. `scalar` says of each candidate whether it has a single cell."""
    # PyMC and NumPyro split a variable with imputed values, and rename its observed part.
    wanted = [
        f"{n}_observed" if n not in scalar and f"{n}_observed" in scalar else n for n in wanted
    ]
    unknown = [name for name in wanted if name not in scalar]
    if unknown or len(set(wanted)) < len(wanted):
        raise ValueError(
            f"var_name must name each variable once, from {listing(scalar, 20)}; "
            f"got {listing(wanted)}."
        )
    names = list(wanted) or [name for name in scalar if name not in factors]
    if not names:
        raise ValueError(
            "Nothing is observed"
            + (
                f", and {listing(factors)} could be prior or likelihood. Name the likelihood, "
                f"as in var_name={next(iter(factors))!r}."
                if factors
                else " in this model. Give it its data (observed= in PyMC, obs= in NumPyro)."
            )
        )
    if len(names) > 1 and combine is None:
        raise ValueError(
            f"There are several log-likelihood variables: {listing(names, 20)}. Score one with "
            f"var_name={names[0]!r}; or all with combine='concat' if they are different "
            "observations, or combine='sum' if they are outcomes of the same units."
        )
    suspects = [name for name in names if scalar[name] and name not in observed]
    if not wanted and suspects and not all(scalar[name] for name in names):
        data = [name for name in names if name not in suspects] or names
        raise ValueError(
            f"{listing(suspects)} has one value per draw and no observed value, so it may be a "
            f"factor rather than data. Name the variables that are data: var_name={data!r}."
        )
    return names


def refuse_unassigned(names: list[str], factors: Sequence[str], wanted: Sequence[str]) -> None:
    """Where the split between prior and likelihood matters, a factor's side must be stated."""
    if factors and not wanted:
        raise ValueError(
            f"{listing(factors)} could belong to the prior or to the likelihood, and the answer "
            f"depends on it. Name the likelihood: var_name={names!r} makes it prior; "
            f"var_name={[*names, *factors]!r}, combine='concat' makes it likelihood."
        )
