"""Everything that the criteria need from one look at a block."""

from dataclasses import dataclass

from arviz_ic.kernels import Block
from arviz_ic.kernels.exponentials import exponentiate_in_place
from arviz_ic.kernels.moments import Densities, Moments, densities, moments
from arviz_ic.kernels.pareto import Tail
from arviz_ic.kernels.psis import Psis, psis


@dataclass(frozen=True)
class Sums:
    moments: Moments
    densities: Densities | None
    psis: Psis | None


def one_pass(
    block: Block, *, squares: bool, density: bool, loo: bool, reff: float, weights: bool = True
) -> Sums:
    """The moments, PSIS-LOO if `loo`, and the per-draw sums that are asked for."""
    spread = moments(block, squares)
    if not (loo or density):
        return Sums(spread, None, None)
    tail = Tail.of(block.centred, reff) if loo else None
    likelihoods = exponentiate_in_place(block.centred, spread.variance)
    predictive = densities(likelihoods, block.mean, density)
    if tail is None:
        return Sums(spread, predictive, None)
    return Sums(spread, predictive, psis(likelihoods, tail, block.mean, weights))
