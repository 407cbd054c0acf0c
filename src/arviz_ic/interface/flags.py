"""A criterion's command-line flags, read from its function's signature and docstring."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from arviz_ic.results.criterion import CRITERIA

# These act only on a model, which a command line cannot give.
FOR_MODELS = {"point", "random_seed", "sample_kwargs", "repair", "max_refits", "integrate"}


@dataclass(frozen=True)
class Flag:
    keyword: str
    name: str
    form: dict[str, Any]  # for argparse's add_argument

    @property
    def is_switch(self) -> bool:
        return self.form.get("action") in ("store_true", "store_false")


def flags_of(function: Callable[..., Any]) -> list[Flag]:
    """One flag for each keyword-only parameter whose value can be typed."""
    flags = []
    for keyword, parameter in inspect.signature(function).parameters.items():
        form = _form(parameter)
        if parameter.kind is parameter.KEYWORD_ONLY and keyword not in FOR_MODELS and form:
            negated = "no-" if form.get("action") == "store_false" else ""
            form |= {"dest": keyword, "help": _help(keyword, function)}
            flags.append(Flag(keyword, f"--{negated}{keyword.replace('_', '-')}", form))
    return flags


def _form(parameter: inspect.Parameter) -> dict[str, Any]:
    kind = parameter.annotation
    kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    if bool in kinds:
        return {"action": "store_false" if parameter.default is True else "store_true"}
    if Sequence[str] in kinds:
        return {"action": "append"}
    if choices := [x for kind in kinds if get_origin(kind) is Literal for x in get_args(kind)]:
        return {"choices": choices}
    plain = [kind for kind in (float, int, str) if kind in kinds or (kind is str and Any in kinds)]
    return {"type": plain[0]} if plain else {}


def _help(keyword: str, function: Callable[..., Any]) -> str:
    """The keyword's entry in this docstring, or else in another criterion's."""
    for each in (function, *(criterion.function for criterion in CRITERIA.values())):
        if entry := re.search(rf"^{keyword} : .*\n((?: +.*\n?)+)", each.__doc__ or "", re.M):
            text = " ".join(entry[1].split()).replace("False skips", "Skips")
            return re.sub(r":func:|`", "", text).replace("%", "%%")
    return ""
