"""Results and tables in plain words."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.comparison.ranking import Ranking, Row, ranking_of
from arviz_ic.comparison.remarks import words
from arviz_ic.comparison.verdicts import exponential, has_doubts
from arviz_ic.interface.rounding import row_decimals, with_errors
from arviz_ic.interface.text import Summary, assemble, escape, grid, printable, wrap
from arviz_ic.results.criterion import CRITERIA, criterion_of, heading


def of_result(result: xr.Dataset) -> Summary:
    attrs, criterion = result.attrs, criterion_of(result.attrs)
    name = criterion.variable
    value = with_errors(result[name], result.get(f"{name}_se", math.nan), result[f"{name}_mcse"])
    rows = [(criterion.title, f"{value}; {criterion.scale}, lower is better")]
    if "elpd" in result:
        rows.append(("elpd", f"{with_errors(result['elpd'], result['se'])}; higher is better"))
    if "p" in result:
        meaning = criterion.meanings.get("p", "effective parameters")
        rows.append(("p", f"{float(result['p']):.1f} {meaning}"))
    for other in CRITERIA.values():  # as WBIC beside the free energy that it approximates
        if other.variable != name and other.variable in result.data_vars:
            value = with_errors(
                result[other.variable], mcse=result.get(f"{other.variable}_mcse", math.nan)
            )
            gap = float(result[other.variable] - result[name])
            rows.append((other.title, f"{value}; {gap:+.1f} from the value above"))
    if "wbic_bound" in result:
        rows.append(
            (
                "Extrapolation",
                f"error about {float(result['wbic_bound']):.1f}, as far as the draws show",
            )
        )
    if "learning_coefficient" in result:
        rows.append(("Learning coefficient", _learning(result)))
    rows += [("Observations", _observations(result)), ("Draws", _draws(result))]
    if "elpd_loo" in result and "pareto_k" in result:
        rows.append(("PSIS-LOO", _loo(result)))
    indent = max(len(key) for key, _ in rows) + 2
    body = "\n".join(wrap(text, key.ljust(indent)) for key, text in rows)
    return assemble(heading(attrs), body, grid(rows, "left"), attrs)


def _learning(result: xr.Dataset) -> str:
    text = with_errors(result["learning_coefficient"], mcse=result["learning_coefficient_mcse"])
    half = f"{float(result['n_parameters']) / 2:g}" if "n_parameters" in result else "unknown"
    return (
        f"{text}; half the parameter count is {half}. A lower value means a singular model or "
        "informative priors."
    )


def _observations(result: xr.Dataset) -> str:
    attrs, n, absent = result.attrs, int(result["n_data_points"]), int(result["n_absent"])
    parts = [f"n = {n}, one per {attrs['unit']}" if attrs["unit"] else "one total per draw"]
    parts += [f"n = {n} as given"] if n > 1 and not attrs["unit"] else []
    parts.append(
        f"from {attrs['var_name']}" + (f" ({attrs['combine']})" if attrs["combine"] else "")
    )
    parts += [f"summed over {attrs['sum_dims']}"] if attrs["sum_dims"] else []
    parts += ["summed within groups"] if attrs["group_by"] else []
    parts += [f"{attrs['integrated']} integrated out"] if attrs.get("integrated") else []
    parts += [f"{absent} absent cells left out"] if absent else []
    return "; ".join(parts)


def _draws(result: xr.Dataset) -> str:
    r_hat, ess = float(result["r_hat"]), float(result["ess"])
    return (
        f"{result.sizes['chain']} x {result.sizes['draw']}; "
        f"R-hat {'unavailable' if math.isnan(r_hat) else f'{r_hat:.3f}'}, "
        f"ESS {'unavailable' if math.isnan(ess) else f'{ess:.0f}'}"
    )


def _loo(result: xr.Dataset) -> str:
    k = np.fmax.reduce(result["pareto_k"].values, axis=None)
    parts = ["no Pareto k" if np.isnan(k) else f"largest Pareto k {k:.2f}"]
    if "cross_check" in result.attrs:
        gap, allowed = float(result["loo_gap"]), float(result["loo_tolerance"])
        verdict = f"{result.attrs['cross_check']} (gap {abs(gap):.2f}, {allowed:.1f} allowed)"
        parts.insert(0, f"looic {-2 * float(result['elpd_loo']):.1f}, {verdict}")
    elif "elpd" not in result:
        parts.insert(0, f"elpd_loo {float(result['elpd_loo']):.1f}, which answers another question")
    return "; ".join(parts)


def of_table(table: pd.DataFrame) -> Summary:
    ranking, attrs = ranking_of(table), table.attrs
    filled = table.dropna(axis="columns", how="all")
    cells = [
        _cells(ranking, row, dict(zip(filled.columns, values, strict=True)))
        for row, values in zip(ranking.shown, filled.to_numpy(object), strict=True)
    ]
    columns = [printable(str(column)) for column in filled.columns]
    shown = pd.DataFrame(cells, [printable(row.name) for row in ranking.shown], columns)
    n, legend = attrs["n_data_points"], _legend(ranking, attrs["method"], columns)
    legend = f"{attrs.get('question', '')} {legend}".strip()
    title = f"Comparison by {heading(attrs)}" + (f", on {n} observations" if n > 1 else "")
    rows = grid([("", *shown), *shown.itertuples()], "right")
    markup = f'<div style="overflow-x:auto">{rows}</div><p>{escape(legend)}</p>'
    return assemble(title, f"{shown.to_string()}\n{wrap(legend, '')}", markup, words(ranking))


def _cells(ranking: Ranking, row: Row, values: dict[str, object]) -> list[str]:
    places, texts = row_decimals(ranking, row), []
    base = ranking.compared[ranking.reference]
    doubted = {"weight": has_doubts(ranking), "bayes_factor": row.doubtful or base.doubtful}
    for column, x in values.items():
        if isinstance(x, bool | np.bool_):
            text = "yes" if x else "no"
        elif not isinstance(x, float):
            text = printable(str(x))
        elif column == "bayes_factor":
            text = exponential(-row.cells["free_energy_diff"])
        elif math.isnan(x):
            text = "-"
        elif column == "bayes_factor_mcse":
            text = exponential(math.log(x)) if 0 < x < math.inf else "-"
        else:
            text = f"{x:z.{places[column]}f}" if column in places else f"{x:g}"
        texts.append(f"({text})" if doubted.get(column) else text)
    return texts


def _legend(ranking: Ranking, method: str, columns: list[str]) -> str:
    criterion, base = ranking.criterion, ranking.compared[ranking.reference].name
    parts = {
        criterion.variable: f"{criterion.variable} ({criterion.scale}): lower is better.",
        "elpd": "elpd: higher is better; se, dse and mcse are on its scale.",
        "bayes_factor": f"bayes_factor: of each model over {base!r}.",
        "weight": f"Weights: {method}.",
        "high_k": "high_k: observations for which PSIS-LOO fails.",
    }
    said = [text for column, text in parts.items() if column in columns]
    if has_doubts(ranking) and {"weight", "bayes_factor"} & set(columns):
        said.append("Numbers in brackets rest on a doubtful score.")
    return " ".join(said + ([f"Differences are from {base!r}."] if ranking.reference else []))
