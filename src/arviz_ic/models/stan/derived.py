"""The compiled derived program: its transforms, its terms, and its density under a setting."""

from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.constraints import TOLERANCE
from arviz_ic.models.points import take
from arviz_ic.models.stan.elementwise import Elementwise
from arviz_ic.models.stan.inputs import Inputs
from arviz_ic.models.stan.process import Session, on_all_cores, session
from arviz_ic.models.stan.rewrite import Rewriting
from arviz_ic.models.stan.syntax import Statement, Variable
from arviz_ic.models.stan.transforms import flatten

EDGE = 20.0  # the z of a draw that was rounded onto a bound: 2e-9 inside it
FEWEST_EACH = 1000  # points, for whose densities another process is worth starting
MOST_RUNS = 200  # about a second; they find ten cells that throw among a thousand
TOTAL, PARAMETERS, TERMS, BOTH = -1, 1, 2, 3  # what is reported


@dataclass(frozen=True)
class Setting:
    """What goes into the target."""

    scales: Mapping[Statement, float] = field(default_factory=dict)  # of the increments that run
    weights: Array | None = None  # if the terms are added: one for all their cells, or one each
    constant: float = 0.0  # to add to it


@dataclass(frozen=True)
class Derived:
    executable: Path
    inputs: Inputs
    rewriting: Rewriting
    elementwise: Elementwise | None  # if it can stand in for the program's own transforms

    def open(
        self, setting: Setting, report: int = 0, **more: Any
    ) -> AbstractContextManager[Session]:
        added = setting.weights is not None
        weights = np.ones(1) if setting.weights is None else setting.weights
        on = np.zeros(len(self.rewriting.switches))
        summed = report == TOTAL and not self.rewriting.totals_by_statements
        for statement in self._running(setting.scales, added or summed or report in (TERMS, BOTH)):
            on[self.rewriting.switches[statement]] = setting.scales.get(statement, 1.0)
        values = {
            **dict.fromkeys(("given", "n_scaled", "n_rotated"), 0),
            **dict.fromkeys(("centre", "scale"), np.zeros(0)),
            "rotation": np.zeros((0, 0)),
            "on": on,
            "add": int(added),
            "report": report,
            "n_weights": len(weights),
            "weights": weights,
        } | more
        return session(self.executable, self.inputs, {f"azic_{k}": v for k, v in values.items()})

    def log_density(self, z: Array, setting: Setting, jacobian: bool) -> tuple[Array, Array]:
        """With its gradient. It is -inf where Stan rejects a point."""

        def evaluate(points: Points) -> list[Array | None]:
            with self.open(setting) as stan:
                return stan.log_prob(points, jacobian)

        table = np.full((len(z), 1 + z.shape[1]), np.nan)
        finite = np.flatnonzero(np.isfinite(z).all(axis=1))
        rows = chain(*on_all_cores(evaluate, {"azic_input": z[finite]}, FEWEST_EACH))
        for place, row in zip(finite, rows, strict=True):
            if row is not None:
                table[place] = row
        return np.where(table[:, 0] < np.inf, table[:, 0] + setting.constant, -np.inf), table[:, 1:]

    def constrain(self, z: Array) -> Points:
        if self.elementwise:
            return self.elementwise.constrain(z)
        return _reported(self._generate(z, PARAMETERS, given=False), self._parameters)

    def unconstrain(self, points: Points) -> Array:
        """It is NaN for a point outside the support."""
        known = self.elementwise
        z = known.unconstrain(points) if known else self._at(points, PARAMETERS)[1]
        return np.nan_to_num(z, nan=np.nan, posinf=EDGE, neginf=-EDGE)

    def pointwise(self, points: Points) -> Points:
        if self.elementwise:
            return self.terms_at(self.unconstrain(points))
        terms, z = self._at(points, BOTH)
        invalid = np.isnan(z).any(axis=1)
        if (unsure := np.flatnonzero(~np.isfinite(z).all(axis=1))).size:  # on a bound, or past it
            inside = self.unconstrain(take(points, unsure))
            invalid[unsure] = np.isnan(inside).any(axis=1)
            for name, values in self.terms_at(inside).items():
                terms[name][unsure] = values
        return _ruled_out(terms, invalid)

    def terms_at(self, z: Array, runs: int = MOST_RUNS) -> Points:
        """A cell that throws takes all the others with it, so find it by halving, within `runs`."""
        terms, threw = self._cells_at(z, None)
        _ruled_out(terms, threw)
        if threw.any() and runs:  # with no cell wanted, it is the point itself that is invalid
            threw[threw] = ~self._cells_at(z[threw], np.zeros(1))[1]
        places = self._places(terms)
        size = sum(x.size for x in places.values())
        waiting = deque([(np.flatnonzero(threw), 0, size)])
        while waiting and runs > 0:
            rows, start, stop = waiting.popleft()
            if not rows.size or stop - start < 2:
                continue
            for first, last in pairwise((start, (start + stop) // 2, stop)):
                runs, cells = runs - 1, np.arange(size)
                part, threw = self._cells_at(z[rows], 1.0 * ((first <= cells) & (cells < last)))
                for name, place in places.items():
                    kept = (first <= place) & (place < last)
                    good = rows[~threw]
                    terms[name][good] = np.where(kept, part[name][~threw], terms[name][good])
                waiting.append((rows[threw], first, last))
        return terms

    def _cells_at(self, z: Array, wanted: Array | None) -> tuple[Points, Array]:
        """The terms, and at which points some statement threw."""
        found = self._generate(z, TERMS, given=False, weights=wanted)
        threw = np.isnan(found["azic_threw"][:, 0]) | np.isnan(z).any(axis=1)
        return _reported(found, self._terms), threw

    def _places(self, terms: Points) -> Points:
        """Where each cell's weight is among all the weights."""
        places, start = {}, 0
        for term in self.rewriting.roles.terms:
            numbers = np.arange(terms[term.name][0].size).reshape(1, *terms[term.name].shape[1:])
            places[term.name] = start + flatten(term, numbers)[0].argsort().reshape(
                numbers.shape[1:]
            )
            start += numbers.size
        return places

    def _at(self, points: Points, report: int) -> tuple[Points, Array]:
        flat = self._flat(points)
        found = self._generate(flat, report, given=True)
        clipped, z = _reported(found, self._parameters), found["azic_z"]
        with np.errstate(invalid="ignore"):
            kept = np.abs(self._flat(clipped) - flat) <= TOLERANCE * np.abs(flat)
        z[~kept.all(axis=1)] = np.nan
        return _reported(found, self._terms), z

    def _generate(
        self, rows: Array, report: int, given: bool, weights: Array | None = None
    ) -> Points:
        outputs = [f"azic_out_{name}" for name in (*self._parameters, *self._terms)]
        with self.open(Setting(weights=weights), report, given=int(given)) as stan:
            return stan.generate({"azic_input": rows}, ["azic_z", "azic_threw", *outputs])

    def _flat(self, points: Points) -> Array:
        parameters = self._parameters.items()
        return np.hstack([flatten(v, points[name]) for name, v in parameters if name in points])

    @cached_property
    def _parameters(self) -> dict[str, Variable]:
        return self.rewriting.program.declared("parameters")

    @cached_property
    def _terms(self) -> list[str]:
        return [term.name for term in self.rewriting.roles.terms]

    def _running(self, increments: Iterable[Statement], terms: bool) -> set[Statement]:
        """The statements to switch on. Declarations always run, so their sizes are needed."""
        program, roles = self.rewriting.program, self.rewriting.roles
        running = program.needed([*increments, *roles.effects], roles.terms if terms else ())
        while declarations := [
            s
            for s in self.rewriting.switches.keys() - running
            if s.declares and (program.parent[s] is None or program.parent[s] in running)
        ]:
            running |= program.needed(declarations)
        return running & self.rewriting.switches.keys()


def _reported(found: Points, names: Iterable[str]) -> Points:
    return {name: found[key][:, 0] for name in names if (key := f"azic_out_{name}") in found}


def _ruled_out(terms: Points, rows: Array) -> Points:
    for values in terms.values():
        values[rows] = -np.inf
    return terms
