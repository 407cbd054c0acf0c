"""Sums out a NumPyro model's enumerated sites, where each value belongs to one observation."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from numpyro.ops.provenance import eval_provenance

from arviz_ic.errors import listing
from arviz_ic.models.capabilities import Points
from arviz_ic.models.numpyro.priors import type_of

MOST_STATES = 1000  # combinations of values; each costs one evaluation of the model
SUM_OUT = "Sum it out in the model, for example with dist.MixtureSameFamily."
LogProbs = Callable[[Points], Points]  # of every site, given the values of the enumerated ones


class Enumeration:
    """All cells take each state at once, which is right if no cell sees another's value."""

    def __init__(self, sites: dict[str, Any], log_probs: LogProbs, terms: Sequence[str]) -> None:
        self.types = {name: type_of(site) for name, site in sites.items()}
        self.sizes = {n: len(site["fn"].enumerate_support(False)) for n, site in sites.items()}
        self.owned: dict[str, list[str]] = {}  # the sites to sum out of each term
        if not sites:
            return
        zeros = self.filled({})
        reads = eval_provenance(lambda **values: log_probs(values), **zeros)
        shapes = {name: x.shape for name, x in jax.eval_shape(log_probs, zeros).items()}
        for term in terms:
            found = set(reads[term])
            for _ in sites:  # and the sites on which those depend
                found = found.union(*(reads[name] for name in found))
            if found:
                self.owned[term] = sorted(found)
        owners = [name for names in self.owned.values() for name in names]
        shared = [
            name
            for term, names in self.owned.items()
            for name in names
            if owners.count(name) > 1 or not shapes[name] == zeros[name].shape == shapes[term]
        ]
        shared += [name for n in reads if n not in (*terms, *sites) for name in reads[n]]
        if shared or any(self._count(names) > MOST_STATES for names in self.owned.values()):
            raise inseparable(dict.fromkeys(shared or sites))

    @property
    def most_states(self) -> int:
        return max(map(self._count, self.owned.values()), default=1)

    def filled(self, values: Points) -> Points:
        return {n: jnp.full(x.shape, values.get(n, 0), x.dtype) for n, x in self.types.items()}

    def summed_out(self, log_probs: LogProbs) -> Points:
        terms = {}
        for term in self.owned:
            prior, joint = self._table(term, log_probs)
            # The second sum is 0 unless the sites are masked.
            terms[term] = logsumexp(joint, axis=0) - logsumexp(prior, axis=0)
        return terms

    def separable(self, log_probs: LogProbs) -> Any:
        """Whether each cell keeps its value when the others take random states."""
        rng, agree = np.random.default_rng(0), jnp.array(True)
        for term, names in self.owned.items():
            joint = self._table(term, log_probs)[1]
            state = rng.integers(len(joint), size=joint.shape[1:])
            values = np.unravel_index(state, [self.sizes[name] for name in names])
            mixed = log_probs(self.filled(dict(zip(names, values, strict=True))))
            expected = jnp.take_along_axis(joint, state[None], axis=0)[0]
            found = sum(mixed[name] for name in (term, *names))
            agree &= jnp.allclose(found, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
        return agree

    def _table(self, term: str, log_probs: LogProbs) -> tuple[Any, Any]:
        """For each state and cell, the sites' log probability, without and with the term."""
        names = self.owned[term]

        def at(state: Any) -> tuple[Any, Any]:
            found = log_probs(self.filled(dict(zip(names, state, strict=True))))
            prior = sum(found[name] for name in names)
            return prior, prior + found[term]

        states = itertools.product(*(range(self.sizes[name]) for name in names))
        return jax.vmap(at)(np.array(list(states)))

    def _count(self, names: list[str]) -> int:
        return math.prod(self.sizes[name] for name in names)


def inseparable(names: Iterable[str]) -> ValueError:
    return ValueError(
        f"The enumerated site {listing(names)} has no draws. It is summed out only if each of its "
        f"values belongs to one observation, with at most {MOST_STATES} states. {SUM_OUT}"
    )
