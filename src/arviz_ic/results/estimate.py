"""What a criterion hands to the result builder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from arviz_ic.kernels import Array
from arviz_ic.likelihood.scan import Scan


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Anything that a result reports beside its value. Join several with `|`."""

    variables: Mapping[str, Any] = field(default_factory=dict)  # numbers, or (dim, values)
    pointwise: Mapping[str, Array] = field(default_factory=dict)  # of the present observations
    attrs: Mapping[str, Any] = field(default_factory=dict)
    reasons: Sequence[str] = ()  # why the estimate is doubtful
    notes: Sequence[str] = ()

    def __or__(self, other: Findings) -> Findings:
        return Findings(
            variables={**self.variables, **other.variables},
            pointwise={**self.pointwise, **other.pointwise},
            attrs={**self.attrs, **other.attrs},
            reasons=[*self.reasons, *other.reasons],
            notes=[*self.notes, *other.notes],
        )


@dataclass(frozen=True, kw_only=True)
class OwnChains:
    """Chains that the criterion ran itself, in place of the fit's."""

    name: str  # as a sentence would start: "The tempered chains"
    diverging: Array  # (chain, draw)


@dataclass(frozen=True, kw_only=True)
class MonteCarlo:
    """How an estimate depends on the draws, on the criterion's scale."""

    influence: Array  # (chain, draw): each draw's first-order effect, up to a constant
    by_chain: Array
    watched: Array  # (chain, draw): a second trace that must have converged, usually L
    error: float | None = None  # if it does not follow from the influence trace
    stationary: bool = True  # False if the influence trace joins several runs
    chains: OwnChains | None = None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    estimator: str
    value: float
    monte_carlo: MonteCarlo
    findings: Findings = field(default_factory=Findings)


def from_elpd(
    estimator: str,
    scan: Scan,
    *,
    elpd_i: Array,
    p_i: Array,
    influence: Array,
    by_chain: Array,
    error: float | None = None,
) -> Estimate:
    """A criterion that is -2 elpd, from its parts on the elpd scale."""
    return Estimate(
        estimator=estimator,
        value=-2 * elpd_i.sum(),
        monte_carlo=MonteCarlo(
            influence=-2 * influence,
            by_chain=-2 * by_chain,
            watched=scan.moments.deviation,
            error=None if error is None else 2 * error,
        ),
        findings=elpd_findings(elpd_i, p_i),
    )


def elpd_findings(elpd_i: Array, p_i: Array) -> Findings:
    return Findings(
        variables={"elpd": elpd_i.sum(), "se": standard_error(elpd_i), "p": p_i.sum()},
        pointwise={"elpd_i": elpd_i, "p_i": p_i},
    )


def standard_error(pointwise: Array) -> float:
    """The standard error of a sum over observations."""
    return math.sqrt(pointwise.size * pointwise.var(ddof=1)) if pointwise.size > 1 else math.nan
