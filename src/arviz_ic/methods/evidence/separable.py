"""The constant of a prior that is a product of one-dimensional factors, by quadrature.

Most priors are such a product, once their normal effects are written as mean + sd x noise. That
includes a centred hierarchy, whose funnel no sampler explores well. The form is read from the
density's values, and then tested at points drawn from all over it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from arviz_ic.kernels import Array
from arviz_ic.methods.evidence.integral import LogDensity

MOST_VALUES = 5_000_000  # points x dimensions; past that, chains on the prior cost less
REACHES = 30.0 * 10 ** np.arange(8)  # in z; the first is all that a log scale needs
NEGLIGIBLE = 10.0  # nats below the mass at the centre
COARSE, FINE = 41, 121  # nodes
TESTS = 300  # points; a region that they all miss holds under about 1% of the mass
TOLERANCE = 5e-3  # nats, of those tests and of the quadrature


@dataclass(frozen=True)
class LinearEffects:
    """Coordinates that are normal given the others, with a mean and log sd linear in those."""

    normal: Array  # a mask
    centre: Array  # of the others
    at_centre: Array  # (mean or log sd, effect)
    slopes: Array  # (mean or log sd, other, effect)

    def z(self, others: Array, noise: Array | float) -> tuple[Array, Array]:
        """The points, and the log Jacobian of the noise."""
        mean, log_sd = self.at_centre[:, None] + (others - self.centre) @ self.slopes
        z = np.empty((len(others), len(self.normal)))
        z[:, ~self.normal], z[:, self.normal] = others, mean + np.exp(log_sd) * noise
        return z, log_sd.sum(axis=1)


def separable_integral(
    log_density: LogDensity, draws: Array, hyper: Array, rng: np.random.Generator
) -> float | None:
    """The log integral, or None if the density is not of this form.

    `draws` are of the posterior. `hyper` marks the coordinates that may be the effects' means.
    """
    with np.errstate(all="ignore"):  # whatever is not finite fails a test below
        if (effects := _effects(log_density, draws, hyper)) is None:
            return None

        def standardised(others: Array, noise: Array | float = 0.0) -> Array:
            z, log_jacobian = effects.z(others, noise)
            return np.nan_to_num(log_density(z) + log_jacobian, nan=-np.inf, neginf=-np.inf)

        centre, size = effects.centre, np.count_nonzero(effects.normal)
        (level,) = standardised(centre[None])
        spread = draws[:, ~effects.normal].std(axis=0)
        nodes, values, masses = _slices(lambda x: standardised(x) - level, centre, spread)
        totals = special.logsumexp(masses, axis=1)
        shares = np.exp(masses - totals[:, None])
        if not _converged(shares, np.isfinite(values)):
            return None
        places = (rng.random((TESTS, len(centre), 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=2)
        rows, noise = np.arange(len(centre)), rng.standard_normal((TESTS, size))
        expected = level + values[rows, places].sum(axis=1) - (noise**2).sum(axis=1) / 2
        if not np.abs(standardised(nodes[rows, places], noise) - expected).max() < TOLERANCE:
            return None
    return float(level + totals.sum() + size * np.log(2 * np.pi) / 2)


def _effects(log_density: LogDensity, draws: Array, hyper: Array) -> LinearEffects | None:
    size, base, steps = draws.shape[1], draws[0], np.maximum(draws.std(axis=0), 1)
    if 4 * size**2 > MOST_VALUES:
        return None
    moves = np.multiply.outer([-1, 1, 2], np.diag(steps)[~hyper]).reshape(-1, size)
    here, *around = log_density(np.vstack([base, base + moves]))
    below, above, further = np.reshape(around, (3, -1)) - here
    normal = ~hyper
    normal[normal] = np.abs(further - 3 * above - below) < -1e-5 * (above + below)  # a parabola

    others, n = np.eye(size)[~normal], np.count_nonzero(normal)
    if (len(others) + 1) * (2 * n + 2 * COARSE + FINE) * size > MOST_VALUES:
        return None
    own = np.diag(steps)[normal]
    bases, moves = (
        base + np.vstack([np.zeros(size), others]),
        np.vstack([np.zeros(size), -own, own]),
    )
    values = log_density((bases[:, None] + moves).reshape(-1, size)).reshape(len(bases), -1)
    below, above = np.split(values[:, 1:] - values[:, :1], 2, axis=1)
    variance = -(steps[normal] ** 2) / (above + below)
    mean = base[normal] + variance * (above - below) / (2 * steps[normal])
    found = np.array([mean, np.log(variance) / 2])
    if not np.isfinite(found).all():
        return None
    return LinearEffects(normal, base[~normal], found[:, 0], found[:, 1:] - found[:, :1])


def _slices(log_density: LogDensity, centre: Array, spread: Array) -> tuple[Array, Array, Array]:
    """Along each coordinate: the nodes, the log density there, and their log masses."""

    def along(nodes: Array, which: Array) -> Array:
        points = np.tile(centre, (*nodes.shape, 1))
        points[np.arange(len(which)), :, which] = nodes
        return log_density(points.reshape(-1, len(centre))).reshape(nodes.shape)

    def grid(middle: Array, scale: Array, size: int) -> tuple[Array, Array]:
        """Even in asinh, which suits peaks and tails alike. The nodes, and their widths."""
        first, last = np.arcsinh((ends - middle) / scale)
        t = np.linspace(first, last, size, axis=1)
        widths = scale[:, None] * np.cosh(t) * (t[:, 1:2] - t[:, :1])
        return middle[:, None] + scale[:, None] * np.sinh(t), widths

    if not (everything := np.arange(len(centre))).size:
        return np.zeros((0, FINE)), np.zeros((0, FINE)), np.zeros((0, FINE))
    ends, open_ended = np.zeros((2, len(centre))), everything
    for reach in REACHES:
        ends[:, open_ended] = centre[open_ended] + [[-reach], [reach]]
        tails = along(ends[:, open_ended].T, open_ended).max(axis=1)
        if not (open_ended := open_ended[tails + np.log(reach) > -NEGLIGIBLE]).size:
            break
    # The peak is near the posterior, or wide, or else a spike at 0.
    zero = np.clip(0, *ends)
    nodes = np.hstack(
        [zero[:, None], grid(zero, 1e-3 * spread, COARSE)[0], grid(centre, spread, COARSE)[0]]
    )
    values = along(nodes, everything)
    peak = nodes[everything, values.argmax(axis=1)]
    lower = values < values.max(axis=1, keepdims=True) - 0.5
    width = np.where(lower, np.abs(nodes - peak[:, None]), REACHES[-1]).min(axis=1)
    nodes, widths = grid(peak, width / 4, FINE)
    values = along(nodes, everything)
    return nodes, values, values + np.log(widths)


def _converged(shares: Array, defined: Array) -> bool:
    """Every other node gives the same sum, and no mass is left at an end or against a wall."""
    padded = np.pad(defined, [(0, 0), (1, 1)])
    at_edges = np.sum(shares, where=~(padded[:, :-2] & padded[:, 2:]))
    halved = np.abs(2 * shares[:, ::2].sum(axis=1) - 1).sum()
    return bool(halved < 4 * TOLERANCE and at_edges < TOLERANCE / 50)
