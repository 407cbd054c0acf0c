"""Scores whatever is not scored yet, after a cheap check that it can be compared."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import pandas as pd
import xarray as xr

from arviz_ic.comparison.alignment import Scored, align
from arviz_ic.comparison.table import tabulate
from arviz_ic.comparison.weights import METHODS
from arviz_ic.errors import ReliabilityWarning, listing, warn
from arviz_ic.likelihood.choice import Choice
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.results import files
from arviz_ic.results.criterion import CRITERIA


def compare(
    fits_or_results: Mapping[str, Any],
    *,
    ic: str | None = None,
    method: str | None = None,
    check_data: bool = True,
    models: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Rank models, best first. ``table.ic.summary()`` says what the ranking is worth.

    Parameters
    ----------
    fits_or_results : mapping
        From each model's name to its fit, its result, or the path of either.
    ic : {"waic", "loo", "dic", "bpic", "wbic", "free_energy"}, optional
        By default the criterion of the results given, or else WAIC.
    method : {"stacking", "BB-pseudo-BMA", "pseudo-BMA"}, optional
        How WAIC, LOO and DIC give weights; stacking by default.
    check_data : bool
        False skips the check that the models scored the same observed values.
    models : mapping, optional
        From names to models, for fits whose criterion needs one.
    **options
        Passed to the criterion for each fit, such as ``var_name`` or ``penalty``.

    Examples
    --------
    >>> names = ["centered_eight", "non_centered_eight"]
    >>> table = azic.compare({name: az.load_arviz_data(name) for name in names})
    >>> "cannot be told apart" in table.ic.summary()
    True
    """
    given = _named(fits_or_results)
    models = {str(name): model for name, model in (models or {}).items()}
    results = {name: value for name, value in given.items() if files.is_result(value)}
    fits = {name: value for name, value in given.items() if name not in results}
    ic = _criterion(ic, results)
    method = _method(method, ic)
    if stray := models.keys() - fits.keys():
        raise ValueError(f"models names {listing(stray)}; its keys must be among {list(fits)}.")
    if options and not fits:
        raise ValueError(
            f"{listing(options)} applies to fits, but these are finished results. Pass the fits."
        )

    if fits and "n_obs" not in options:
        stored = {name: fit for name, fit in fits.items() if name not in models}
        _check_early(stored, results, options, check_data)
    for name, fit in fits.items():
        with _about(name), warnings.catch_warnings():
            warnings.simplefilter("ignore", ReliabilityWarning)  # one warning follows for all
            results[name] = CRITERIA[ic].function(fit, models.get(name), **options)
    table = tabulate(results, method, check_data)
    if doubtful := [name for name, flag in zip(table.index, table["warning"], strict=True) if flag]:
        warn(f"The score is doubtful for {listing(doubtful)}; table.ic.summary() says why.")
    return table


def _named(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not given or hasattr(given, "attrs"):
        raise TypeError("compare takes a dict of models by name: azic.compare({'a': a, 'b': b}).")
    named = {str(name): value for name, value in given.items()}
    if len(named) < len(given):
        raise ValueError(f"Two of the names {list(given)} read the same. Give distinct names.")
    for name, value in named.items():
        if (
            isinstance(value, str | os.PathLike)
            and files.kind_of(Path(value).expanduser()) == "ours"
        ):
            named[name] = files.read(value)
            if not files.is_result(named[name]):
                raise ValueError(f"{name!r} is a saved table. Read it with azic.load(path).")
    return named


def _criterion(ic: str | None, results: Mapping[str, xr.Dataset]) -> str:
    found = sorted({result.attrs["criterion"] for result in results.values()})
    if ic is not None and ic not in CRITERIA:
        raise ValueError(f"ic must be one of {listing(CRITERIA)}, not {ic!r}.")
    if ic is not None and found not in ([], [ic]):
        raise ValueError(
            f"ic={ic!r}, but the results are of {listing(found)}. Leave ic out, or pass the fits."
        )
    return ic or (found[0] if found else "waic")


def _method(method: str | None, ic: str) -> str | None:
    if method is None:
        return None
    if ic not in ("waic", "loo", "dic"):
        raise ValueError(f"{ic} has no elpd to compute weights from. Leave method out.")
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
        with _about(name), observations_of(fit, None, choice, tempered=True) as observations:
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
