"""Identifies and compiles JAX functions, so that they can be kept without the user's objects."""

import hashlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal, jaxpr_as_fun

from arviz_ic.models.cache import Programs, digest

MOST_MODELS = 8  # whose compiled functions are kept; each holds a copy of its data


@lru_cache(MOST_MODELS)
def programs_by_fingerprint(fingerprint: str) -> Programs:
    return Programs()


def programs_of(traced: Any, names: object) -> Programs:
    """A Python function can read anything, so only the computation that it traces identifies it."""
    text = traced.lower().as_text()
    if "callback" in text:  # it runs Python that the text does not show
        return Programs()
    # The text leaves out large constants.
    whole = f"{names}{text}{digest(_constants(traced.jaxpr))}"
    return programs_by_fingerprint(hashlib.sha256(whole.encode()).hexdigest())


def _constants(part: Any) -> Iterator[Any]:
    if isinstance(part, tuple | list):
        for item in part:
            yield from _constants(item)
    for value in getattr(part, "consts", ()):
        is_key = jax.dtypes.issubdtype(getattr(value, "dtype", float), jax.dtypes.prng_key)
        yield jax.random.key_data(value) if is_key else value
    for step in getattr(part, "eqns", ()):
        yield from (x.val for x in step.invars if isinstance(x, Literal))
        yield from _constants(list(step.params.values()))


def compiled(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """For arguments like the example. It has its own copy of any NumPy array that it reads."""
    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*example)
    copies = [x if isinstance(x, jax.Array) else np.array(x) for x in jaxpr.consts]
    flat, tree = jaxpr_as_fun(ClosedJaxpr(jaxpr.jaxpr, copies)), jax.tree.structure(shapes)
    own = jax.jit(lambda *args: jax.tree.unflatten(tree, flat(*jax.tree.leaves(args))))
    return own.lower(*example).compile()


def current(argument: Any) -> Any:
    """JAX remembers the conversion of a NumPy array by its identity, and misses edits in place."""
    return argument.copy() if isinstance(argument, np.ndarray) else argument
