"""The predictive density of observations that a refit left out.

The mean of exp l over the refit's draws is far too low for an outlier, as no draw goes near it.
There a ladder climbs from the refit to one that includes the observation.
"""

from collections.abc import Sequence

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.likelihood.scan import Scan
from arviz_ic.methods.cross_validation.importance import Mean, importance_mean
from arviz_ic.methods.ladder import Path, climb, fill
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.short_runs import Contribution, judged, pooled, short_run
from arviz_ic.models.capabilities import Run
from arviz_ic.results.estimate import Estimate, Findings, elpd_findings

REFITTED, REWEIGHTED, LADDER = "refit", "reweighting", "ladder"


class Predictions:
    """Collects each observation's elpd from one refit after another."""

    def __init__(self, refits: Refits) -> None:
        n = refits.scan.n
        self.refits, self.elpd, self.methods = refits, np.full(n, np.nan), np.full(n, "", object)
        self.unsure = np.zeros(n, bool)
        self.parts: list[Contribution] = []

    def refit(self, seen: Array, wanted: Array, near: Run | None) -> Run:
        """Sample given the observations `seen`, in order to predict those `wanted`."""
        self.seen = 1.0 * seen
        self.source = short_run(self.refits, self.seen, 1.0 * wanted, near)
        self.influence = np.zeros(self.source.log_likelihood.shape)  # grows with each prediction
        self.parts.append(Contribution.of(self.source, self.influence))
        return self.source.run

    def directly(self, observation: int, column: Array) -> None:
        """Predict from the last refit, given the observation's log-likelihood at its draws."""
        found = importance_mean(column.reshape(self.influence.shape))
        if found.reliable:
            return self._record(observation, REFITTED, found.log_mean, found.influence)
        step = 1.0 * (np.arange(self.elpd.size) == observation)
        path, bottom = Path(self.refits, self.seen, step), judged(self.source.run, column)
        ladder = climb(fill(path, {0.0: bottom, 1.0: path.run(1.0, self.source.run)}))
        self._record(observation, LADDER, ladder.log_ratio, ladder.parts[0].influence)
        self.parts += ladder.parts[1:]
        self.unsure[observation] |= not ladder.sound

    def by_reweighting(self, observations: Array, columns: Sequence[Array], since: Array) -> bool:
        """Predict given more data, whose log-likelihood is `since`, if the draws allow it."""

        def mean(log_ratios: Array) -> Mean:
            return importance_mean(log_ratios.reshape(self.influence.shape))

        base, found = mean(since), [mean(since + column) for column in columns]
        if not all(each.reliable for each in (base, *found)):
            return False
        for observation, each in zip(observations, found, strict=True):
            change = each.log_mean - base.log_mean, each.influence - base.influence
            self._record(observation, REWEIGHTED, *change)
        return True

    def _record(self, observation: int, method: str, elpd: float, influence: Array) -> None:
        self.elpd[observation], self.methods[observation] = elpd, method
        self.unsure[observation] = not self.source.settled
        self.influence += influence

    def estimate(self, estimator: str, scan: Scan) -> Estimate:
        """`scan` holds just the observations that were predicted."""
        made = self.methods != ""
        elpd, unsure = self.elpd[made], self.unsure[made]
        if not np.isfinite(elpd).all():
            lost = ~np.isfinite(elpd)
            raise ValueError(
                f"Without {scan.units.worst(lost, lost)}, no draw finds it possible, so its "
                "predictive density is too small to estimate. Use a likelihood whose support "
                "does not depend on the parameters."
            )
        reason = (
            f"The refits for {scan.units.worst(-elpd, unsure)} did not settle, or could not reach "
            "the data that they left out. Pass sample_kwargs={'tune': 1000, 'draws': 2000}, or "
            "reparameterise the model."
        )
        own = Findings(
            variables={"n_refits": len(self.parts)},
            pointwise={"estimated_by": self.methods[made]},
            reasons=[reason] if unsure.any() else [],
        )
        return Estimate(
            estimator=estimator,
            value=-2 * elpd.sum(),
            monte_carlo=pooled("The refits' chains", -2 * elpd.sum(), self.parts, scale=-2),
            findings=elpd_findings(elpd, scan.densities.lppd - elpd) | own,
        )
