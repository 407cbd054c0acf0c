"""Pure NumPy functions of one block of observations.

A kernel returns a frozen record of arrays. Fields that are not `PerObservation`
are sums over the block's observations, so that blocks can be added up.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PerObservation = Annotated[Array, "one value per observation"]
Record = TypeVar("Record")


@dataclass(frozen=True)
class Block:
    """The log-likelihood l of a few observations, as finite float64. A kernel may overwrite it."""

    centred: Array  # (observation, chain, draw): l - mean l
    chain_mean: Array  # (observation, chain): each chain's mean of `centred`
    mean: Array  # (observation,): mean l


@dataclass(frozen=True)
class Kernel(Generic[Record]):
    function: Callable[[Block], Record]
    draws_adjacent: bool = False  # whether it needs each observation's draws side by side


def arrays(record: Any) -> Iterator[tuple[Array, bool]]:
    """Each array of a record and of the records in it, and whether it is pointwise."""
    for part in fields(record):
        value = getattr(record, part.name)
        if isinstance(value, np.ndarray):
            yield value, part.type is PerObservation
        elif value is not None:
            yield from arrays(value)


def mapped(record: Any, change: Callable[[Array, bool], Array]) -> Any:
    """A copy of the record, with `change` applied to what `arrays` gives."""
    changed = {}
    for part in fields(record):
        value = getattr(record, part.name)
        if isinstance(value, np.ndarray):
            changed[part.name] = change(value, part.type is PerObservation)
        elif value is not None:
            changed[part.name] = mapped(value, change)
    return replace(record, **changed)


def of_observations(record: Record, chosen: Any) -> Record:
    """The record with only some of its pointwise values."""
    return mapped(record, lambda values, each: values[chosen] if each else values)
