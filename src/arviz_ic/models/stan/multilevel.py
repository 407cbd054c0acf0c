"""The effects of a Stan program."""

from typing import TYPE_CHECKING

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.multilevel import NormalEffects

if TYPE_CHECKING:
    from arviz_ic.models.stan.adapter import StanAdapter


class StanEffects(NormalEffects):
    def __init__(self, adapter: StanAdapter) -> None:
        self.adapter = adapter

    def at(self, points: Points, z: Array) -> tuple[Points, Points]:
        return self.adapter.constrain(z), {}

    def prior_gradient(self, z: Array) -> Array:
        prior = self.adapter._weighted.setting(dict.fromkeys(self.adapter.terms, 0.0))
        return self.adapter._derived.log_density(z, prior, jacobian=True)[1]

    def parents(self, name: str) -> list[str]:
        program = self.adapter._roles.program
        derived = program.declared("transformed parameters", "generated quantities")
        sources = program.sources([derived[name]] if name in derived else [])
        return [key for key, x in program.declared("parameters").items() if x in sources]
