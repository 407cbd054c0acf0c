"""Everything that the criteria need from one look at a block."""

from dataclasses import dataclass, replace

from arviz_ic.kernels import Block, Kernel
from arviz_ic.kernels.exponentials import exponentiate_in_place, invert_in_place
from arviz_ic.kernels.moments import Densities, Moments, densities, moments
from arviz_ic.kernels.pareto import Lowest, tail_length
from arviz_ic.kernels.psis import Psis, Unsmoothed, Weights


@dataclass(frozen=True)
class Sums:
    moments: Moments
    densities: Densities | None = None
    psis: Psis | None = None
    unsmoothed: Unsmoothed | None = None  # until the kernel finishes


@dataclass(frozen=True, kw_only=True)
class OnePass:
    """The moments, PSIS-LOO if `loo`, and the per-draw sums that are named."""

    loo: bool
    reff: float = 1.0
    squares: bool = False
    density: bool = False
    weights: bool = False

    @property
    def kernel(self) -> Kernel[Sums]:
        return Kernel(self.sums, self.loo, self.finish)

    def sums(self, block: Block) -> Sums:
        spread = moments(block, self.squares)
        if not (self.loo or self.density):
            return Sums(spread)
        length = tail_length(spread.deviation.size, self.reff)
        lowest = Lowest.of(block.centred, length) if self.loo else None
        likelihoods = exponentiate_in_place(block.centred, spread.variance)
        predictive = densities(likelihoods, block.mean, self.density)
        if lowest is None:
            return Sums(spread, predictive)
        ratios = invert_in_place(likelihoods, lowest.floor[:, None])
        if self.weights:
            return Sums(spread, predictive, self._weights(lowest, spread).by_draw(ratios))
        # Smoothing takes many small steps, which several blocks can share.
        return Sums(spread, predictive, unsmoothed=Unsmoothed.of(ratios, lowest))

    def finish(self, sums: Sums) -> Sums:
        if (raw := sums.unsmoothed) is None:
            return sums
        weights = self._weights(raw.lowest, sums.moments)
        total = raw.body + weights.listed.sum(axis=1)
        return replace(sums, psis=weights.psis(total), unsmoothed=None)

    def _weights(self, lowest: Lowest, spread: Moments) -> Weights:
        samples = spread.deviation.size
        return Weights(lowest, spread.mean, tail_length(samples, self.reff), samples)
