"""Looks through a model's parameters for effects that the user did not name."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
from scipy import sparse

from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.dependence import dependence, side_by_side
from arviz_ic.likelihood.integration.effect_units import MOST_EFFECTS
from arviz_ic.models.capabilities import Points
from arviz_ic.models.points import take

FEWEST_VALUES = 3  # of an effect


def crossed_effects(bound: BoundModel, named: Collection[str]) -> list[str]:
    """The other parameters of which each observation meets only a few values."""
    return [
        name
        for name, links in _links(bound, side_by_side, named)
        if links.nnz and links.sum(axis=1).max() <= links.shape[1] / FEWEST_VALUES
    ]


def own_effects(bound: BoundModel, select: Callable[[Points], Array]) -> dict[str, Array]:
    """The parameters of which no value serves two observations, and who has a value of each."""
    return {
        name: links.sum(axis=1) > 0
        for name, links in _links(bound, select, bound.model.imputed)
        if links.nnz and links.sum(axis=0).max() == 1
    }


def _links(
    bound: BoundModel, outputs: Callable[[Points], Array], skipped: Collection[str]
) -> Iterator[tuple[str, sparse.csr_array]]:
    """For each vector of which no output meets more than a few values, which output meets which."""
    for name, draws in bound.draws.items():
        if name in skipped or draws[0].size < FEWEST_VALUES or bound.constraints[name].discrete:
            continue

        def function(values: Array, name: str = name) -> Array:
            points = take(bound.draws, np.zeros(len(values), int))
            moved = {name: values.reshape(points[name].shape)}
            return outputs(bound.model.pointwise(points | moved))

        try:
            links = dependence(function, draws[0].ravel(), draws[-1].ravel(), MOST_EFFECTS)
        except ValueError:  # a mix of two draws is no correlation matrix, for instance
            continue
        if links is not None:
            yield name, links
