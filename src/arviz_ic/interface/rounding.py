"""Numbers to the digits that their errors support. Only what is shown is ever rounded."""

import math
from typing import Any

import numpy as np
import pandas as pd

from arviz_ic.comparison.ranking import Ranking, Row, ranking_of


def decimals(*errors: float) -> int:
    """Decimals that show the largest error to one digit, or to two if it starts with 1 or 2."""
    known = [error for error in errors if 0 < error < math.inf]
    return min(max(-math.floor(math.log10(max(known) / 3)), 0), 6) if known else 2


def with_errors(value: Any, se: Any = math.nan, mcse: Any = math.nan) -> str:
    places = decimals(float(se), float(mcse))
    errors = [f"standard error {float(se):.{places}f}"] if np.isfinite(se) else []
    if np.isfinite(mcse):
        errors.append(f"Monte Carlo error {float(mcse):.{decimals(float(mcse))}f}")
    return f"{float(value):.{places}f}" + (f" ({', '.join(errors)})" if errors else "")


def row_decimals(ranking: Ranking, row: Row) -> dict[str, int]:
    """For each column that has errors, its decimals in this row."""
    name, cells, base = ranking.criterion.variable, row.cells, ranking.compared[ranking.reference]
    se, dse, mcse = cells.get("se", math.nan), cells.get("dse", math.nan), cells["mcse"]
    # A difference is often known far better than either score, unless it has no error of its own.
    difference = decimals(se if math.isnan(dse) else dse, math.hypot(mcse, base.cells["mcse"]))
    scale = 2 if ranking.predictive else 1
    groups = {
        (name, f"{name}_se", "free_energy"): decimals(scale * se, scale * mcse),
        ("elpd", "se"): decimals(se, mcse),
        ("elpd_diff", "dse", f"{name}_diff"): 0 if row is base else difference,
        ("mcse",): decimals(mcse),
        ("p",): 1,
        ("p_worse", "weight"): 2,
        ("rank", "rank_loo", "high_k"): 0,
    }
    places = {column: digits for columns, digits in groups.items() for column in columns}
    if 0 < dse < 0.5 / 10**difference:  # it must not read as 0
        places["dse"] = decimals(dse)
    for column in ("bayes_factor", "bayes_factor_mcse"):
        if 0 < cells.get(column, 0) < math.inf:
            places[column] = 1 - math.floor(math.log10(cells[column]))  # two digits
    return places


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    ranking = ranking_of(table)
    places = [row_decimals(ranking, row) for row in ranking.shown]
    plain = table.copy()
    plain.attrs = {}
    for column, values in table.items():
        if values.dtype.kind == "f":
            plain[column] = [
                round(x, own[column]) + 0.0 if column in own else x  # adding 0 turns -0 into 0
                for x, own in zip(values.tolist(), places, strict=True)
            ]
    return plain
