"""What could move WBIC in the region that tempering reaches and the draws do not.

Distances z are in posterior standard deviations. For draws at the inverse temperature
`drawn_at`, the log-likelihood has dropped by z^2 / (2 drawn_at) there.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.likelihood.scan import Scan
from arviz_ic.methods.posterior_shape import DRAWS_PER_COEFFICIENT, Columns, skewness, standard
from arviz_ic.methods.tempering.extrapolation import stored_log_prior
from arviz_ic.results.diagnostics import ess

# The prior's mass in a spike, against its mass within one posterior sd, at n = 100. A posterior sd
# shrinks as 1 / sqrt n, so these odds grow with more data.
SLAB_ODDS = 2e3  # 9 to 1 for the spike, beside a normal slab that is 200 sd wide
PEAK_ODDS = 1e5  # a Cauchy or horseshoe whose scale is 1/300 sd, seen from 10 sd
UNSEEN_DRAWS = 3  # a region with no draw in it may hold this many draws' worth: the rule of three
SEEN_SHARE = 0.03  # where this much of the draws gets to, they would show a spike
FLATTEST_PEAK = 0.5  # in prior ~ distance^-power; a Cauchy's or horseshoe's tail has power 2
FEW = 20  # a variable with no more values than this is always looked at


class Stake(NamedTuple):
    nats: float
    cause: str


NOTHING = Stake(0.0, "")


@dataclass(frozen=True, kw_only=True)
class Reach:
    """A move from the draws' inverse temperature to WBIC's. Its methods give nats."""

    drawn_at: float
    beta: float
    L: Array
    ess: float

    def spike(self, offsets: Array, odds: Array | float) -> Array:
        """For each column, how far WBIC would rise if the prior had a spike where it is 0."""
        x = offsets * np.sign(offsets.mean(axis=0)) / offsets.std(axis=0)
        z, share = x.mean(axis=0), np.mean(x < 0.5, axis=0)
        # Draws that lean away from the spike, as a scale's do from 0, have further to go. Measure
        # on the Box-Cox scale that makes them symmetric, trusting the skew beyond 3 errors only.
        skew = skewness(x - z) - 3 * math.sqrt(6 / self.ess)
        power = np.where(x.min(axis=0) > 0, np.clip(1 - skew * z / 3, 1e-3, 1), 1)
        nearest = z * (1 - 2 / math.sqrt(2 * self.ess))  # less two Monte Carlo errors
        distances = np.array([nearest, self._by_likelihood(x - z, z)]) / power
        return np.where(share < SEEN_SHARE, self.spike_at(distances, share, odds).max(axis=0), 0.0)

    def _by_likelihood(self, u: Array, z: Array) -> Array:
        """The distance to u = -z by the drop in L, as a peak draws the posterior towards itself."""
        L = self.drawn_at * (self.L - self.L.mean()).ravel()
        skew = skewness(u)
        bend = u * u - skew * u - 1  # what is left of u^2 after regression on u
        slope, curvature = L @ u / len(u), L @ bend / np.maximum(np.sum(bend**2, axis=0), 1)
        drop = slope * z - curvature * (z**2 + skew * z)
        return np.sqrt(np.maximum(2 * drop, z**2))

    def spike_at(self, z: Array, share: Array | float, odds: Array | float) -> Array:
        """The `share` of the draws at the spike limits its `odds`."""
        drop, n = z**2 / (2 * self.drawn_at), math.exp(1 / self.beta)
        allowed = np.log(share + UNSEEN_DRAWS / self.ess) + z**2 / 2
        log_odds = np.minimum(allowed, np.log(odds * math.sqrt(max(n / 100, 1))))
        tempered = log_odds - self.beta * drop + math.log(self.beta / self.drawn_at) / 2
        gained = np.maximum(special.expit(tempered) - share, 0)
        return gained * np.maximum(drop - 1 / (2 * self.beta), 0)

    def bounds(self, z: Array) -> Array:
        """How far WBIC would fall if the prior ended at these distances, on both sides."""
        edge = z * math.sqrt(self.beta / self.drawn_at / 2)
        variance_lost = 2 / math.sqrt(math.pi) * edge * np.exp(-(edge**2)) / special.erf(edge)
        return variance_lost / (2 * self.beta)


def stakes(
    scan: Scan, drawn_at: float, beta: float, extrapolating: bool
) -> tuple[Stake, list[Stake]]:
    """The stake of a peak that the log prior points to, and those that the draws cannot exclude."""
    L = scan.moments.deviation
    reach = Reach(drawn_at=drawn_at, beta=beta, L=L, ess=ess(L))
    log_prior, columns = stored_log_prior(scan, drawn_at), _parameters(scan, drawn_at)
    if columns is None:
        nats = reach.spike_at(np.arange(0, 40, 0.1), 0.0, PEAK_ODDS).max()
        return NOTHING, [Stake(nats, "without the parameters' draws, a spike cannot be excluded")]
    names, x = columns.names, columns.values

    peak, odds = NOTHING, np.full(names.size, PEAK_ODDS)
    if log_prior is not None and 2 * names.size * DRAWS_PER_COEFFICIENT <= len(x):
        places = _peaks(log_prior.ravel(), x)
        convex = np.isfinite(places)
        odds[~convex] = SLAB_ODDS
        peak = _stake(
            reach.spike(x[:, convex] - places[convex], PEAK_ODDS),
            names[convex],
            "the log prior is convex in {}, so it rises to a peak that tempering would reach",
        )
    spike = "if the prior of {} has a spike at 0, as a shrinkage prior does, it would be missed"
    unseen = [_stake(reach.spike(x, odds), names, spike)]
    if extrapolating:
        unseen += _departures(columns, reach, log_prior is not None)
    return peak, unseen


def _departures(columns: Columns, reach: Reach, has_log_density: bool) -> list[Stake]:
    """Extrapolation takes the posterior for normal all the way out."""
    names, log_n = columns.irregular(), 1 / reach.beta
    # A parameter adds log n / 2 if it is regular, and from 0 to about log n if it is not.
    cause = "the posterior of {} is discrete or far from normal"
    irregular = _stake(np.full(names.size, log_n), names, cause)
    if has_log_density:  # in which a bound would show, through the sampler's Jacobian
        jumps = (log_n - 1) ** 2 * columns.off_quadratic(reach.L.ravel())
        return [irregular, Stake(jumps, "the log-likelihood is not quadratic in the parameters")]
    nats = reach.bounds(np.ptp(standard(columns.values), axis=0) / 2)
    cause = "the fit has no log density (lp) to show whether the prior of {} is bounded"
    return [irregular, _stake(nats, columns.names, cause)]


def _stake(nats: Array, names: Array, cause: str) -> Stake:
    """The sum over parameters, naming those that matter most."""
    order = np.argsort(-nats, kind="stable")
    chosen = order[nats[order] >= nats.max(initial=0) / 10]
    return Stake(float(nats.sum()), cause.format(listing(names[chosen], 3)))


def _parameters(scan: Scan, drawn_at: float) -> Columns | None:
    """Without large derived variables, such as a mean for each observation."""
    samples = scan.observations.samples
    informed = 2 * drawn_at**2 * scan.moments.deviation.var()  # parameters, as in DIC
    most = max(min(10 * informed, scan.n - 1 if scan.n > 1 else math.inf), FEW)
    variables = scan.observations.parameters().values()
    return Columns.of([x for x in variables if x.size <= most * samples.size], samples)


def _peaks(log_prior: Array, x: Array) -> Array:
    """Where a convex log prior points to a peak, for each column of draws; NaN if it does not.

    In the tail of a peak at c, log prior = -power log |x - c|. Its slope and curvature give both.
    """
    u = standard(x)
    design = np.hstack([u, u**2 / 2, np.ones((len(u), 1))])
    slope, curvature = np.linalg.lstsq(design, log_prior, rcond=1e-6)[0][:-1].reshape(2, -1)
    convex = (curvature > 0) & (slope**2 > FLATTEST_PEAK * curvature)
    return x.mean(axis=0) + x.std(axis=0) * slope / np.where(convex, curvature, np.nan)
