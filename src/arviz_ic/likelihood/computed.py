"""A model together with a fit's draws, and the log-likelihood that follows from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import xarray as xr

from arviz_ic.data.draws import Draws
from arviz_ic.data.layout import Layout
from arviz_ic.engine.terms import Box, Reader
from arviz_ic.kernels import Array
from arviz_ic.models.protocol import Evaluation, Model, Points, count, take

BATCH = 2_000_000  # log-likelihood values computed at once
CHECKS = 4  # draws at which a model must reproduce the fit


@dataclass(frozen=True)
class Fitted:
    """A model with the draws of its free parameters, chains joined, in the order of `samples`."""

    model: Model
    draws: Points
    cells: dict[str, Layout]
    samples: Layout

    @classmethod
    def of(cls, model: Model, posterior: xr.Dataset, samples: Layout | None) -> "Fitted":
        if not posterior.data_vars:
            raise ValueError(
                "A model needs the draws of its parameters. Pass the whole fit, with its "
                "posterior group."
            )
        draws, cells = {}, {}
        for array in model.parameters(posterior).values():
            variable = Draws.of(array)
            samples = samples or variable.samples
            values = variable.at(samples)
            if values is None:
                raise ValueError(
                    f"The posterior has draws {variable.samples.sizes} but the log-likelihood "
                    f"has {samples.sizes}. Select the same draws in both, as fit.sel(...) does."
                )
            if not np.isfinite(values).all():
                raise ValueError(
                    f"The draws of {variable.name!r} are not all finite. If a chain was cut "
                    "short, trim the fit: fit.isel(draw=slice(length))."
                )
            draws[variable.name] = values.reshape(samples.size, *values.shape[2:])
            cells[variable.name] = variable.cells
        if samples is None or not draws:
            raise ValueError(
                "The model has none of the posterior's parameters. Pass the fit's own model."
            )
        return cls(model, draws, cells, samples)

    @property
    def checks(self) -> Array:
        return np.linspace(0, self.samples.size - 1, CHECKS).astype(int)

    @cached_property
    def at_checks(self) -> Evaluation:
        return self.model.evaluate(take(self.draws, self.checks))

    @property
    def batch(self) -> int:
        """How many points to evaluate at once."""
        cells = sum(values[0].size for values in self.at_checks.terms.values())
        return max(BATCH // max(cells, 1), 1)

    def evaluations(self, points: Points) -> Iterator[Evaluation]:
        for start in range(0, count(points), self.batch):
            yield self.model.evaluate(take(points, slice(start, start + self.batch)))


def computed(fitted: Fitted, observed: xr.Dataset) -> dict[str, Draws]:
    """The model's log-likelihood terms, evaluated a batch of draws at a time when read."""
    model, (chains, draws) = fitted.model, fitted.samples.shape

    @lru_cache(maxsize=1)  # the variables of one batch are read one after another
    def evaluate(chain: int, start: int, stop: int) -> Points:
        return model.evaluate(take(fitted.draws, chain * draws + np.arange(start, stop))).terms

    def variable(name: str, shape: tuple[int, ...]) -> Draws:
        def read(box: Box) -> Array:
            return evaluate(box[0].start, box[1].start, box[1].stop)[name][None]

        cells = model.labelled(name, np.zeros(shape))
        if not cells.coords and name in observed.data_vars and observed[name].shape == shape:
            cells = observed[name]
        reader = Reader(read, (chains, draws, *shape), (1, fitted.batch, *shape), by_draws=True)
        return Draws(name, reader, fitted.samples, Layout.of(cells))

    return {name: variable(name, x.shape[1:]) for name, x in fitted.at_checks.terms.items()}
