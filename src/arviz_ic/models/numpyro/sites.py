"""A NumPyro model as JAX functions of one point."""

import itertools
import math
from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import distributions, handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer import init_to_uniform
from numpyro.infer.util import compute_log_probs, constrain_fn
from numpyro.ops.provenance import eval_provenance

from arviz_ic.errors import listing
from arviz_ic.models.capabilities import Points
from arviz_ic.models.numpyro import priors
from arviz_ic.models.numpyro.sums import Enumeration, LogProbs


class Sites:
    """`drawn` names the variables that have draws; other discrete sites are summed out."""

    def __init__(self, fn: Callable[[], Any], drawn: Collection[str], fixed_params: bool) -> None:
        self.fn = lambda: handlers.seed(fn, 0)()
        jax.eval_shape(lambda: self._survey(drawn, fixed_params))  # nothing is computed
        ends = [0, *itertools.accumulate(map(math.prod, self.z_shapes.values()))]
        spans = itertools.starmap(slice, itertools.pairwise(ends))
        self.places = dict(zip(self.z_shapes, spans, strict=True))
        self.size = ends[-1]

    def _survey(self, drawn: Collection[str], fixed_params: bool) -> None:
        """Note what each site is."""
        unset = []

        def anywhere(site: dict[str, Any]) -> Any:
            if site["type"] == "param" and site["value"] is None:
                unset.append(site["name"])
            return init_to_uniform(site)

        sites = handlers.trace(handlers.substitute(self.fn, substitute_fn=anywhere)).get_trace()
        _refuse_unscorable(sites, [] if fixed_params else unset)
        sampled = {name: site for name, site in sites.items() if site["type"] == "sample"}
        latent = {name: site for name, site in sampled.items() if not site["is_observed"]}
        self.terms = [name for name in sampled if name not in latent]
        self.factors = [n for n in self.terms if priors.is_a(sites[n]["fn"], distributions.Unit)]
        hidden = {
            name: site
            for name, site in latent.items()
            if name not in drawn and site["fn"].has_enumerate_support and _from_zero(site["fn"])
        }
        free = {name: site for name, site in latent.items() if name not in hidden}
        point = {name: site["value"] for name, site in free.items()}
        self.enumeration = Enumeration(hidden, self._given(point), self.terms)
        self.types = {name: priors.type_of(site) for name, site in free.items()}
        self.constraints = {n: priors.constraint(site["fn"].support) for n, site in free.items()}
        self.improper = [
            n for n, site in free.items() if priors.is_a(site["fn"], distributions.ImproperUniform)
        ]
        self.normalised = all(priors.normalised(site) for site in free.values())
        self.z_shapes = {
            name: jnp.shape(biject_to(site["fn"].support).inv(site["value"]))
            for name, site in free.items()
            if not self.constraints[name].discrete
        }

    def trace(self, point: Points) -> tuple[Points, dict[str, Any]]:
        """Each site's log density, and the sites, with enumerated ones at any value."""
        values = self.enumeration.filled({}) | point
        return compute_log_probs(self.fn, (), {}, values, sum_log_prob=False)

    def _given(self, point: Points) -> LogProbs:
        return lambda states: compute_log_probs(self.fn, (), {}, states | point, False)[0]

    def pointwise(self, point: Points) -> Points:
        log_probs = self.trace(point)[0] | self.enumeration.summed_out(self._given(point))
        return {name: log_probs[name] for name in self.terms}

    def from_declared(self, point: Points) -> tuple[Any, Any]:
        """z, and the log prior."""
        log_probs, sites = self.trace(point)
        z = [biject_to(sites[n]["fn"].support).inv(point[n]).ravel() for n in self.z_shapes]
        return jnp.concatenate([jnp.zeros(0), *z]), sum(log_probs[n].sum() for n in self.types)

    def from_unconstrained(self, z: Any) -> tuple[Points, Any, Any]:
        """The continuous parameters, the log prior and the log Jacobian."""
        parts = {name: z[place].reshape(self.z_shapes[name]) for name, place in self.places.items()}
        given_states = handlers.substitute(self.fn, self.enumeration.filled({}))
        point = constrain_fn(given_states, (), {}, parts)
        log_probs, sites = self.trace(point)
        jacobian = sum(
            biject_to(sites[name]["fn"].support).log_abs_det_jacobian(x, point[name]).sum()
            for name, x in parts.items()
        )
        return point, sum(log_probs[name].sum() for name in self.types), jacobian

    def effects(self) -> list[str]:
        """The sites whose scale depends on earlier sites. A step of `scan` depends on itself."""
        reads = eval_provenance(lambda **point: self._locs_and_scales(point), **self.types)
        order = list(self.types)
        return [
            name
            for number, name in enumerate(order)
            if name in reads
            and reads[name][1]
            and {*reads[name][0], *reads[name][1]} <= {*order[:number]}
        ]

    def effect_priors(self, z: Any) -> dict[str, tuple[Any, Any]]:
        return self._locs_and_scales(self.from_unconstrained(z)[0])

    def _locs_and_scales(self, point: Points) -> dict[str, tuple[Any, Any]]:
        sites = self.trace(point)[1]
        return {name: x for name in self.types if (x := priors.loc_and_scale(sites[name]))}

    def outline(self, point: Points) -> Any:
        """One pass that touches whatever any other function here depends on."""
        log_probs, sites = self.trace(point)
        values = {
            n: x["value"] for n, x in sites.items() if x["type"] in ("sample", "deterministic")
        }
        supports = {
            name: biject_to(sites[name]["fn"].support)(jnp.zeros(shape))
            for name, shape in self.z_shapes.items()
        }
        return log_probs, values, supports

    def facts(self, point: Points) -> dict[str, Points]:
        """The observed values and the deterministics."""
        _, sites = self.trace(point)
        data = [name for name in self.terms if name not in self.factors]
        return {
            "observed": {name: jnp.asarray(sites[name]["value"]) for name in data},
            "deterministics": {
                name: jnp.asarray(site["value"])
                for name, site in sites.items()
                if site["type"] == "deterministic" and not self.enumeration.types
            },
            "checks": {"separable": self.enumeration.separable(self._given(point))},
        }


def _from_zero(fn: Any) -> bool:
    """Whether the enumerated values are 0, 1, 2 and so on."""
    return not priors.is_a(fn, distributions.DiscreteUniform)


def _refuse_unscorable(sites: dict[str, Any], unset: list[str]) -> None:
    plates = [site["args"] for site in sites.values() if site["type"] == "plate"]
    if any(subsample not in (None, size) for size, subsample in plates):
        raise ValueError("The model subsamples a plate. Pass it without subsample_size.")
    observed = {name: site for name, site in sites.items() if site.get("is_observed")}
    if scaled := [name for name, site in observed.items() if site["scale"] is not None]:
        raise ValueError(
            f"{listing(scaled)} is under handlers.scale, which the stored log-likelihood "
            "ignores. To score the weighted terms, write them as a numpyro.factor and name "
            "it with var_name=."
        )
    if unset:
        raise ValueError(
            f"{listing(unset)} is a numpyro.param, whose learnt value is not among the draws. "
            "Pass azic.NumPyroModel(numpyro.handlers.substitute(model, data=svi_result.params), "
            "...). After MCMC, which leaves it at its initial value, substitute that value."
        )
