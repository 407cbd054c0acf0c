"""The user's own executable, which serves wherever it can, as it needs no compile."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import stanio

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.points import batches, count, each, join, summed
from arviz_ic.models.stan.flow import Program
from arviz_ic.models.stan.inputs import Inputs
from arviz_ic.models.stan.process import session

CHAINS_AT_ONCE = 50  # each holds two files open, and some systems allow only 256
STARTS = 4
STANDING_STILL = ("sample", "num_warmup=0", "num_samples=1", "algorithm=fixed_param")


@dataclass(frozen=True)
class Original:
    executable: Path
    inputs: Inputs
    program: Program
    terms: list[str]

    @property
    def generates_terms(self) -> bool:
        """Only generated quantities are output in bulk."""
        return set(self.terms) <= self.program.declared("generated quantities").keys()

    def pointwise(self, points: Points) -> Points:
        if self.generates_terms:
            with session(self.executable, self.inputs, {}) as stan:
                return stan.generate(points, self.terms)
        self.log_density(next(batches(points, 1)))  # Stan would make up a missing parameter
        return join(self._stand(part, self.terms) for part in batches(points, CHAINS_AT_ONCE))

    def log_density(self, points: Points, jacobian: bool = False) -> Array:
        with session(self.executable, self.inputs, {}) as stan:
            rows = stan.log_prob(points, jacobian)
        return np.array([-np.inf if row is None or np.isnan(row[0]) else row[0] for row in rows])

    def interior(self, points: Points) -> Array:
        """Whether the density and its gradient are finite at each point, as they are inside."""
        with session(self.executable, self.inputs, {}) as stan:
            rows = stan.log_prob(points, jacobian=True)
        return np.array([row is not None and np.isfinite(row).all() for row in rows])

    def starts(self) -> Points:
        """Some of Stan's random initial values, at which the density is finite."""
        return self._stand(None, list(self.program.declared("parameters")))

    def untempered(self, name: str) -> Original:
        """With the data variable `name` at 1, if it is a temperature and no ordinary constant."""
        variable = self.program.declared("data").get(name)
        if variable is None or variable.kind != "real" or variable.shape:
            return self
        given = self.inputs.values.get(name)
        if given == 1:
            return self
        whole = replace(self, inputs=self.inputs.replace(name, 1.0))
        if given is None:
            return whole
        try:
            points = whole.starts()
            total = summed(whole.pointwise(points), self.terms)
        except ValueError, KeyError:  # then 1 is no value for it
            return self
        with np.errstate(invalid="ignore"):
            change = self.log_density(points) - whole.log_density(points)
            tempers = np.ptp(change - (given - 1) * total) <= 1e-9 * np.abs(total).max()
        return whole if tempers else self

    def _stand(self, points: Points | None, names: list[str]) -> Points:
        """Chains of one draw that stay where they start, and so output every variable there."""
        chains = STARTS if points is None else count(points)
        tags = [f"_{chain + 1}" for chain in range(chains)] if chains > 1 else [""]
        with session(self.executable, self.inputs, {}) as stan:
            for tag, point in zip(tags, each(points) if points else (), strict=False):
                stanio.write_stan_json(str(stan.folder / f"start{tag}.json"), point)
            start = ["init=start.json"] if points else []
            stan.run(*STANDING_STILL, f"num_chains={chains}", *start)
            return join(stan.read(names, f"out{tag}.csv") for tag in tags)
