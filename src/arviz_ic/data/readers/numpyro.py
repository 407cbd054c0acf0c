"""Reads NumPyro's `MCMC` object, which carries its model and that model's arguments."""

import sys
from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.models import SampledNumPyroModel


def read_numpyro(data: Any) -> dict[str, Any] | None:
    """The parts of a fit; None if this is something else."""
    infer = sys.modules.get("numpyro.infer")
    if infer is None or not isinstance(data, infer.MCMC):
        return None
    # NumPyro has no public way to tell whether it has run, or with which arguments.
    if data._states is None or data.last_state is data.post_warmup_state:
        raise ValueError("This MCMC has no draws from the posterior. Call its run() first.")
    if getattr(data.sampler, "model", None) is None:
        raise ValueError(
            "This MCMC sampled a potential_fn, which has no observations. Build its kernel from "
            "a model, as in NUTS(model), or pass the pointwise log-likelihood as an array."
        )
    model = SampledNumPyroModel(data.sampler.model, *data._args, **data._kwargs)
    model.last_state = data.last_state
    fields = data.get_extra_fields(group_by_chain=True)
    return {
        "posterior": _group(data.get_samples(group_by_chain=True)),
        "sample_stats": _group(
            {n: fields[n] for n in ("diverging", "potential_energy") if n in fields}
        ),
        "model": model,
    }


def _group(arrays: dict[str, Any]) -> xr.Dataset:
    group = xr.Dataset(
        {
            name: (
                ("chain", "draw", *(f"{name}_dim_{i}" for i in range(x.ndim - 2))),
                np.asarray(x),
            )
            for name, x in arrays.items()
        }
    )
    return group.assign_coords({d: np.arange(group.sizes[d]) for d in ("chain", "draw") if arrays})
