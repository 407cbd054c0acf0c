"""A criterion's identity: one record, written beside its formula and found by its name."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from arviz_ic.likelihood.choice import Choice

DEVIANCE, NATS = "deviance scale", "nats"

CRITERIA: dict[str, Criterion] = {}
_functions: dict[str, Callable[..., xr.Dataset]] = {}


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """Used as a decorator, it makes its function known to `compare` and the command line."""

    name: str  # of the function, and the value of `ic=` and of attrs["criterion"]
    variable: str  # holds the value in a result
    title: str
    purpose: str  # one line of help
    scale: str = DEVIANCE
    heading: Callable[[Mapping[Any, Any]], str] | None = None  # the title, given a result's attrs
    meanings: Mapping[str, str] = field(default_factory=dict)  # of variables that only it has
    alike: tuple[str, ...] = ()  # attrs on which results must agree to be ranked together
    negligible: float = 8.0  # a difference on its scale that is too small to matter
    needs_model: bool = False  # if so, the command line does not offer it

    def __call__[Function: Callable[..., xr.Dataset]](self, function: Function) -> Function:
        CRITERIA[self.name], _functions[self.name] = self, function
        _show_choice(function)
        return function

    @property
    def function(self) -> Callable[..., xr.Dataset]:
        return _functions[self.name]


def _show_choice(function: Any) -> None:
    """Spell out `**choice` in the signature and the docstring, where help() finds it."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in Choice.__annotations__.items()
    ]
    function.__signature__ = signature.replace(parameters=[*own, *shared])
    section = inspect.cleandoc(Choice.__doc__ or "").partition("\n\n")[2]
    text = inspect.cleandoc(function.__doc__ or "")
    before, *after = re.split(r"\n\n(?=(?:References|Examples)\n---)", text, maxsplit=1)
    function.__doc__ = "\n\n".join([before, section, *after])


def criterion_of(attrs: Mapping[Any, Any]) -> Criterion:
    """The criterion of a result or a table."""
    if attrs["criterion"] not in CRITERIA:
        raise ValueError(
            f"This arviz-ic has no criterion {attrs['criterion']!r}. Upgrade arviz-ic."
        )
    return CRITERIA[attrs["criterion"]]


def heading(attrs: Mapping[Any, Any]) -> str:
    """The criterion's title, with its estimator where it has several."""
    criterion = criterion_of(attrs)
    return criterion.heading(attrs) if criterion.heading else criterion.title
