"""The sampler's own statistics, which come in many shapes or not at all."""

import numpy as np
import xarray as xr

from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import Fit
from arviz_ic.data.layout import Layout
from arviz_ic.data.variables import LOG_DENSITIES
from arviz_ic.kernels import Array


def log_density(fit: Fit, samples: Layout) -> Array | None:
    """The sampler's own log density at each draw, if it was kept. Converters differ on its sign."""
    return next(
        (values for name in LOG_DENSITIES if (values := statistic(fit, name, samples)) is not None),
        None,
    )


def statistic(fit: Fit, name: str, samples: Layout) -> Array | None:
    """One of the sampler's statistics, if it is there in a usable form."""
    stats = _after_warm_up(fit)
    if name not in stats.data_vars or stats[name].dtype.kind not in "biuf":
        return None
    if "draw" not in stats[name].coords and "draw" not in stats[name].dims:
        return None
    values = Draws.of(stats[name]).at(samples)
    return values if values is not None and np.isfinite(values).all() else None


def _after_warm_up(fit: Fit) -> xr.Dataset:
    """ArviZ leaves Stan's saved warm-up in the statistics, though not in the posterior."""
    stats, kept = fit.sample_stats, fit.posterior.sizes.get("draw", 0)
    warm_up = stats.sizes.get("draw", 0) - kept
    if (
        warm_up <= 0
        or not kept
        or "step_size" not in stats
        or "draw" not in stats["step_size"].dims
    ):
        return stats
    steps = Draws.of(stats["step_size"])
    values = steps.at(steps.samples)
    assert values is not None
    adapting = values != values[:, -1:]
    if not adapting[:, :warm_up].any() or adapting[:, warm_up:].any():
        return stats
    return stats.isel(draw=slice(warm_up, None)).assign_coords(draw=fit.posterior["draw"].values)
