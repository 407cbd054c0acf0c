"""Everything that the criteria need from one look at a block."""

from dataclasses import dataclass

import numpy as np

from arviz_ic.kernels import Block
from arviz_ic.kernels.moments import Densities, Moments, densities, moments
from arviz_ic.kernels.psis import Psis, Tail, psis

WIDEST = 300  # within this of the mean, exp l and 1 / exp l are safe to sum


@dataclass(frozen=True)
class Sums:
    moments: Moments
    densities: Densities | None
    psis: Psis | None


def one_pass(block: Block, *, squares: bool, density: bool, loo: bool, reff: float) -> Sums:
    """The moments, PSIS-LOO if `loo`, and the per-draw sums that are asked for.

    The block turns into likelihoods and then into importance ratios, so the order matters.
    """
    spread = moments(block, squares)
    (wide,) = np.nonzero(spread.variance * block.centred[0].size > WIDEST**2)
    if not loo:
        return Sums(spread, densities(block, wide, density) if density else None, None)
    tail, wide_rows = Tail.of(block.centred, reff), block.centred[wide]
    predictive = densities(block, wide, density)
    return Sums(spread, predictive, psis(block.centred, block.mean, tail, wide, wide_rows))
