"""What a comparison means, in words."""

import math
from bisect import bisect
from collections.abc import Iterable
from itertools import pairwise

from arviz_ic.comparison.ranking import Ranking, Row
from arviz_ic.comparison.selection import within_selection
from arviz_ic.errors import listing
from arviz_ic.results.criterion import DEVIANCE, NATS

# Kass and Raftery (1995) step at 2 log B = 2, 6 and 10: Bayes factors of about 3, 20 and 150.
EVIDENCE_STEPS, EVIDENCE = (1, 3, 5), ("negligible", "positive", "strong", "very strong")
DECISIVE = 0.9773  # p_worse at twice dse


def verdicts(ranking: Ranking) -> list[str]:
    """The sentences about the rows that are shown, the weightiest first."""
    rows = sorted(ranking.shown, key=lambda row: (ranking.loss(row), row.cells["rank"]))
    said = []
    if len(rows) > 1:
        said += (
            _withheld(ranking, rows) + _winner(ranking, rows) + _against_reference(ranking, rows)
        )
        said += (
            _small_but_steady(ranking, rows)
            + _swaps(ranking, rows)
            + _second_opinions(ranking, rows)
        )
    if "weight" in rows[0].cells and len(ranking.compared) > 1 and has_doubts(ranking):
        said.append("The weights rest on a doubtful score, so they cannot be trusted.")
    if len(rows) < len(ranking.compared):
        said.append(
            f"Only {len(rows)} of the {len(ranking.compared)} models that were compared are "
            "shown. Ranks and weights are among them all."
        )
    return said


def has_doubts(ranking: Ranking) -> bool:
    return any(row.doubtful for row in ranking.compared)


def _withheld(ranking: Ranking, rows: list[Row]) -> list[str]:
    said, judged = [], _judged(rows)
    if doubtful := [row for row in rows if row.doubtful]:
        first, on = doubtful[0], f" on {_names(doubtful)}" if judged else ""
        why = first.reasons[0].partition(". ")[0].removesuffix(".")
        more = f" (and so for {_names(doubtful[1:])}; see below)" if doubtful[1:] else ""
        said.append(
            f"No verdict can be given{on}, because the score of {first.name!r} is doubtful{more}. "
            f"{why}."
        )
        if rows[0].doubtful and len(rows) - len(doubtful) > 1:
            said.append("For a verdict among the sound scores, compare those alone.")
    if unpaired := [row for row in rows if not row.paired]:
        said.append(
            f"No verdict can be given on {_names(unpaired)} against {rows[0].name!r}, and no dse: "
            "their observations are laid out differently, and no labels or observed values "
            "confirm which is which. Lay them out alike, or give both the same labels."
        )
    return said


def _judged(rows: list[Row]) -> list[Row]:
    """The models against which the first can be declared a winner."""
    return [] if rows[0].doubtful else [r for r in rows[1:] if r.paired and not r.doubtful]


def _close(ranking: Ranking, a: Row, b: Row, dse: float) -> bool:
    errors = [error for error in (dse, _joint_mcse(a, b)) if not math.isnan(error)]
    return abs(ranking.loss(a) - ranking.loss(b)) < max(
        ranking.negligible, 2 * max(errors, default=0)
    )


def _winner(ranking: Ranking, rows: list[Row]) -> list[str]:
    best, judged, said = rows[0], _judged(rows), []
    close = [r for r in rows[1:] if r.paired and _close(ranking, best, r, r.dse_from_best)]
    if close:
        doubted = any(row.doubtful for row in (best, *close))
        weights = ", whatever the weights say" if "weight" in best.cells else ""
        errors = "dse or Monte Carlo error" if ranking.predictive else "Monte Carlo error"
        said.append(
            f"{'Even at face value, ' if doubted else ''}{best.name!r} and {_names(close)} cannot "
            f"be told apart{weights}: the difference{' in elpd' if ranking.predictive else ''} is "
            f"within {ranking.negligible:g}, or within twice its {errors}."
        )
    if not judged:
        return said
    if ranking.criterion.scale == NATS:
        return [*said, _bayes_factor(ranking, best, judged[0])]
    if selection := _selection(ranking):
        return [selection, *said]
    if not set(map(id, judged)) & set(map(id, close)):
        others = "the other models" if len(judged) == len(rows) - 1 else _names(judged)
        said.append(f"{best.name!r} is clearly ahead of {others}.")
    return said


