"""A model together with the draws that a fit has of its parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from arviz_ic.data.draws import Draws
from arviz_ic.data.layout import Layout
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Model, Points, Weights
from arviz_ic.models.constraints import Constraints, constraints_of
from arviz_ic.models.points import batch_size, batches, take

CHECKS = 4  # draws at which a model must reproduce the fit


class Link(NamedTuple):
    """Where a variable's cells are in the model."""

    term: str
    cells: Array  # the term's flat cell for each of the variable's


@dataclass(frozen=True)
class BoundModel:
    """A model with the draws of its free parameters, chains joined, in the order of `samples`."""

    model: Model
    draws: Points
    cells: dict[str, Layout]
    samples: Layout

    @classmethod
    def of(cls, model: Model, posterior: xr.Dataset, samples: Layout | None) -> BoundModel:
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
    def at_checks(self) -> Points:
        """The terms at the draws that are checked."""
        return self.model.pointwise(take(self.draws, self.checks))

    @cached_property
    def unpadded(self) -> Weights:
        """A weight of 0 for the cells that are NaN at every draw, and 1 for the rest."""
        return {name: 1.0 * ~np.isnan(x).all(axis=0) for name, x in self.at_checks.items()}

    @cached_property
    def constraints(self) -> Constraints:
        return constraints_of(self.model, self.draws)

    @property
    def batch(self) -> int:
        """How many points to evaluate at once."""
        return batch_size(sum(values[0].size for values in self.at_checks.values()))

    def pointwise(self, points: Points) -> Iterator[Points]:
        """The terms, a batch of points at a time."""
        return map(self.model.pointwise, batches(points, self.batch))
