"""Which question a table answers: how well the models predict what, and knowing what."""

from collections.abc import Mapping

import xarray as xr

from arviz_ic.errors import listing

Results = Mapping[str, xr.Dataset]


def among(result: xr.Dataset, results: Results) -> str:
    """A result's focus. A model whose units have no effects can stand beside either kind."""
    if result.attrs.get("unit_effects") == "none" and _marginal(results):
        return "marginal"
    return result.attrs.get("focus", "conditional")  # format 1 knew no other


def advice(results: Results) -> str:
    if len({among(result, results) for result in results.values()}) == 1:
        return ""
    return (
        " A marginal DIC asks about a new group, and a conditional one about new data from the "
        "same groups. Integrate every model's effects out, or use azic.loo, whose target is the "
        "same either way."
    )


def question(results: Results) -> str:
    """For the criteria that predict one unit from the others."""
    attrs = max((result.attrs for result in results.values()), key=lambda x: "unit" in x)
    if attrs["criterion"] not in ("waic", "loo", "dic") or not attrs.get("unit"):
        return ""
    asks = "This table asks how well each model predicts"
    if marginal := _marginal(results):
        return (
            f"{asks} a new {results[marginal[0]].attrs['unit']!r}, whose own effects are unknown. "
            f"They were integrated out of {listing(marginal)}."
        )
    if attrs["criterion"] == "dic":
        return f"{asks} new data from the same units, with any effects that they have now."
    unit = "whole group" if attrs["group_by"] else "observation"
    return f"{asks} one more {unit}, given all the others."


def _marginal(results: Results) -> list[str]:
    return [name for name, result in results.items() if result.attrs.get("focus") == "marginal"]
