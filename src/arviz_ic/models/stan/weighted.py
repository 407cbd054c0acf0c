"""Finds the statements that the terms can stand in for, and proves it against the original."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points, Weights
from arviz_ic.models.points import count, take, weighted
from arviz_ic.models.stan import advice, priors
from arviz_ic.models.stan.derived import TOTAL, Derived, Setting
from arviz_ic.models.stan.original import Original
from arviz_ic.models.stan.process import Session
from arviz_ic.models.stan.syntax import Statement
from arviz_ic.models.stan.transforms import flatten

STEPS = (0.0, 0.01, 0.1, 1.0, 3.0)  # of the probes from known points, on the unconstrained scale
SPREADS = (1.0, 10.0)  # of the probes around 0, where priors have their mass
SLACK, ROUNDING = 1e-5, 1e-10  # in nats, and relative to the density
# This many nats down, two ways to write one density may part: log(1 - inv_logit(x)) is 2% off
# before it gives up at x = 37.
FAR, DRIFT = 30.0, 0.02
ENDLESS = (1e100, -1e100, 230.0)  # in z: as good as infinite on the plain and on the log scale


@dataclass(frozen=True)
class Weighted:
    derived: Derived
    likelihood: frozenset[Statement]
    cells: Points  # for each term, 1 for a cell and 0 for padding that is never set
    constant: float = 0.0  # the sum of the terms, less the likelihood's statements
    log_mass: float | None = None  # of the prior's statements, if it is known
    offset: float | None = None  # the sum of the terms, less the program's total; None if it varies

    def open(
        self, weights: Weights, totalled: bool, **more: Any
    ) -> AbstractContextManager[Session]:
        setting, cells = self.setting(weights), self.flat({})
        if setting.weights is None:  # so that padding is not added up
            more |= {"n_weights": len(cells), "weights": cells}
        return self.derived.open(setting, TOTAL if totalled else 0, **more)

    def setting(self, weights: Weights) -> Setting:
        """One weight for all scales the program's own statements, which are vectorised."""
        weight, rewriting = self.temperature(weights), self.derived.rewriting
        scalable = weight in (0, 1) or all(map(rewriting.addend, self.likelihood))
        if weight is None or not scalable:
            return self.pointwise(self.flat(weights))
        scaled = dict.fromkeys(self.likelihood if weight else (), weight)
        return Setting(self.prior | scaled, constant=weight * self.constant - (self.log_mass or 0))

    def temperature(self, weights: Weights) -> float | None:
        """The weight that all cells have, if there is one."""
        flat = self.flat(weights)
        return float(flat.max()) if np.array_equal(flat, flat.max() * self.flat({})) else None

    def pointwise(self, flat: Array) -> Setting:
        return Setting(self.prior, flat, constant=-(self.log_mass or 0))

    @property
    def prior(self) -> dict[Statement, float]:
        return {s: 1.0 for s in self.derived.rewriting.roles.increments if s not in self.likelihood}

    def totals(self, z: Array, weights: Weights) -> Array:
        """The weighted terms with no prior, added up by Stan."""
        setting = Setting(weights=self.flat(weights))
        if self.temperature(weights) == 1:
            setting = Setting(dict.fromkeys(self.likelihood, 1.0), constant=self.constant)
        totals = self.derived.log_density(z, setting, jacobian=False)[0]
        if not self.derived.rewriting.roles.effects:
            return totals
        with np.errstate(invalid="ignore"):  # effects always run, and may add to the target
            return totals - self.derived.log_density(z, Setting(), jacobian=False)[0]

    def check_proper(self, z: Array) -> None:
        """Refuse a prior that stays level without end from `z`, as where one cell has none."""
        prior = Setting(self.prior)
        level = np.flatnonzero(self.derived.log_density(z[None], prior, jacobian=False)[1][0] == 0)
        if not level.size:
            return
        steps = np.eye(1, len(z), level[0]), np.eye(1, len(z), level[-1])
        far = z + np.concatenate([distance * step for step in steps for distance in ENDLESS])
        (here, *there), _ = self.derived.log_density(np.vstack([z, far]), prior, jacobian=True)
        # On the log scale, a flat prior gains the distance through its Jacobian.
        gains = np.tile([0 if abs(d) > 1e3 else abs(d) for d in ENDLESS], 2)
        if (np.array(there) - here >= gains - SLACK).any():
            raise ValueError(
                "Some cell of an unbounded parameter has no prior in the Stan program, so the "
                "prior is improper. Give every parameter a proper, weakly informative prior."
            )

    def flat(self, weights: Weights) -> Array:
        parts = [
            flatten(term, (self.cells[term.name] * weights.get(term.name, 1.0))[None])[0]
            for term in self.derived.rewriting.roles.terms
        ]
        return np.concatenate(parts)


