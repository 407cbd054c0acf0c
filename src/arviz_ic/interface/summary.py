"""Results and tables in plain words, rounded to the digits that their errors support."""

import html
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.results.criterion import CRITERIA
from arviz_ic.results.criterion import heading as title

WIDTH = 100
PADDING = "vertical-align:top;padding:2px 14px 2px 0"


class Summary(str):
    """Text that shows as itself on a terminal and as HTML in a notebook."""

    markup: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.markup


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


def of_result(result: xr.Dataset) -> Summary:
    attrs, criterion = result.attrs, result.attrs["criterion"]
    name = CRITERIA[criterion].variable
    value = with_errors(result[name], result.get(f"{name}_se", math.nan), result[f"{name}_mcse"])
    rows = [(CRITERIA[criterion].title, f"{value}; {CRITERIA[criterion].scale}, lower is better")]
    if "elpd" in result:
        rows.append(("elpd", f"{with_errors(result['elpd'], result['se'])}; higher is better"))
    if "p" in result:
        meaning = "b, the correction for bias" if criterion == "bpic" else "effective parameters"
        rows.append(("p", f"{float(result['p']):.1f} {meaning}"))
    if criterion == "free_energy" and "wbic" in result:
        gap = float(result["wbic"] - result["free_energy"])
        value = with_errors(result["wbic"], mcse=result["wbic_mcse"])
        rows.append(("WBIC", f"{value}; {gap:+.1f} from the free energy that it approximates"))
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
    if "elpd_loo" in result:
        rows.append(("PSIS-LOO", _loo(result)))
    indent = max(len(key) for key, _ in rows) + 2
    body = "\n".join(_wrap(text, key.ljust(indent)) for key, text in rows)
    return _assemble(title(attrs), body, _grid(rows, "left"), attrs)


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
    attrs = table.attrs
    name = CRITERIA[attrs["criterion"]].variable
    spread = [table[column].min() for column in ("se", "mcse") if column in table]
    places = {"p": 1, "mcse": decimals(table["mcse"].max()), "p_worse": 2, "weight": 2}
    if "dse" in table:  # a difference is often known far better than either score
        paired = decimals(table["dse"].iloc[1:].min(), table["mcse"].max())
        places |= dict.fromkeys(("elpd_diff", "dse"), max(paired, 1))
    shown = pd.DataFrame(index=[printable(str(model)) for model in table.index])
    for column, values in table.items():
        if column == "warning":
            shown[column] = np.where(values, "yes", "no")
        elif values.dtype.kind == "f":
            digits = 0 if "rank" in column else places.get(column, max(decimals(*spread), 1))
            shown[column] = ["-" if np.isnan(x) else f"{x:z.{digits}f}" for x in values]
        else:
            shown[column] = values.to_numpy()
    n = attrs["n_data_points"]
    heading = f"Comparison by {title(attrs)}" + (f", on {n} observations" if n > 1 else "")
    legend = f"{name} ({CRITERIA[attrs['criterion']].scale}): lower is better."
    legend += (
        " elpd: higher is better; se, dse and mcse are on its scale." if "elpd" in table else ""
    )
    legend += f" Weights: {attrs['method']}." if attrs["method"] else ""
    grid = _grid([("", *shown), *shown.itertuples()], "right")
    markup = f'<div style="overflow-x:auto">{grid}</div><p>{_escape(legend)}</p>'
    return _assemble(heading, f"{shown.to_string()}\n{_wrap(legend, '')}", markup, attrs)


def _assemble(heading: str, body: str, markup: str, attrs: dict[Any, Any]) -> Summary:
    text, markup = [heading, body], f"<p><strong>{_escape(heading)}</strong></p>{markup}"
    for label, key in (("Notes", "notes"), ("Doubtful", "reasons")):
        if sentences := attrs[key].splitlines():
            text += ["", f"{label}:", *(_wrap(sentence, "- ") for sentence in sentences)]
            markup += f"<p><strong>{label}</strong></p><ul>{_items(sentences)}</ul>"
    summary = Summary("\n".join(text))
    # These classes keep MathJax from reading a $ in a name as the start of a formula.
    summary.markup = f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
    return summary


def _grid(rows: Iterable[Sequence[object]], align: str) -> str:
    """A table whose rows start with their heading."""
    lines = []
    for heading, *cells in rows:
        line = f'<th style="text-align:left;{PADDING}">{_escape(heading)}</th>'
        line += "".join(
            f'<td style="text-align:{align};{PADDING}">{_escape(x)}</td>' for x in cells
        )
        lines.append(f"<tr>{line}</tr>")
    return f"<table>{''.join(lines)}</table>"


def _items(sentences: Iterable[str]) -> str:
    return "".join(f"<li>{_escape(sentence)}</li>" for sentence in sentences)


def _escape(text: object) -> str:
    return html.escape(printable(str(text)))


def printable(text: str) -> str:
    """Names must not steer a terminal, or ask a font for a control character."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _wrap(text: str, start: str) -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )
