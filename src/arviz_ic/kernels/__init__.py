"""Pure NumPy functions of one block of observations.

A kernel returns named arrays. Names that end in ``_i`` hold one value per observation; all
others are sums over the block's observations, so that blocks can be added up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Sums = dict[str, Array]


@dataclass(frozen=True)
class Block:
    """The log-likelihood l of a few observations, as finite float64. A kernel may overwrite it."""

    centred: Array  # (observation, chain, draw): l - mean l
    chain_mean: Array  # (observation, chain): each chain's mean of `centred`
    mean: Array  # (observation,): mean l


@dataclass(frozen=True)
class Kernel:
    function: Callable[[Block], Sums]
    draws_adjacent: bool = False  # whether it needs each observation's draws side by side