def verified(original: Original, derived: Derived, known: Points, named: bool) -> Weighted:
    """`known` are points of high density. `named` is whether the user chose the terms."""
    roles, rng = derived.rewriting.roles, np.random.default_rng(0)
    z, anchors = _probes(derived.unconstrain(known), rng), count(known)
    points, terms = derived.constrain(z), derived.terms_at(z, runs=0)
    valid = np.all([np.isfinite(x).reshape(len(z), -1).all(axis=1) for x in points.values()], 0)
    z, points, terms = z[valid], take(points, valid), take(terms, valid)

    def density(setting: Setting) -> Array:
        return derived.log_density(z, setting, jacobian=False)[0]

    truth = original.log_density(points)
    whole = density(Setting(dict.fromkeys(roles.increments, 1.0)))
    if not valid[:anchors].all() or not _agree(truth, whole, anchors):
        raise advice.underivable("the derived program does not reproduce its density", roles)

    cells = {name: 1.0 - np.isnan(x[:anchors]).all(axis=0) for name, x in terms.items()}
    found = Weighted(derived, frozenset(roles.observing), cells)
    ones = found.flat({})
    replaced = density(found.pointwise(ones))
    if not _agree(truth, replaced, anchors):  # the text misled
        found = replace(found, likelihood=_adding_up(derived, z, ones))
        replaced = density(found.pointwise(ones))
    if not found.likelihood or not _agree(truth, replaced, anchors):
        raise advice.not_the_likelihood(roles)
    best = truth[:anchors].argmax()
    found = replace(found, constant=replaced[best] - whole[best])

    prior = density(found.setting(dict.fromkeys(cells, 0.0)))
    some = {name: rng.random(x.shape) * (rng.random(x.shape) < 0.7) for name, x in cells.items()}
    for weights in (some, {name: np.full(x.shape, 0.37) for name, x in cells.items()}):
        expected = prior + weighted(terms, {name: weights[name] * cells[name] for name in cells})
        if not _agree(expected, density(found.setting(weights)), anchors):
            raise advice.underivable(f"weights on {listing(cells)} do not act as they must", roles)

    with found.open(dict.fromkeys(cells, 0.37), totalled=True) as stan:
        total = stan.generate({"azic_input": z}, ["azic_total"])["azic_total"][:, 0]
    if _agree(expected := weighted(terms, cells), total, anchors):
        found = replace(found, offset=expected[best] - total[best])

    doubtful = [s for s in roles.observing + roles.ambiguous if s not in found.likelihood]
    if not named and (left := [s for s in doubtful if _varies(derived, z[:anchors], s)]):
        raise advice.unassigned(left, roles)
    if found.likelihood == set(roles.observing) and (masses := priors.log_masses(roles)):
        return replace(found, log_mass=sum(masses[name] * x[0].size for name, x in known.items()))
    return found


def _probes(known: Array, rng: np.random.Generator) -> Array:
    near = [known + step * rng.normal(size=known.shape) for step in STEPS]
    far = [spread * rng.normal(size=(8, known.shape[1])) for spread in SPREADS]
    return np.concatenate(near + far)


def _agree(first: Array, second: Array, anchors: int) -> bool:
    """Whether two log densities differ by a constant. Both must be finite at the anchors."""
    if not np.isfinite([first[:anchors], second[:anchors]]).all():
        return False
    best = first[:anchors].argmax()
    a, b = (np.where(np.isfinite(x), x - x[best], -np.inf) for x in (first, second))
    depth, both = -np.maximum(a, b), np.isfinite(a) & np.isfinite(b)
    allowed = SLACK + ROUNDING * (np.abs(first) + abs(first[best]))
    allowed[anchors:] += DRIFT * np.maximum(depth[anchors:] - FAR, 0)
    return bool((np.abs(a[both] - b[both]) <= allowed[both]).all() and (depth[~both] > FAR).all())


def _adding_up(derived: Derived, z: Array, ones: Array) -> frozenset[Statement]:
    """The increments whose values and gradients come closest to adding up to the terms'."""
    increments = derived.rewriting.roles.increments
    settings = [Setting(weights=ones), *(Setting({s: 1.0}) for s in increments)]
    shapes = np.column_stack(list(_shapes(derived, z, settings)))
    shapes = shapes[np.isfinite(shapes).all(axis=1) & shapes.any(axis=1)]
    if not increments or not len(shapes):
        return frozenset()
    shapes /= np.abs(shapes).max(axis=1, keepdims=True)
    shares = optimize.lsq_linear(shapes[:, 1:], shapes[:, 0], bounds=(0, 1), method="bvls").x
    return frozenset(s for s, share in zip(increments, shares, strict=True) if share > 0.5)


def _varies(derived: Derived, z: Array, increment: Statement) -> bool:
    (shape,) = _shapes(derived, z, [Setting({increment: 1.0})])
    return bool(shape.any())


def _shapes(derived: Derived, z: Array, settings: list[Setting]) -> Iterable[Array]:
    """What each setting adds to the gradient at every point, and to the density's differences."""
    base = np.column_stack(derived.log_density(z, Setting(), jacobian=False))
    for setting in settings:
        with np.errstate(invalid="ignore"):
            added = np.column_stack(derived.log_density(z, setting, jacobian=False)) - base
            added[:, 0] -= added[0, 0]
        yield added.ravel()
