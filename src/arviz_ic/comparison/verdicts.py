"""What a comparison means, in words."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.results.criterion import CRITERIA

SMALL_ELPD_DIFF = 4  # below this, dse is unreliable and the gap unimportant (Sivula et al.)


def verdicts(table: pd.DataFrame, criterion: str) -> list[str]:
    if len(table) < 2:
        return []
    best, rest = table.index[0], table.iloc[1:]
    if "elpd" in table:
        score, gaps = table["elpd"], -rest["elpd_diff"]
        close = gaps < np.fmax(SMALL_ELPD_DIFF, 2 * rest["dse"])
        rule = f"elpd_diff is within {SMALL_ELPD_DIFF} or within twice dse"
    else:
        score, gaps = table[CRITERIA[criterion].variable], rest[f"{criterion}_diff"]
        close = gaps < np.fmax(
            CRITERIA[criterion].negligible, 2 * np.hypot(rest["mcse"], table["mcse"].iloc[0])
        )
        negligible = CRITERIA[criterion].negligible
        rule = f"the difference is within {negligible:g} or twice its Monte Carlo error"
    said = [f"{best!r} is clearly ahead of the other models."]
    if close.any():
        weights = ", whatever the weights say" if "weight" in table else ""
        said = [f"{best!r} and {listing(rest.index[close])} cannot be told apart{weights}: {rule}."]

    errors = table["mcse"]
    swaps = [
        f"{a!r} and {b!r}"
        for a, b in pairwise(table.index)
        if abs(score[a] - score[b]) < 2 * np.hypot(errors[a], errors[b])
    ]
    if swaps:
        more = f" and {len(swaps) - 3} more pairs" if len(swaps) > 3 else ""
        said.append(
            f"Monte Carlo error could swap the ranks of {'; '.join(swaps[:3])}{more}. More draws "
            "would settle that."
        )
    if table["rank_loo"].notna().all() and not table["rank_loo"].is_monotonic_increasing:
        moved = listing(table["rank_loo"][table["rank_loo"] != table["rank"]].sort_values().index)
        question = "" if "elpd" in table else " It asks which model predicts best."
        said.append(f"PSIS-LOO ranks the models otherwise, in the order {moved}.{question}")
    return said


def data_notes(results: Mapping[str, xr.Dataset], check_data: bool) -> list[str]:
    """What could not be checked about the observations."""
    notes = []
    if not check_data:
        notes.append("The observed values were not checked (check_data=False).")
    elif unknown := [name for name, result in results.items() if not result.attrs["fingerprint"]]:
        notes.append(
            f"The observed values were not checked for {listing(unknown)}: none in the fit match "
            "its log-likelihood. Make sure that all models scored the same data."
        )
    if {"integer", "real"} <= {result.attrs["observed_type"] for result in results.values()}:
        notes.append(
            "Some models hold the outcome as integers and some as real numbers. Probabilities "
            "and densities are comparable only if each density is close to the probability of "
            "its unit interval."
        )
    return notes
