"""Everything that the criteria need from one look at a block."""

from collections.abc import Collection

import numpy as np

from arviz_ic.kernels import Block, Sums
from arviz_ic.kernels.moments import densities, moments, sum_of_squares
from arviz_ic.kernels.psis import Tail, psis

WIDEST = 300  # within this of the mean, exp l and 1 / exp l are safe to sum


def one_pass(block: Block, traces: Collection[str], loo: bool, reff: float) -> Sums:
    """The moments, PSIS-LOO if `loo`, and `traces`: ``density`` or ``square`` = (l - mean l)^2.

    The block turns into likelihoods and then into importance ratios, so the order matters.
    """
    sums = moments(block)
    if "square" in traces:
        sums["square"] = sum_of_squares(block.centred, axis=0)
    (wide,) = np.nonzero(sums["var_i"] * block.centred[0].size > WIDEST**2)
    if loo:
        tail, wide_rows = Tail.of(block.centred, reff), block.centred[wide]
        sums |= densities(block, wide, "density" in traces)
        sums |= psis(block.centred, block.mean, tail, wide, wide_rows)
    elif "density" in traces:
        sums |= densities(block, wide, by_draw=True)
    return sums
