"""The effects of a PyMC or Bambi model."""

from typing import TYPE_CHECKING, Any

from pytensor.graph.traversal import ancestors

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.constraints import discrete
from arviz_ic.models.multilevel import Effects
from arviz_ic.models.pymc.batches import Batched

if TYPE_CHECKING:
    from arviz_ic.models.pymc.adapter import PyMCAdapter

FEW_PARAMETERS = 500  # NumPy evaluates the priors of this many sooner than they are compiled


class PyMCEffects(Effects):
    def __init__(self, adapter: PyMCAdapter) -> None:
        self.adapter, self.model = adapter, adapter.model

    def at(self, points: Points, z: Array) -> tuple[Points, Points]:
        adapter, graph = self.adapter, self.adapter._free
        inputs, outputs = [graph.z, *graph.discrete], [*graph.continuous, *graph.own_priors]
        light = adapter.size <= FEW_PARAMETERS
        function = adapter._kept("own priors", lambda: Batched(inputs, outputs, light=light))
        whole = discrete(adapter.constraints)
        found = function(z, *(points[name] for name in whole))
        values = dict(zip((n for n in adapter.names if n not in whole), found, strict=False))
        priors = dict(zip(adapter.names, found[len(values) :], strict=True))
        return points | values, priors

    def parents(self, name: str) -> list[str]:
        derived = [x for x in self.model.deterministics if x.name == name]
        free = self.model.free_RVs
        return [x.name for x in ancestors(derived, blockers=free) if x in free]


class BambiEffects(PyMCEffects):
    """`groups` maps each group-specific term's variable to its name in the formula."""

    def __init__(self, adapter: PyMCAdapter, groups: dict[str, str]) -> None:
        super().__init__(adapter)
        self.groups = groups

    def variables(self, name: str) -> list[str]:
        wanted = _bare(name)
        return [
            variable
            for variable, term in self.groups.items()
            if wanted in (_bare(variable), _bare(term).rpartition("|")[2])
        ] or [name]

    def shown(self, name: str) -> str:
        term = name.removesuffix("_offset")
        return term if term in self.groups else name


def group_terms(components: Any) -> dict[str, str]:
    """For `BambiEffects`, from the distributional components of a built model."""
    terms = (term for each in components for term in each.component.group_specific_terms.values())
    return {term.alias or term.name: term.name for term in terms}


def _bare(term: str) -> str:
    """`(1 | school)` as Bambi names it, and `C(school)` as `school`."""
    text = term.replace(" ", "")
    text = text[1:-1] if text.startswith("(") and text.endswith(")") else text
    effect, bar, group = text.rpartition("|")
    return effect + bar + (group[2:-1] if group.startswith("C(") else group)
