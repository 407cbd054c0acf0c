"""The keywords with which every criterion chooses its observations."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, TypedDict

import numpy as np

from arviz_ic.errors import listing


class Choice(TypedDict, total=False):
    """The keywords that every criterion takes. The manual's page on observations has examples.

    Other Parameters
    ----------------
    var_name : str or list of str, optional
        The log-likelihood variable or variables to score.
    combine : {"concat", "sum"}, optional
        For several variables: different observations, or outcomes of the same units.
    sum_dims : str or list of str, optional
        Dims whose cells form one observation.
    group_by : str or array, optional
        A coordinate's name, or one label per observation, to score whole groups.
    missing : {"drop", "keep"}, optional
        Settles cells that could be data or padding: those with no observed value, and those
        whose log-likelihood is always 0.
    log_jacobian : array, optional
        For a model of a transformed outcome, added to each observation's log-likelihood. For a
        model of ``log(y)``, it is ``-np.log(y)``.
    threads : int, optional
        The most threads to use. By default, one per CPU that the process may use, up to 8.
    """

    var_name: str | Sequence[str] | None
    combine: Literal["concat", "sum"] | None
    sum_dims: str | Sequence[str] | None
    group_by: Any
    missing: Literal["drop", "keep"] | None
    log_jacobian: Any
    threads: int | None


def check(choice: Choice) -> None:
    if unknown := choice.keys() - Choice.__annotations__.keys():
        raise TypeError(
            f"Unknown option {listing(unknown)}. Observations are chosen with "
            f"{', '.join(Choice.__annotations__)}; scales and pointwise values need no option."
        )
    threads, missing = choice.get("threads"), choice.get("missing")
    if threads is not None and not (isinstance(threads, Integral) and threads > 0):
        raise ValueError(f"threads must be a positive whole number, not {threads!r}.")
    if missing not in (None, "drop", "keep"):
        raise ValueError(f"missing must be 'drop' or 'keep', not {missing!r}.")


def as_names(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [str(name) for name in np.atleast_1d(np.array(names, object))]
