"""What a PyMC model declares about each parameter's prior."""

from typing import Any

import pymc as pm
from pymc.distributions.transforms import _default_transform
from pytensor.graph.basic import equal_computations

from arviz_ic.models.capabilities import Constraint

# The names of the operations whose density is known to integrate to 1 over z under the default
# transform. Left out are the circular ones, whose z is periodic, the improper ones, those of
# correlation matrices, censored priors, and whatever a user defines.
NORMALISED = frozenset(
    """asymmetriclaplace bernoulli beta beta_binomial binomial categorical cauchy dirichlet
    discrete_uniform exgaussian exponential gamma geometric gumbel halfcauchy halfnormal
    halfstudentt hypergeometric invgamma kumaraswamy laplace logistic logit_normal lognormal moyal
    multivariate_normal multivariate_studentt negative_binomial normal pareto poisson skewnormal
    t triangular truncated_normal uniform wald weibull zerosumnormal""".split()  # noqa: SIM905
)


def constraint(rv: Any, transform: Any) -> Constraint:
    if not rv.dtype.startswith("float"):
        return Constraint(discrete=True)
    steps = getattr(transform, "transform_list", [transform])
    by_name = {getattr(step, "name", None): step for step in steps}
    dims = getattr(rv.type, "dims", ())

    def axes(names: Any) -> tuple[int, ...]:
        return tuple(dims.index(name) - len(dims) for name in names)

    if step := by_name.get("zerosum"):
        return Constraint(zero_sum=axes(step.dims) if dims else tuple(step.zerosum_axes))
    if (step := by_name.get("simplex")) and dims:
        return Constraint(simplex=axes([step.core_dim]))
    if {"simplex", "sumto1"} & by_name.keys() or isinstance(rv.owner.op, pm.Dirichlet):
        return Constraint(simplex=(-1,))
    factor = any(type(step).__name__ == "CholeskyCorrTransform" for step in steps)
    return Constraint(unit_rows=factor, correlation_factor=factor)


def improper(rv: Any) -> bool:
    return isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)


def normalised(model: Any, rv: Any) -> bool:
    op, transform = rv.owner.op, model.rvs_to_transforms[rv]
    library = type(op).__module__.partition(".")[0] in ("pymc", "pytensor")
    if not library or str(getattr(op, "name", "")).lower() not in NORMALISED:
        return False
    if "Custom" in type(op).__name__:
        return False
    default = _default_transform(op, rv)
    if transform is None or default is None:
        # With no transform, a simplex or a zero-sum vector has no density over z.
        return transform is None and (default is None or op.ndim_supp == 0)
    value = model.rvs_to_values[rv]
    ours, usual = ([t.backward(value, *rv.owner.inputs)] for t in (transform, default))
    return bool(equal_computations(ours, usual))


def categories(rv: Any) -> int | None:
    """How many values a Bernoulli or categorical parameter takes."""
    if isinstance(rv.owner.op, pm.Categorical):
        return int(rv.owner.inputs[-1].shape[-1].eval(mode="FAST_COMPILE"))
    return 2 if isinstance(rv.owner.op, pm.Bernoulli) else None
