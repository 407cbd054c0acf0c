"""One observed vector of a NumPyro model, as a function of its value."""

from typing import TYPE_CHECKING, Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy import linalg, special
from numpyro import distributions, handlers

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points, Refit, cannot_evaluate
from arviz_ic.models.joint import EXTRA, Joint, Slopes, conditionals, steps
from arviz_ic.models.numpyro.priors import _layers
from arviz_ic.models.points import batch_size, count

if TYPE_CHECKING:
    from arviz_ic.models.numpyro.adapter import NumPyroAdapter

MOST_POINTS = 4  # in a compiled batch: as many as are checked, and each is a matrix's worth of work


class NumPyroJoint(Joint):
    def __init__(self, adapter: NumPyroAdapter, term: str) -> None:
        self.adapter, self.term = adapter, term

    def slopes(self, points: Points, y: Array, directions: Array) -> Slopes:
        def at(point: Points, y: Any, directions: Any) -> Slopes:
            return _slopes(sites.trace(point)[1][self.term], y, directions)

        sites, size = self.adapter.sites, min(batch_size(directions.size), MOST_POINTS)
        given = {name: np.asarray(points[name], x.dtype) for name, x in sites.types.items()}
        same = [np.broadcast_to(x, (count(given), *x.shape)) for x in (y, directions)]
        name = f"slopes of {self.term} {len(directions)}"
        try:
            return self.adapter._batched(name, at, given, *same, size=size)
        except (ValueError, TypeError, NotImplementedError) as error:
            raise cannot_evaluate(error) from None

    def extended(self, kind: Literal["conditionals", "steps"], directions: Array) -> Refit:
        from arviz_ic.models.numpyro.adapter import NumPyroAdapter

        def model() -> None:
            site = handlers.trace(self.adapter.sites.fn).get_trace()[self.term]
            y = jnp.array(site["value"], float).ravel()
            if kind == "steps":
                numpyro.factor(EXTRA, _steps(site, y))
            else:
                slopes = _slopes(site, y, jnp.asarray(directions))
                numpyro.factor(EXTRA, conditionals(jnp, special, slopes, directions))

        return NumPyroAdapter(model, (), {}, self.adapter.names)


def _slopes(site: dict[str, Any], y: Any, directions: Any) -> Slopes:
    fn, shape = site["fn"], jnp.shape(site["value"])
    *_, core = _layers(fn)

    def log_density(y: Any) -> Any:
        return fn.log_prob(y.reshape(shape)).sum()

    gradient, along = jax.linearize(jax.grad(log_density), y)
    return Slopes(
        jnp.where(jnp.all(fn.support(y.reshape(shape))), log_density(y), -jnp.inf),
        gradient,
        jax.vmap(along)(directions),
        jnp.sum(core.df) if isinstance(core, distributions.MultivariateStudentT) else None,
    )


def _steps(site: dict[str, Any], y: Any) -> Any:
    *_, core = _layers(site["fn"])
    if isinstance(core, distributions.GaussianRandomWalk):
        scale = jnp.ravel(core.scale)
        return steps(jnp, special, jnp.diff(y, prepend=0) / scale, scale, None)
    if isinstance(core, distributions.MultivariateNormal | distributions.MultivariateStudentT):
        root = jnp.array(core.scale_tril).reshape(y.size, y.size)
        white = linalg.solve_triangular(root, y - jnp.array(core.loc).ravel(), lower=True)
        nu = jnp.sum(core.df) if isinstance(core, distributions.MultivariateStudentT) else None
        return steps(jnp, special, white, jnp.diagonal(root), nu)
    # Any other normal: in reverse order, the precision's Cholesky factor is the inverse of that.
    slopes = _slopes(site, y, jnp.eye(y.size))
    root = jnp.linalg.cholesky(-slopes.hessian[::-1, ::-1])
    white = linalg.solve_triangular(root, slopes.gradient[::-1], lower=True)
    return steps(jnp, special, white[::-1], 1 / jnp.diagonal(root)[::-1], None)
