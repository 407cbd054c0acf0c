"""Scores whatever is not scored yet, after a cheap check that it can be compared."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast

import pandas as pd
import xarray as xr

from arviz_ic.comparison.alignment import Scored, align
from arviz_ic.comparison.foreign import as_result, is_elpd_data
from arviz_ic.comparison.table import NO_WEIGHTS, tabulate
from arviz_ic.comparison.weights import METHODS
from arviz_ic.errors import listing, warn, warnings_held_back
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.results import files
from arviz_ic.results.criterion import CRITERIA, NATS, Criterion
from arviz_ic.results.kinds import is_result, whole_result


def compare(
    fits_or_results: Mapping[str, Any],
    *,
    ic: str | None = None,
    method: str | None = None,
    reference: str | None = None,
    check_data: bool = True,
    models: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Rank models, best first. ``table.ic.summary()`` says what the ranking is worth.

    Parameters
    ----------
    fits_or_results : mapping
        From each model's name to its fit, its result, the path of either, or ArviZ's
        pointwise ``ELPDData``.
    ic : str, optional
        The name of a criterion's function, such as "loo" or "wbic". By default the criterion
        of the results given, or else WAIC.
    method : {"stacking", "BB-pseudo-BMA", "pseudo-BMA"}, optional
        How criteria with an elpd give weights; stacking by default.
    reference : str, optional
        The model that differences and their errors are taken from; the best by default.
    check_data : bool
        False skips the check that the models scored the same observed values.
    models : mapping, optional
        From names to models, for fits whose criterion needs one.
    **options
        Passed to the criterion for each fit, such as ``var_name`` or ``penalty``.
        ``integrate`` may also map the names of some fits to their effects.

    Returns
    -------
    DataFrame
        One unrounded row per model, with ``.ic.summary()``, ``.ic.rounded()`` and ``.ic.plot()``.

    References
    ----------
    Yao, Vehtari, Simpson and Gelman (2018), Using stacking to average Bayesian predictive
    distributions. Kass and Raftery (1995), Bayes factors. McLatchie and Vehtari (2024),
    Efficient estimation and correction of selection-induced bias with order statistics.

    Examples
    --------
    >>> names = ["centered_eight", "non_centered_eight"]
    >>> table = azic.compare({name: az.load_arviz_data(name) for name in names})
    >>> "cannot be told apart" in table.ic.summary()
    True
    """
    given = _named(fits_or_results)
    models = {str(name): model for name, model in (models or {}).items()}
    found = {name: _result(name, value) for name, value in given.items()}
    results = {name: result for name, result in found.items() if result is not None}
    fits = {name: value for name, value in given.items() if name not in results}
    criterion = _criterion(ic, results)
    method = _method(method, criterion)
    reference = None if reference is None else str(reference)
    if reference is not None and reference not in given:
        raise ValueError(f"reference must be one of {listing(given, 20)}, not {reference!r}.")
    if stray := models.keys() - fits.keys():
        raise ValueError(f"models names {listing(stray)}; its keys must be among {list(fits)}.")
    if options and not fits:
        raise ValueError(
            f"{listing(options)} applies to fits, but these are finished results. Pass the fits."
        )

    jacobians = _jacobians(options.pop("log_jacobian", {}), fits)
    effects = _effects(options.pop("integrate", None), fits)
    if fits and "n_obs" not in options:
        stored = {
            name: fit for name, fit in fits.items() if name not in models | jacobians | effects
        }
        _check_early(stored, results, options, check_data)
    for name, fit in fits.items():
        with _about(name), warnings_held_back():  # one warning follows for all
            own = {"log_jacobian": jacobians[name]} if name in jacobians else {}
            own |= {"integrate": effects[name]} if name in effects else {}
            results[name] = criterion.function(fit, models.get(name), **options, **own)
    table = tabulate(results, method, check_data, reference)
    if doubtful := [name for name in table.index if results[name].attrs["reasons"]]:
        warn(
            f"The score is doubtful for {listing(doubtful)}, and so are any ranks and weights "
            "that rest on it; table.ic.summary() says why."
        )
    return table


def _named(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not given or hasattr(given, "attrs"):
        raise TypeError("compare takes a dict of models by name: azic.compare({'a': a, 'b': b}).")
    named = {str(name): value for name, value in given.items()}
    if len(named) < len(given):
        raise ValueError(f"Two of the names {list(given)} read the same. Give distinct names.")
    return named


def _result(name: str, value: Any) -> xr.Dataset | None:
    """The result that was given; None for what may be a fit."""
    with _about(name):
        if is_elpd_data(value):
            return as_result(value)
        if isinstance(value, str | os.PathLike) and files.is_saved(value):
            value = files.read(value)
            if not is_result(value):
                raise ValueError("This is a saved table. Read it with azic.load(path).")
        return whole_result(value) if is_result(value) else None


def _jacobians(given: Any, fits: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not set(map(str, given)) <= fits.keys():
        raise ValueError(
            "Give each log Jacobian by the model's name, as in log_jacobian={'log y': -np.log(y)}. "
            f"The fits are {listing(fits, 20)}."
        )
    return {str(name): values for name, values in given.items()}


def _effects(given: Any, fits: Mapping[str, Any]) -> dict[str, Any]:
    """What to integrate out of each fit."""
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(fits, given)
    if stray := set(map(str, given)) - fits.keys():
        raise ValueError(f"integrate names {listing(stray)}; its keys must be among {list(fits)}.")
    return {str(name): effects for name, effects in given.items()}


def _criterion(ic: str | None, results: Mapping[str, xr.Dataset]) -> Criterion:
    found = sorted({result.attrs["criterion"] for result in results.values()})
    if ic is not None and ic not in CRITERIA:
        raise ValueError(f"ic must be one of {listing(CRITERIA, len(CRITERIA))}, not {ic!r}.")
    if ic is not None and found not in ([], [ic]):
        raise ValueError(
            f"ic={ic!r}, but the results are of {listing(found)}. Leave ic out, or pass the fits."
        )
    return CRITERIA[ic or (found[0] if found else "waic")]


def _method(method: str | None, criterion: Criterion) -> str | None:
    if method is None:
        return None
    if criterion.scale == NATS:  # say so before any tempered chains are run
        raise ValueError(NO_WEIGHTS.format(criterion.name))
    for name in METHODS:
        if name.lower() == str(method).lower():
            return name
    raise ValueError(f"method must be one of {listing(METHODS)}, not {method!r}.")


def _check_early(
    fits: Mapping[str, Any], results: Mapping[str, xr.Dataset], options: Any, check_data: bool
) -> None:
    """Refuse different data now rather than after the heavy work."""
    choice = cast(Choice, {k: v for k, v in options.items() if k in Choice.__annotations__})
    scored = {name: Scored.of_result(result) for name, result in results.items()}
    for name, fit in fits.items():
        # Whether the fit itself is acceptable is for its criterion to say.
        with (
            suppress(ValueError),
            _about(name),
            observations_of(fit, None, choice, tempered=True) as observations,
        ):
            if (units := observations.foreseen()) is not None:
                scored[name] = Scored.of_fit(observations, units)
    if scored:
        align(scored, check_data)


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Say which model an error is about."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if error.args and isinstance(error.args[0], str):
            error.args = (f"Model {name!r}: {error.args[0]}", *error.args[1:])
        raise
