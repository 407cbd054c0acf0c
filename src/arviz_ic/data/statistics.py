"""The sampler's own statistics, which come in many shapes or not at all."""

import numpy as np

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
    stats = fit["sample_stats"]
    if name not in stats.data_vars or stats[name].dtype.kind not in "biuf":
        return None
    if "draw" not in stats[name].coords and "draw" not in stats[name].dims:
        return None
    values = Draws.of(stats[name]).at(samples)
    return values if values is not None and np.isfinite(values).all() else None
