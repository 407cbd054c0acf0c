"""What each result says about its data and its doubts, carried into the table."""

from collections.abc import Mapping

import xarray as xr

from arviz_ic.comparison.ranking import Ranking, Row
from arviz_ic.comparison.verdicts import verdicts
from arviz_ic.errors import listing
from arviz_ic.results.builder import lines

UNCHECKED = (
    "The observed values were not checked, as they were transformed or did not come with the "
    "log-likelihood. Make sure that all models scored the same data."
)


def words(ranking: Ranking) -> dict[str, str]:
    """The attrs of a table that hold sentences, for the rows that it has now."""
    rows = ranking.shown
    left_out = _by_sentence(rows, "left_out")
    notes = [*verdicts(ranking), *left_out, *_by_sentence(rows, "notes"), *ranking.caveats]
    return {
        "reasons": lines([f"{row.name!r}: {reason}" for row in rows for reason in row.reasons]),
        "notes": lines(notes),
        "left_out": lines(left_out),
        "reference": ranking.compared[ranking.reference].name,
    }


def _by_sentence(rows: list[Row], field: str) -> list[str]:
    speakers: dict[str, list[str]] = {}
    for row in rows:
        for sentence in getattr(row, field):
            speakers.setdefault(sentence, []).append(row.name)
    return [
        f"{'Every model' if len(names) == len(rows) > 1 else listing(names)}: {sentence}"
        for sentence, names in speakers.items()
    ]


def left_out(result: xr.Dataset) -> list[str]:
    if "left_out" in result.attrs:
        return result.attrs["left_out"].splitlines()
    # Format 1 kept this among the notes, or only as a count.
    said = [note for note in result.attrs["notes"].splitlines() if "was not scored" in note]
    absent = int(result["n_absent"])
    return said + ([f"{absent} absent cells were left out."] if absent else [])


def caveats(results: Mapping[str, xr.Dataset], check_data: bool) -> list[str]:
    """What could not be checked about the observations of all the models."""
    said = [] if check_data else ["The observed values were not checked (check_data=False)."]
    if {"integer", "real"} <= {result.attrs["observed_type"] for result in results.values()}:
        said.append(
            "Some models hold the outcome as integers and some as real numbers. Probabilities "
            "and densities are comparable only if each density is close to the probability of "
            "its unit interval."
        )
    if any("elpd" in r.variables and "elpd_i" not in r.variables for r in results.values()):
        said.append("With one total per draw there is no se or dse.")
    return said
