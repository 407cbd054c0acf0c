"""A fit's observations with effects integrated out, in the units that share those effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arviz_ic.data.draws import Draws
from arviz_ic.engine.scanner import Scanner
from arviz_ic.engine.terms import Box, Reader, Term
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.bound import BoundModel, Link
from arviz_ic.likelihood.checks import check_prior
from arviz_ic.likelihood.computed import by_batches
from arviz_ic.likelihood.integration.effect_search import crossed_effects
from arviz_ic.likelihood.integration.marginal import Marginal
from arviz_ic.likelihood.integration.regrouping import regrouped
from arviz_ic.likelihood.observations import Observations
from arviz_ic.models.capabilities import Points, capable
from arviz_ic.models.constraints import Constraints
from arviz_ic.models.multilevel import Multilevel


@dataclass(frozen=True)
class BoundMarginal(BoundModel):
    model: Marginal

    @cached_property
    def constraints(self) -> Constraints:
        return self.model.model.constraints


def integrated(observations: Observations, wanted: Sequence[str]) -> Observations:
    likelihood, bound = observations.likelihood, observations.bound
    names = _free_effects(bound, wanted)
    check_prior(bound, observations.fit)  # as the effects' prior becomes part of the likelihood
    if any(clues.dropped.any() for clues in observations.clues):
        raise ValueError(
            "The cells that missing='drop' leaves out are still in the model, and would tell a "
            "new unit's effect. Fit the model to the observed rows alone."
        )
    model = Marginal(bound, names, scored_cells(observations))
    units = regrouped(observations, model, names[0])
    marginal = BoundMarginal(model, bound.draws, bound.cells, bound.samples)
    variables = _variables(marginal, bound.batch, likelihood.variables, likelihood.links)
    named = (variable for each in wanted for variable in model.effects.variables(each))
    shown = tuple(dict.fromkeys(map(model.effects.shown, named)))
    notes = [
        f"{listing(shown)} was integrated out, so this asks how well the model predicts a "
        "new unit, whose own effect is unknown."
    ]
    pairs = zip(likelihood.links, units.indexes, strict=True)
    held = np.concatenate([index[model.owners[term][cells] >= 0] for (term, cells), index in pairs])
    if alone := units.n - np.unique(held).size:
        notes.append(
            f"{alone} of the {units.n} observations depend on no effect, as where its predictor is "
            "0, and count on their own. group_by= joins them to their groups."
        )
    if crossed := [model.effects.shown(name) for name in crossed_effects(bound, names)]:
        notes.append(
            f"{listing(crossed)} also differs between observations, but was not named and stays "
            "conditional: the new unit is taken to meet the same values."
        )
    terms = [
        Term(variable.values, index.reshape(variable.cells.shape))
        for variable, index in zip(variables, units.indexes, strict=True)
    ]
    threads, cleanup = observations.choice.get("threads"), observations.scanner.cleanup
    return replace(
        observations,
        likelihood=replace(
            likelihood,
            variables=variables,
            notes=[*likelihood.notes, *notes],
            bound=marginal,
            integrated=shown,
            conditional=likelihood,
        ),
        candidates=units,
        scanner=Scanner(terms, units.layout.size, threads, cleanup),
    )


def _free_effects(bound: BoundModel, wanted: Sequence[str]) -> list[str]:
    """A derived effect, such as mu + tau * z, stands for the largest parameter behind it."""
    effects, found = capable(bound.model, Multilevel).effects(), []
    sizes = {name: cells.size for name, cells in bound.cells.items()}
    for name in (variable for each in wanted for variable in effects.variables(each)):
        parents = [name] if name in sizes else [x for x in effects.parents(name) if x in sizes]
        if not parents:
            known = [effects.shown(key) for key, size in sizes.items() if size > 1]
            choices = f"Choose from {listing(known, 20)}" if known else "It has no vector of them"
            raise ValueError(
                f"integrate names {name!r}, which is no effect of the model. {choices}."
            )
        found += [x for x in parents if sizes[x] == max(map(sizes.__getitem__, parents))]
    if whole := [name for name in found if bound.constraints[name].discrete]:
        raise ValueError(
            f"{listing(whole)} is discrete, and only continuous effects are integrated out. Sum "
            "it out in the model, as a mixture distribution does."
        )
    return list(dict.fromkeys(found))


def scored_cells(observations: Observations) -> Points:
    """Which of the model's flat cells count as observations."""
    terms = observations.bound.at_checks
    scored = {name: np.zeros(values[0].size, bool) for name, values in terms.items()}
    links, indexes = observations.likelihood.links, observations.candidates.indexes
    for (term, cells), index in zip(links, indexes, strict=True):
        scored[term][cells[index >= 0]] = True
    return scored


def _variables(bound: BoundModel, batch: int, like: list[Draws], links: list[Link]) -> list[Draws]:
    """The model's terms, in the cells of the variables that they replace."""
    evaluate = by_batches(bound)

    def variable(old: Draws, link: Link) -> Draws:
        def read(box: Box) -> Array:
            values = evaluate(box)[link.term]
            return values.reshape(len(values), -1).take(link.cells, axis=1).reshape(1, -1, *shape)

        shape = old.cells.shape
        reader = Reader(read, (*bound.samples.shape, *shape), (1, batch, *shape), by_draws=True)
        return replace(old, values=reader)

    return list(map(variable, like, links, strict=True))