def _bayes_factor(ranking: Ranking, best: Row, rival: Row) -> str:
    gap, error = ranking.loss(rival) - ranking.loss(best), _joint_mcse(best, rival)
    reach = 0 if math.isnan(error) else 2 * error
    words = dict.fromkeys(EVIDENCE[bisect(EVIDENCE_STEPS, gap + x)] for x in (-reach, reach))
    factor, low, high = (exponential(gap + x) for x in (0, -reach, reach))
    span = "" if low == high else f" ({low} to {high} within two Monte Carlo errors)"
    exact = ranking.criterion.variable == "free_energy"
    return (
        f"The Bayes factor of {best.name!r} over {rival.name!r} is {'' if exact else 'roughly '}"
        f"{factor}{span}: {' to '.join(words)} evidence on the scale of Kass and Raftery (1995)."
    ) + ("" if exact else f" {ranking.criterion.title} only approximates it; see azic.free_energy.")


def exponential(x: float) -> str:
    """exp(x) to two digits, also where a float cannot hold it."""
    if abs(x) < math.log(1000):
        return f"{float(f'{math.exp(x):.2g}'):g}"
    power = math.floor(x / math.log(10) + 0.002)  # so that 9.96 is not shown as 10.0
    return f"{math.exp(x - power * math.log(10)):.1f}e{power}"


def _selection(ranking: Ranking) -> str:
    rows, name = ranking.compared, ranking.criterion.variable
    found = ranking.criterion.scale == DEVIANCE and within_selection(
        [-row.cells[name] / 2 for row in rows], rows[1].dse_from_best
    )
    if not found:
        return ""
    return (
        f"The lead of {rows[0].name!r} is no more than selection would give: it is {found[0]:.1f} "
        f"in elpd above the median model, and the best of {len(rows)} equally good models can "
        f"reach {found[1]:.1f} (after McLatchie and Vehtari 2024). Its score is likely flattered."
    )


def _against_reference(ranking: Ranking, rows: list[Row]) -> list[str]:
    base = ranking.compared[ranking.reference]
    if ranking.reference == 0 or base.doubtful:
        return []
    sides: dict[str, list[Row]] = {"ahead of it": [], "level with it": [], "behind it": []}
    for row in rows:
        dse = row.cells.get("dse", math.nan)
        unpaired = math.isnan(dse) and not (row.paired and base.paired)
        if row is not base and not row.doubtful and not unpaired:
            side = "ahead of it" if ranking.loss(row) < ranking.loss(base) else "behind it"
            sides["level with it" if _close(ranking, row, base, dse) else side].append(row)
    parts = [f"{side}, {_names(found)}" for side, found in sides.items() if found]
    return (
        [f"By the same rule, with {base.name!r} as reference: {'; '.join(parts)}."] if parts else []
    )


def _small_but_steady(ranking: Ranking, rows: list[Row]) -> list[str]:
    """Where p_worse looks decisive for a model that cannot be told apart."""
    base = ranking.compared[ranking.reference]
    steady = [
        row
        for row in rows
        if abs(row.cells.get("p_worse", math.nan) - 0.5) > DECISIVE - 0.5
        and _close(ranking, row, base, row.cells["dse"])
    ]
    said = (
        f"p_worse looks decisive for {_names(steady)} only because the difference is much the same "
        "from one observation to the next. It is too small to matter or to measure, and p_worse "
        "is unreliable for so small a one (Sivula et al. 2020)."
    )
    return [said] if steady else []


def _swaps(ranking: Ranking, rows: list[Row]) -> list[str]:
    swaps = [
        f"{a.name!r} and {b.name!r}"
        for a, b in pairwise(rows)
        if ranking.loss(b) - ranking.loss(a) < 2 * _joint_mcse(a, b)
    ]
    more = f" and {len(swaps) - 3} more pairs" if len(swaps) > 3 else ""
    said = f"Monte Carlo error could swap the ranks of {'; '.join(swaps[:3])}{more}."
    return [f"{said} More draws would settle that."] if swaps else []


def _second_opinions(ranking: Ranking, rows: list[Row]) -> list[str]:
    opinions = {
        "free_energy": ("The free energy", " It is the exact number; prefer it."),
        "rank_loo": (
            "PSIS-LOO",
            "" if ranking.predictive else " It asks which model predicts best.",
        ),
    }
    said = []
    for column, (who, remark) in opinions.items():
        known = [row for row in rows if not math.isnan(row.cells.get(column, math.nan))]
        order = sorted(known, key=lambda row: row.cells[column])
        if moved := [row for row, ours in zip(order, known, strict=True) if row is not ours]:
            said.append(f"{who} ranks the models otherwise, in the order {_names(moved)}.{remark}")
    return said


def _joint_mcse(a: Row, b: Row) -> float:
    return math.hypot(a.cells["mcse"], b.cells["mcse"])


def _names(rows: Iterable[Row]) -> str:
    return listing(row.name for row in rows)
