"""What a criterion hands to the result builder."""

import math
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from arviz_ic.data.layout import Layout
from arviz_ic.kernels import Array, Kernel, Sums
from arviz_ic.kernels.one_pass import one_pass
from arviz_ic.likelihood.observations import Observations


def score(
    observations: Observations, loo: bool, reff: float = 1.0, traces: tuple[str, ...] = ()
) -> Sums:
    """The log-likelihood's moments, the `traces` named, and PSIS-LOO if asked for and possible."""
    if not (isinstance(reff, Real) and 0 < reff < math.inf):
        raise ValueError(f"reff is ESS / draws, one positive number such as 1.0; got {reff!r}.")
    loo = loo and bool(observations.layout.sizes)
    return observations.scan(Kernel(partial(one_pass, traces=traces, loo=loo, reff=reff), loo))


def total(sums: Sums) -> Array:
    """The log-likelihood of all observations at each (chain, draw)."""
    return sums["mean_i"].sum() + sums["deviation"]


def standard_error(pointwise: Array) -> float:
    """The standard error of a sum over observations."""
    return math.sqrt(pointwise.size * pointwise.var(ddof=1)) if pointwise.size > 1 else math.nan


@dataclass
class Estimate:
    """`value`, `influence` (chain, draw), `by_chain` and `mcse` are on the criterion's scale."""

    criterion: str
    estimator: str
    value: float
    influence: Array
    by_chain: Array
    total: Array  # the total log-likelihood trace, up to a constant
    variables: dict[str, Any] = field(default_factory=dict)  # names ending in _i are pointwise
    attrs: dict[str, Any] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)  # why the estimate is doubtful
    notes: list[str] = field(default_factory=list)
    mcse: float | None = None  # if it does not follow from the influence trace
    stationary: bool = True  # False if the influence trace joins several runs
    diverging: Array | None = None  # if the draws are not the fit's own

    @classmethod
    def from_elpd(
        cls,
        criterion: str,
        estimator: str,
        sums: Sums,
        *,
        elpd_i: Array,
        p_i: Array,
        influence: Array,
        by_chain: Array,
    ) -> "Estimate":
        """A criterion that is -2 elpd, from its parts on the elpd scale."""
        elpd = elpd_i.sum()
        variables = {"elpd": elpd, "se": standard_error(elpd_i), "p": p_i.sum()}
        variables |= {"elpd_i": elpd_i, "p_i": p_i}
        parts = (-2 * elpd, -2 * influence, -2 * by_chain)
        return cls(criterion, estimator, *parts, sums["deviation"], variables)

    def samples(self, observations: Observations) -> Layout:
        if self.diverging is None:
            return observations.samples
        return Layout(dict(zip(("chain", "draw"), np.shape(self.diverging), strict=True)))
