"""What a table rests on, so that its words can follow its rows through pandas.

A table keeps each model's numbers and doubts in ``attrs["record"]``. Rows that were sorted,
filtered or renamed are recognised there by their numbers, and edited ones are refused.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from arviz_ic.results.criterion import Criterion, criterion_of
from arviz_ic.results.kinds import MARKS

ROUNDING = 0.051  # a table that was rounded to one decimal is still itself
AGAIN = "Call azic.compare on the results that you want; table.ic.rounded() is free to edit."


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    cells: dict[str, float]  # the table's columns, as `compare` made them
    dse_from_best: float = math.nan  # on the elpd scale; `dse` is from the reference
    paired: bool = True  # whether its observations are known to match the best model's
    reasons: list[str]
    left_out: list[str]
    notes: list[str]

    @property
    def doubtful(self) -> bool:
        return bool(self.cells["warning"])


@dataclass(frozen=True, kw_only=True)
class Ranking:
    criterion: Criterion
    compared: list[Row]  # best first
    shown: list[Row]  # those that the table has now, in its order and by its names
    reference: int  # the place in `compared` of the model that differences are taken from
    caveats: list[str]  # about the comparison as a whole

    @property
    def predictive(self) -> bool:
        """Whether differences and errors are on the elpd scale, not the criterion's."""
        return "elpd" in self.compared[0].cells

    @property
    def negligible(self) -> float:
        return self.criterion.negligible / (2 if self.predictive else 1)

    def loss(self, row: Row) -> float:
        """A model's score on the scale of the differences; lower is better."""
        return -row.cells["elpd"] if self.predictive else row.cells[self.criterion.variable]

    def record(self) -> str:
        rows = [vars(row) for row in self.compared]
        return json.dumps({"rows": rows, "reference": self.reference, "caveats": self.caveats})


def ranking_of(table: pd.DataFrame) -> Ranking:
    """The ranking of the rows that a table has now."""
    if not table.attrs.keys() >= MARKS:
        raise ValueError(f"This table has lost its attrs, as after concat or merge. {AGAIN}")
    attrs = with_record(table.copy(deep=False)).attrs
    if "record" not in attrs:
        raise ValueError(f"This table was cut or edited before it was saved. {AGAIN}")
    criterion, record = criterion_of(attrs), json.loads(attrs["record"])
    compared = [Row(**row) for row in record["rows"]]
    scores = [c for c in table.columns if c in compared[0].cells and not c.startswith("rank")]
    given = table.to_numpy(object)[:, table.columns.isin(scores)]
    numbers = pd.to_numeric(given.ravel(), errors="coerce").astype(float).reshape(given.shape)
    unclaimed, places = dict(enumerate(compared)), []
    for name, cells in zip(map(str, table.index), numbers, strict=True):
        place = _find(name, dict(zip(scores, cells, strict=True)), unclaimed, criterion.variable)
        compared[place] = replace(unclaimed.pop(place), name=name)
        places.append(place)
    for place in (0, record["reference"]):
        if place in unclaimed:
            raise ValueError(
                f"The table's differences or verdicts rest on {compared[place].name!r}, whose "
                f"row was removed. {AGAIN}"
            )
    return Ranking(
        criterion=criterion,
        compared=compared,
        shown=[compared[place] for place in places],
        reference=record["reference"],
        caveats=record["caveats"],
    )


def _find(name: str, cells: Mapping[str, float], rows: Mapping[int, Row], variable: str) -> int:
    """The place of the row with these numbers. Its name decides only where they cannot."""
    for tolerance in (0, ROUNDING):
        fitting = [place for place, row in rows.items() if _agree(cells, row.cells, tolerance)]
        named = [place for place in fitting if rows[place].name == name]
        twins = len({(rows[place].cells[variable], rows[place].doubtful) for place in fitting}) == 1
        if named or twins:
            return (named or fitting)[0]
    raise ValueError(f"The row {name!r} is not as azic.compare made it. {AGAIN}")


def _agree(cells: Mapping[str, float], made: Mapping[str, float], tolerance: float) -> bool:
    return all(
        x == made[key]
        or abs(x - made[key]) <= tolerance
        or (math.isnan(x) and math.isnan(made[key]))
        for key, x in cells.items()
    )


def with_record(table: pd.DataFrame) -> pd.DataFrame:
    """Give a table of format 1 its record, if it still has its best model and its numbers agree."""
    if "record" in table.attrs:
        return table
    criterion, attrs = criterion_of(table.attrs), table.attrs
    name = criterion.variable
    scale, difference = (-2, "elpd_diff") if "elpd" in table else (1, f"{name}_diff")
    needed = {"rank", name, difference, "mcse", "warning"}
    if table.empty or not needed | ({"se", "dse"} if "elpd" in table else set()) <= set(table):
        return table
    ordered = table.select_dtypes(["number", "bool"]).astype(float).sort_values([name, "rank"])
    if (
        ordered[name] - ordered[name].min() - scale * ordered[difference]
    ).abs().max() > 4 * ROUNDING:
        return table

    reasons, rows = attrs["reasons"].splitlines(), []
    for label, cells in ordered.iterrows():
        start = f"{label!r}: "
        own = [line.removeprefix(start) for line in reasons if line.startswith(start)]
        if cells["warning"] and not own:
            own = [f"It was renamed before it was saved, with these reasons. {' '.join(reasons)}"]
        made: dict[str, Any] = {"dse_from_best": cells.get("dse", math.nan), "reasons": own}
        rows.append(Row(name=str(label), cells=cells.to_dict(), left_out=[], notes=[], **made))
    about_data = ("The observed values", "Some models hold", "With one total")
    caveats = [line for line in attrs["notes"].splitlines() if line.startswith(about_data)]
    caveats = [re.sub(" for .*: none", " for some models: none", line) for line in caveats]
    ranking = Ranking(criterion=criterion, compared=rows, shown=rows, reference=0, caveats=caveats)
    table.attrs["record"] = ranking.record()
    return table
