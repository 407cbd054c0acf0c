"""The prior of effects that are normal given the other parameters, from its gradient alone."""

import math

import numpy as np

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.integration.effect_units import EffectUnits
from arviz_ic.models.multilevel import NormalEffects

FAR = 5.0  # prior sds from the mean, at which the gradient must still be that of a normal
SLACK = 1e-5  # relative


class NormalPrior:
    """A normal's gradient is linear, so one step along each effect gives its precision."""

    def __init__(
        self, effects: NormalEffects, units: EffectUnits, z: Array, names: list[str]
    ) -> None:
        self.real, size = units.slots >= 0, units.slots.shape[1]

        def gradient(x: Array) -> Array:
            moved = units.moved(np.tile(z, (len(x), 1)), x.reshape(-1, *x.shape[2:]))
            return self.real * effects.prior_gradient(moved)[:, units.slots].reshape(x.shape)

        here, steps = z[:, units.slots], np.eye(size + 1, size, -1)[:, None, None] * units.spread
        slopes = gradient(here + steps)
        precision = np.moveaxis(slopes[0] - slopes[1:], 0, -1) / units.spread[:, None]
        precision += ~self.real[..., None] * np.eye(size)
        if not np.isfinite(precision).all() or np.linalg.eigvalsh(precision).min() <= 0:
            raise _not_normal(names)
        self.root = np.linalg.cholesky(precision)
        self.mean = here + np.linalg.solve(precision, slopes[0][..., None])[..., 0]

        sd = np.diagonal(precision, axis1=-2, axis2=-1) ** -0.5
        away = FAR * sd * self.real * np.random.default_rng(0).choice([-1, 1], sd.shape)
        expected = -np.einsum("...ij,...j->...i", precision, away)
        (found,) = gradient((self.mean + away)[None])
        if not (np.abs(found - expected) * sd <= SLACK * FAR * (1 + np.abs(here) / sd)).all():
            raise _not_normal(names)

    def log_density(self, rows: Array, x: Array) -> Array:
        root = self.root[rows]
        white = np.einsum("...ji,...j->...i", root, self.real * (x - self.mean[rows]))
        scale = np.log(np.diagonal(root, axis1=-2, axis2=-1)) - math.log(2 * math.pi) / 2
        return np.sum(self.real * scale - white**2 / 2, axis=-1)


def _not_normal(names: list[str]) -> ValueError:
    return ValueError(
        f"The prior of {listing(names)} is not normal, or lognormal, given the other parameters. "
        "Stan gives only the total of its priors, which shows no other kind. Pass the marginal "
        "likelihood as a function, or use azic.kfold(fit, model, group_by=...)."
    )
