"""The log-likelihood that a model gives at the fit's draws."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import xarray as xr

from arviz_ic.data.draws import Draws
from arviz_ic.data.layout import Layout
from arviz_ic.engine.terms import Box, Reader
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.models.capabilities import Points
from arviz_ic.models.points import take

BATCHES = 4  # read at once, so that the pieces written to the scratch file are not tiny


def computed(bound: BoundModel, observed: xr.Dataset) -> dict[str, Draws]:
    """The model's log-likelihood terms, evaluated a batch of draws at a time when read."""
    evaluate = by_batches(bound)

    def variable(name: str, shape: tuple[int, ...]) -> Draws:
        cells = bound.model.labelled(name, np.zeros(shape))
        if not cells.coords and name in observed.data_vars and observed[name].shape == shape:
            cells = observed[name]
        reader = Reader(
            lambda box: evaluate(box)[name][None],
            (*bound.samples.shape, *shape),
            (1, BATCHES * bound.batch, *shape),
            by_draws=True,
            precision=bound.model.precision,
        )
        return Draws(name, reader, bound.samples, Layout.of(cells))

    return {name: variable(name, x.shape[1:]) for name, x in bound.at_checks.items()}


def by_batches(bound: BoundModel) -> Callable[[Box], Points]:
    """A function that gives the model's terms at some consecutive draws of one chain."""
    _, draws = bound.samples.shape

    @lru_cache(maxsize=1)  # the variables of one batch are read one after another
    def evaluate(chain: int, start: int, stop: int) -> Points:
        return bound.model.pointwise(take(bound.draws, chain * draws + np.arange(start, stop)))

    return lambda box: evaluate(box[0].start, box[1].start, box[1].stop)
