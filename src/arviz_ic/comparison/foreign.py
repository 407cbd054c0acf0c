"""ArviZ's pointwise ELPDData, with as much of a result as a comparison needs."""

from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from arviz_ic.data.fit import ARVIZ_0
from arviz_ic.kernels.pareto import k_limit
from arviz_ic.results.builder import lines, provenance
from arviz_ic.results.criterion import CRITERIA
from arviz_ic.results.estimate import standard_error

OUR_NAMES = {"loo_kfold": "kfold", "lfo_cv": "lfo"}
SCALES = {"log": 1, "negative_log": -1, "deviance": -2}


def is_elpd_data(value: object) -> bool:
    return isinstance(value, az.ELPDData)


def as_result(data: Any) -> xr.Dataset:
    """It has no observed values to check, and no Monte Carlo error."""
    kind, fields = _fields(data)
    if (criterion := CRITERIA.get(OUR_NAMES.get(kind, kind))) is None:
        raise ValueError(f"ArviZ's {kind!r} has no counterpart here. Pass the fit instead.")
    if fields.get("elpd_i") is None:
        raise ValueError("This ELPDData has no pointwise values. Compute it with pointwise=True.")
    elpd_i = xr.DataArray(fields["elpd_i"]).astype(float) / SCALES[fields["scale"]]
    elpd, values = float(fields["elpd"]) / SCALES[fields["scale"]], elpd_i.values.ravel()
    # The tolerance allows for ArviZ's sums in float32.
    if not (np.isfinite(values).all() and np.isclose(values.sum(), elpd, rtol=1e-4, atol=1e-4)):
        raise ValueError(
            "This ELPDData's pointwise values do not add up to its elpd, as after subsampling, "
            "an edit, or NaN in the log-likelihood. Pass the fit instead."
        )
    name, elpd, se = criterion.variable, values.sum(), standard_error(values)
    variables = {name: -2 * elpd, f"{name}_se": 2 * se, "elpd": elpd, "se": se, "elpd_i": elpd_i}
    variables |= {"p": float(fields["p"]), "n_data_points": values.size}
    good_k, reasons = fields.get("good_k") or k_limit(int(fields["n_samples"])), []
    if kind == "loo":
        variables["elpd_loo"] = elpd
    if fields.get("pareto_k") is not None:
        k = np.ravel(fields["pareto_k"])
        variables["pareto_k"] = ("pareto_k_place", k)
        if high := np.count_nonzero(k > good_k):
            reasons.append(
                f"ArviZ's Pareto k is above {good_k:.2f} (up to {np.nanmax(k):.2f}) for {high} of "
                f"{k.size} observations. Pass the fit, and its model, to azic.loo."
            )
    if fields["warning"] and not reasons:
        reasons.append("ArviZ warned about this estimate. Pass the fit to learn why.")
    attrs = provenance(criterion.name, "ArviZ") | {"reasons": lines(reasons), "good_k": good_k}
    attrs |= dict.fromkeys(("left_out", "fingerprint", "observed_type"), "")
    return xr.Dataset(variables | {"warning": bool(reasons)}, attrs=attrs)


def _fields(data: Any) -> tuple[str, dict[str, Any]]:
    """The kind of estimate, and its parts by the names that ArviZ 1.x gives them."""
    if not ARVIZ_0:
        return data.kind, vars(data)
    kind = data.index[0].removeprefix("elpd_")
    names = {data.index[0]: "elpd", f"p_{kind}": "p", f"{kind}_i": "elpd_i"}
    return kind, {names.get(key, key): value for key, value in data.items()}
