"""Joins the observations that share an effect into one, and labels it after that effect."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from arviz_ic.data.layout import Layout
from arviz_ic.data.units import Units
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.dependence import dependence
from arviz_ic.likelihood.integration.effect_units import MOST_EFFECTS
from arviz_ic.likelihood.integration.marginal import Marginal
from arviz_ic.likelihood.observations import Observations
from arviz_ic.models.points import take


def regrouped(observations: Observations, model: Marginal, effect: str) -> Units:
    """Observations that already hold whole units keep their layout."""
    before, links = observations.candidates, observations.likelihood.links
    owners = [model.owners[term][cells] for term, cells in links]
    owner, old, units = np.concatenate(owners), np.concatenate(before.indexes), model.units.size
    shared = owner >= 0
    pairs = np.ones(shared.sum(), bool), (owner[shared], units + old[shared])
    graph = sparse.coo_array(pairs, (units + before.layout.size,) * 2)
    count, joined = connected_components(graph, directed=False)
    if count == before.layout.size:
        return before
    if observations.choice.get("group_by") is not None:
        raise ValueError(
            f"group_by splits observations that share a value of {listing(model.shown)}, and so "
            "are not independent once it is integrated out. Leave group_by out, or give groups "
            "that hold whole units."
        )

    idle = _idle(observations)
    kept = before.without([(x < 0) & cells for x, cells in zip(owners, idle, strict=True)])
    old = np.concatenate(kept.indexes)
    # Each new observation is known by its first unit, or else by the observation that it was.
    first = np.unique(joined, return_index=True)[1]
    used = np.unique(joined[units + old[old >= 0]])
    indexes = [np.where(x >= 0, np.searchsorted(used, joined[units + x]), -1) for x in kept.indexes]
    return Units(_layout(observations, model, effect, first[used]), indexes)


def _idle(observations: Observations) -> list[Array]:
    """Padding and masked cells, which must not become observations of their own."""
    terms, found = observations.bound.at_checks, []
    for link, clues in zip(observations.likelihood.links, observations.clues, strict=True):
        values = terms[link.term].reshape(len(terms[link.term]), -1)[:, link.cells]
        sure = clues.missing == "keep" or (False if clues.sure is None else clues.sure)
        found.append(np.isnan(values).all(axis=0) | ((values == 0).all(axis=0) & ~np.asarray(sure)))
    return found


def _layout(observations: Observations, model: Marginal, effect: str, first: Array) -> Layout:
    """`first` counts through the units, and then through the observations as they were."""
    cells, units = observations.bound.cells[effect], model.units.size
    owner = _units_of_values(observations, model, effect).reshape(cells.shape)
    within = [  # such as the dim that tells a unit's intercept from its slope
        dim
        for axis, dim in enumerate(cells.sizes)
        if ((owner < 0) | (owner == owner.max(axis, keepdims=True))).all()
    ]
    owner = owner.max(tuple(list(cells.sizes).index(dim) for dim in within)).ravel()
    cells, place = cells.without(within), np.full(units + observations.candidates.layout.size, -1)
    place[owner[owner >= 0]] = np.flatnonzero(owner >= 0)
    if len(cells.sizes) == 1 and (place[first] >= 0).all():
        (dim,) = cells.sizes
        labels, dim = cells.index(dim)[place[first]], dim.removesuffix("__factor_dim")  # Bambi's
        return Layout({dim: len(first)}, {dim: labels})

    def label(number: int) -> str:
        if number >= units:
            return observations.candidates.layout.names(np.array([number - units]))[0]
        known = place[number] >= 0
        return f"{model.shown[0]}[{cells.names(place[[number]])[0]}]" if known else f"unit {number}"

    return Layout({"unit": len(first)}, {"unit": pd.Index(list(map(label, first)))})


def _units_of_values(observations: Observations, model: Marginal, effect: str) -> Array:
    """The unit of each of an effect's declared values, or -1."""
    slots, spread = model.units.slots, model.units.spread
    (z,), real = model.model.unconstrain(take(observations.bound.draws, [0])), slots >= 0

    def declared(x: Array) -> Array:
        moved = np.tile(z, (len(x), 1))
        moved[:, slots[real]] = x
        return model.model.constrain(moved)[effect].reshape(len(x), -1)

    links = dependence(declared, z[slots[real]], z[slots[real]] + spread[real], MOST_EFFECTS)
    owner = np.full(observations.bound.cells[effect].size, -1)
    if links is not None:
        owner[links.tocoo().row] = np.nonzero(real)[0][links.tocoo().col]
    return owner
