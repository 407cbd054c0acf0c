"""The effects of a NumPyro model."""

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np
from numpyro import distributions
from numpyro.distributions.transforms import biject_to
from numpyro.ops.provenance import eval_provenance

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.constraints import discrete
from arviz_ic.models.multilevel import Effects

if TYPE_CHECKING:
    from arviz_ic.models.numpyro.adapter import NumPyroAdapter


class NumPyroEffects(Effects):
    def __init__(self, adapter: NumPyroAdapter) -> None:
        self.adapter, self.sites = adapter, adapter.sites

    def at(self, points: Points, z: Array) -> tuple[Points, Points]:
        types = self.sites.types
        whole = {n: points[n].astype(types[n].dtype) for n in discrete(self.adapter.constraints)}
        return self.adapter._batched("own priors", self._at_one, whole, np.asarray(z, float))

    def _at_one(self, whole: Points, z: Any) -> tuple[Points, Points]:
        point = whole | self.sites.from_unconstrained(z)[0]
        log_probs, trace = self.sites.trace(point)
        priors = {name: log_probs[name] for name in whole}
        for name, shape in self.sites.z_shapes.items():
            fn, scale = trace[name]["fn"], trace[name]["scale"]
            while isinstance(fn, distributions.Independent):  # to_event only sums
                fn = fn.base_dist
            free = z[self.sites.places[name]].reshape(shape)
            jacobian = biject_to(fn.support).log_abs_det_jacobian(free, point[name])
            priors[name] = fn.log_prob(point[name]) * (1 if scale is None else scale) + jacobian
        return point, priors

    def parents(self, name: str) -> list[str]:
        def derived(**point: Any) -> Points:
            return self.sites.facts(point)["deterministics"]

        point = {key: jnp.zeros(x.shape, x.dtype) for key, x in self.sites.types.items()}
        return sorted(eval_provenance(derived, **point).get(name, ()))
