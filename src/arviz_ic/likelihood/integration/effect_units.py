"""Sorts effects, and the cells and priors that depend on them, into independent units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel
from arviz_ic.likelihood.dependence import changed, dependence, side_by_side
from arviz_ic.models.capabilities import Density, Points
from arviz_ic.models.multilevel import Effects, NormalEffects
from arviz_ic.models.points import evenly, take

MOST_EFFECTS = 3  # of one unit; each multiplies the number of nodes
PROBES = 2  # draws at which the structure is found; `_holds` tries it at all the others
SAMPLE = 64  # draws that stand for the posterior


@dataclass(frozen=True, kw_only=True)
class EffectUnits:
    """A cell's unit is -1 if it depends on no effect."""

    slots: Array  # (unit, effect): the place in z, or -1 where a unit has fewer effects
    spread: Array  # (unit, effect): the posterior sd
    of_terms: Points  # the unit of each flat cell
    of_priors: Points

    @property
    def size(self) -> int:
        return len(self.slots)

    def moved(self, z: Array, x: Array) -> Array:
        """`z`, changed in place to hold the (point, unit, effect) values `x`."""
        z[:, self.slots[self.slots >= 0]] = x[:, self.slots >= 0]
        return z


def effect_units(
    bound: BoundModel, model: Density, effects: Effects, names: list[str], scored: Points
) -> EffectUnits:
    """`scored` says of each term's flat cells which count as observations."""
    points = evenly(bound.draws, SAMPLE)
    z, shown = model.unconstrain(points), [effects.shown(name) for name in names]
    others = {name: np.roll(points[name], 1, axis=0) for name in names}
    (places,) = np.nonzero(changed(z, model.unconstrain(points | others)).any(axis=0))

    def outputs(rows: Array, x: Array) -> tuple[Points, Points]:
        at = z[rows]
        at[:, places] = x
        moved, priors = effects.at(take(points, rows), at)
        terms = model.pointwise(moved)
        if isinstance(effects, NormalEffects):  # effects are tied if one moves another's slope
            return terms, {"slopes": effects.prior_gradient(at)[:, places]}
        return terms, {name: x for name, x in priors.items() if name not in dropped}

    def table(rows: Array, x: Array) -> Array:
        return side_by_side(*outputs(rows, x))

    dropped, x = _only_imputed(bound), z[:, places]
    links = _links(table, x) if places.size else None
    if links is None:
        raise _tied(shown)
    _, component = connected_components(links.T @ links, directed=False)
    owner = np.full(links.shape[0], -1)
    owner[links.tocoo().row] = component[links.tocoo().col]
    if np.bincount(component).max() > MOST_EFFECTS or not _holds(table, x, component, owner):
        raise _tied(shown)

    terms, priors = outputs(np.zeros(1, int), x[:1])
    sizes = [values.size for values in (*terms.values(), *priors.values())]
    owners = np.split(owner, np.cumsum(sizes)[:-1])
    used = np.unique(np.concatenate([o[scored[n]] for n, o in zip(terms, owners, strict=False)]))
    used = used[used >= 0]
    if used.size < 2:
        raise _no_units(shown, used.size)
    number = np.full(component.max() + 2, -1)  # the last entry serves the owner -1
    number[used] = np.arange(used.size)
    slots, spread = _by_unit(number[component], places, -1), np.maximum(z.std(axis=0), 1e-9)
    return EffectUnits(
        slots=slots,
        spread=np.where(slots >= 0, spread[slots], 1.0),
        of_terms={name: number[o] for name, o in zip(terms, owners, strict=False)},
        of_priors={name: number[o] for name, o in zip(priors, owners[len(terms) :], strict=True)},
    )


def _only_imputed(bound: BoundModel) -> list[str]:
    """Imputed outcomes on which no term depends. Their own density integrates to 1."""
    at, found = take(bound.draws, bound.checks), []
    for name in bound.model.imputed:
        swapped = bound.model.pointwise(at | {name: at[name][::-1]})
        if not changed(side_by_side(bound.at_checks), side_by_side(swapped)).any():
            found.append(name)
    return found


def _links(table: Callable[[Array, Array], Array], x: Array) -> sparse.csr_array | None:
    """Which output moves with which effect, on the way to its furthest draw."""
    links = None
    for row in np.linspace(0, len(x) - 1, PROBES).astype(int):
        there = np.take_along_axis(x, np.abs(x - x[row]).argmax(axis=0)[None], axis=0)[0]

        def function(values: Array, row: int = row) -> Array:
            return table(np.full(len(values), row), values)

        if (found := dependence(function, x[row], there, MOST_EFFECTS)) is None:
            return None
        links = found if links is None else links + found
    return links


def _holds(
    table: Callable[[Array, Array], Array], x: Array, component: Array, owner: Array
) -> bool:
    """Whether, at every draw, each output ignores the effects of a random half of the others."""
    rng, other = np.random.default_rng(0), np.roll(x, len(x) // 2, axis=0)
    for rows in np.array_split(np.arange(len(x)), 8):  # so that little is held at once
        chosen = rng.random((rows.size, component.max() + 2)) < 0.5
        chosen[:, -1] = False
        neither, both = table(rows, x[rows]), table(rows, other[rows])
        half = table(rows, np.where(chosen[:, component], other[rows], x[rows]))
        if changed(np.where(chosen[:, owner], both, neither), half).any():
            return False
    return True


def _by_unit(unit: Array, values: Array, fill: int) -> Array:
    """A row of values for each unit."""
    order = np.argsort(unit, kind="stable")[np.count_nonzero(unit < 0) :]
    position = np.arange(order.size) - np.searchsorted(unit[order], unit[order])
    rows = np.full((unit.max() + 1, position.max() + 1), fill)
    rows[unit[order], position] = values[order]
    return rows


def _tied(names: list[str]) -> ValueError:
    return ValueError(
        f"{listing(names)} cannot be integrated out one unit at a time: the prior or the "
        f"likelihood ties more than {MOST_EFFECTS} of the values together, as spatial, "
        "random-walk, zero-sum, crossed and nested effects do. Name the effects of one grouping "
        "only, if those are independent. Otherwise leave whole groups out by refitting: "
        "azic.kfold(fit, model, group_by=...)."
    )


def _no_units(names: list[str], found: int) -> ValueError:
    fault = "is shared by all observations that depend on it" if found else "moves no observation"
    return ValueError(
        f"{listing(names)} {fault}, so it is no effect of a group or a row. Name the parameter "
        "that has a value for each group, and on which the likelihood depends directly."
    )
