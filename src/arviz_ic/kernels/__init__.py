"""Pure NumPy functions of one block of observations.

A kernel returns a frozen record of arrays. Fields that are not `PerObservation`
are sums over the block's observations, so that blocks can be added up.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PerObservation = Annotated[Array, "one value or row per observation"]


@dataclass(frozen=True)
class Block:
    """The log-likelihood l of a few observations, as finite float64. A kernel may overwrite it."""

    centred: Array  # (observation, chain, draw): l - mean l
    chain_mean: Array  # (observation, chain): each chain's mean of `centred`
    mean: Array  # (observation,): mean l


def _as_it_is[Record](record: Record) -> Record:
    return record


@dataclass(frozen=True)
class Kernel[Record]:
    function: Callable[[Block], Record]
    draws_adjacent: bool = False  # whether it needs each observation's draws side by side
    finish: Callable[[Record], Record] = _as_it_is  # completes the joined records of a few blocks


def arrays(record: Any) -> Iterator[tuple[Array, bool]]:
    """Each array of a record and of the records in it, and whether it is pointwise."""
    for name, pointwise in _parts(record.__class__):
        value = getattr(record, name)
        if isinstance(value, np.ndarray):
            yield value, pointwise
        elif value is not None:
            yield from arrays(value)


def mapped(record: Any, change: Callable[[Array, bool], Array]) -> Any:
    """A copy of the record, with `change` applied to what `arrays` gives."""
    changed: dict[str, Any] = {}
    for name, pointwise in _parts(record.__class__):
        value = getattr(record, name)
        if isinstance(value, np.ndarray):
            changed[name] = change(value, pointwise)
        else:
            changed[name] = None if value is None else mapped(value, change)
    return type(record)(**changed)


def joined[Record](records: Iterator[Record]) -> Record | None:
    """One record for the observations of several. The first one's sums are added to in place."""
    if (first := next(records, None)) is None:
        return None
    columns = [[values] for values, _ in arrays(first)]
    for record in map(arrays, records):
        for column, (values, each) in zip(columns, record, strict=True):
            if each:
                column.append(values)
            else:
                column[0] += values
    whole = (np.concatenate(column) if column[1:] else column[0] for column in columns)
    return mapped(first, lambda *_: next(whole))


@cache
def _parts(kind: type) -> list[tuple[str, bool]]:
    return [(part.name, part.type is PerObservation) for part in fields(kind)]


def of_observations[Record](record: Record, chosen: Any) -> Record:
    """The record with only some of its pointwise values."""
    return mapped(record, lambda values, each: values[chosen] if each else values)
