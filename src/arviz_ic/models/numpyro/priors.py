"""What a NumPyro site's distribution declares."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import distributions as dist
from numpyro.distributions import constraints

from arviz_ic.models.capabilities import Constraint

WRAPPERS = (dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution)
# The distributions whose density is known to integrate to 1 over z. Left out are the circular
# ones, the improper ones, those of correlation matrices, and whatever a user defines.
NORMALISED = frozenset(
    """AsymmetricLaplace Beta BetaProportion Cauchy Chi2 Dirichlet Exponential Gamma
    GaussianRandomWalk Gumbel HalfCauchy HalfNormal InverseGamma Kumaraswamy Laplace
    LeftTruncatedDistribution LogNormal LogUniform Logistic LowRankMultivariateNormal
    MultivariateNormal MultivariateStudentT Normal Pareto RightTruncatedDistribution SoftLaplace
    StudentT TwoSidedTruncatedDistribution Uniform Weibull ZeroSumNormal""".split()  # noqa: SIM905
)


EFFECTS = (dist.Normal, dist.StudentT, dist.Laplace, dist.Logistic, dist.Cauchy)


def _layers(fn: Any) -> Iterator[Any]:
    yield fn
    if isinstance(fn, WRAPPERS):
        yield from _layers(fn.base_dist)


def type_of(site: dict[str, Any]) -> Any:
    return jax.ShapeDtypeStruct(jnp.shape(site["value"]), jnp.result_type(site["value"]))


def is_a(fn: Any, kind: type) -> bool:
    return any(isinstance(layer, kind) for layer in _layers(fn))


def loc_and_scale(site: dict[str, Any]) -> tuple[Any, Any] | None:
    """For each of the site's values, flat, if its prior is of a family that has them."""
    *_, core = _layers(site["fn"])
    if type(core) not in EFFECTS or is_a(site["fn"], dist.MaskedDistribution):
        return None
    loc, scale, _ = jnp.broadcast_arrays(core.loc, core.scale, site["value"])
    return loc.ravel(), scale.ravel()


def constraint(support: Any) -> Constraint:
    if support.is_discrete:
        return Constraint(discrete=True)
    while type(support) is constraints.independent:
        support = support.base_constraint
    factor = isinstance(support, type(constraints.corr_cholesky))
    zero_sum = isinstance(support, constraints.zero_sum)
    return Constraint(
        simplex=(-1,) if isinstance(support, type(constraints.simplex)) else (),
        zero_sum=tuple(range(-support.event_dim, 0)) if zero_sum else (),
        unit_rows=factor or isinstance(support, type(constraints.sphere)),
        correlation_factor=factor,
    )


def normalised(site: dict[str, Any]) -> bool:
    *_, core = _layers(site["fn"])
    if site["scale"] is not None or is_a(site["fn"], dist.MaskedDistribution):
        return False
    return type(core).__module__.startswith("numpyro.") and type(core).__name__ in NORMALISED
