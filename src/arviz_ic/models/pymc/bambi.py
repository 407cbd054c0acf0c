"""Bambi: its PyMC model, with the draws put back into that model's terms."""

import copy
from collections.abc import Iterator
from typing import Any

import pandas as pd
import xarray as xr
from bambi.utils import get_aliased_name
from pytensor.graph.traversal import ancestors

from arviz_ic.models.multilevel import Effects
from arviz_ic.models.pymc.adapter import PyMCAdapter
from arviz_ic.models.pymc.multilevel import BambiEffects, group_terms

MARK = "modeling_interface"


class BambiAdapter(PyMCAdapter):
    """Bambi samples a centred intercept and standardised group offsets, but reports neither."""

    def __init__(self, model: Any, posterior: xr.Dataset) -> None:
        if not model.built:
            model = copy.copy(model)
            model.build()
        components = model.backend.distributional_components
        self.table, self.components = model.data, components.values()
        self.design = components[model.family.likelihood.parent].component.design
        super().__init__(model.backend.model)
        centred = any(c.design_matrix_without_intercept is not None for c in self.components)
        if centred and posterior.data_vars and posterior.attrs.get(MARK) != "bambi":
            raise ValueError(
                "These draws did not come from Bambi's fit(), so it is unknown whether their "
                "intercept is centred. For raw draws, as from a variational approximation, pass "
                f"model.backend.model. For Bambi's, restore posterior.attrs[{MARK!r}] = 'bambi'."
            )

    def rows(self) -> pd.DataFrame:
        return self.table.dropna(subset=list(self.design.data.columns))

    def parameters(self, posterior: xr.Dataset) -> xr.Dataset:
        for offset, effect, scale in self._offsets():
            if offset not in posterior and {effect, scale} <= posterior.keys():
                posterior = posterior.assign({offset: posterior[effect] / posterior[scale]})
        return self._shift_intercepts(super().parameters(posterior), +1)

    def reported(self, parameters: xr.Dataset) -> xr.Dataset:
        for offset, effect, scale in self._offsets():
            if scale in parameters:
                parameters = parameters.assign({effect: parameters[offset] * parameters[scale]})
        return self._shift_intercepts(parameters, -1).assign_attrs({MARK: "bambi"})

    def effects(self) -> Effects:
        return BambiEffects(self, group_terms(self.components))

    def _offsets(self) -> Iterator[tuple[str, str, str]]:
        """The names in each effect = offset x scale."""
        for effect in self.model.deterministics:
            offset = f"{effect.name}_offset"
            if offset in self.names:
                others = [rv for rv in self.model.unobserved_RVs if rv is not effect]
                parents = {rv.name for rv in ancestors([effect], others) if rv in others}
                (scale,) = parents - {offset}
                yield offset, effect.name, scale

    def _shift_intercepts(self, draws: xr.Dataset, sign: int) -> xr.Dataset:
        for component in self.components:
            if component.design_matrix_without_intercept is None:  # nothing was centred
                continue
            name = get_aliased_name(component.component.intercept_term)
            intercept = draws[name]
            for term in component.component.common_terms.values():
                slope = get_aliased_name(term)
                dims = self.model.named_vars_to_dims[slope][:1] if term.coords else ()
                means = term.data.mean(axis=0).reshape((-1,) * len(dims))
                intercept = intercept + sign * (draws[slope] * xr.Variable(dims, means)).sum(dims)
            draws = draws.assign({name: intercept})
        return draws
