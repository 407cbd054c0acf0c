"""One pass over the observations, and what it finds."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from arviz_ic.data.plausibility import never_negative
from arviz_ic.data.units import Units
from arviz_ic.errors import listing
from arviz_ic.kernels import Array, Kernel, Record, of_observations
from arviz_ic.kernels.moments import Densities, Moments, lowest
from arviz_ic.kernels.one_pass import Sums, one_pass
from arviz_ic.kernels.psis import Psis
from arviz_ic.likelihood.observations import Observations
from arviz_ic.models.capabilities import Points


@dataclass(frozen=True, kw_only=True)
class Scan:
    """Pointwise values are those of the present observations."""

    observations: Observations
    units: Units
    sums: Sums
    left_out: list[str]  # sentences on the data that were not scored
    notes: list[str]

    @property
    def n(self) -> int:
        return self.units.n

    @property
    def moments(self) -> Moments:
        return self.sums.moments

    @property
    def densities(self) -> Densities:
        assert self.sums.densities is not None, "scan with density=True or loo=True"
        return self.sums.densities

    @property
    def psis(self) -> Psis | None:
        return self.sums.psis

    def again(self, kernel: Kernel[Record]) -> Record:
        """Another pass, with any kernel."""
        record, _ = self.observations.scanner.scan(kernel)
        assert record is not None
        return of_observations(record, self.units.present)

    def select(self, terms: Points) -> Array:
        """Sum a model's (point, *cells) terms into (point, present observation) values."""
        links, size = self.observations.likelihood.links, self.units.layout.size
        points = len(terms[links[0].term])
        sums = np.zeros((points, size))
        for (name, cells), index in zip(links, self.units.indexes, strict=True):
            kept = index >= 0
            for total, values in zip(sums, terms[name].reshape(points, -1), strict=True):
                total += np.bincount(index[kept], values[cells[kept]], size)
        return sums[:, self.units.present]


def scan_of(
    observations: Observations,
    *,
    loo: bool,
    reff: float = 1.0,
    squares: bool = False,
    density: bool = False,
) -> Scan:
    """The moments, the per-draw sums named, and PSIS-LOO if it is asked for and possible."""
    if not (isinstance(reff, Real) and 0 < reff < math.inf):
        raise ValueError(f"reff is ESS / draws, one positive number such as 1.0; got {reff!r}.")
    loo = loo and observations.is_pointwise
    kernel = Kernel(partial(one_pass, squares=squares, density=density, loo=loo, reff=reff), loo)
    sums, censuses = observations.scanner.scan(kernel)

    absent, left_out, notes = [], [], []
    for evidence, census in zip(observations.evidence, censuses, strict=True):
        cells, sentences = evidence.absent(census)
        absent.append(cells)
        left_out += sentences
        notes += evidence.remarks(~cells)
    units = observations.candidates.without(absent)
    if sums is None or units.n == 0:
        raise ValueError(
            "There are no observations to score: every cell is NaN or 0 in all draws, or has "
            "no observed value. Check the model's mask and the observed data."
        )
    if factors := observations.likelihood.unassigned:
        left_out.append(f"{listing(factors)} is not data and was not scored.")
    scan = Scan(
        observations=observations,
        units=units,
        sums=of_observations(sums, units.present),
        left_out=left_out,
        notes=[*observations.likelihood.notes, *notes],
    )
    _refuse_wrong_scale(scan)
    return scan


def _refuse_wrong_scale(scan: Scan) -> None:
    """A model's own values are right by definition; stored ones may be -l, exp l or -2 l."""
    observations = scan.observations
    whole = all(each.outcomes is not None and each.outcomes.whole for each in observations.evidence)
    suspect = whole and not observations.has_model and scan.moments.mean.min() >= 0
    # A narrow density is above 1 on average, but not at every draw.
    if suspect and scan.moments.mean.any() and scan.again(Kernel(lowest)).values.min() > -1e-9:
        raise never_negative(", ".join(observations.likelihood.names))
