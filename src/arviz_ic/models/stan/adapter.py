"""A Stan program as anyone writes it, with every capability."""

from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import xarray as xr

from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.models.cache import Programs
from arviz_ic.models.capabilities import Derivatives, Plan, Points, Refit, Run, Weights, stan_style
from arviz_ic.models.multilevel import Effects, Multilevel
from arviz_ic.models.points import count, evenly, join, take
from arviz_ic.models.stan import Files, advice, build, chains, supports
from arviz_ic.models.stan.derived import Derived
from arviz_ic.models.stan.elementwise import Elementwise
from arviz_ic.models.stan.flow import Program
from arviz_ic.models.stan.inputs import Inputs
from arviz_ic.models.stan.multilevel import StanEffects
from arviz_ic.models.stan.original import CHAINS_AT_ONCE, STARTS, Original
from arviz_ic.models.stan.process import OutsideSupport, on_all_cores
from arviz_ic.models.stan.rewrite import Rewriting
from arviz_ic.models.stan.roles import Roles
from arviz_ic.models.stan.weighted import Weighted, verified

FEWEST_EACH = 60  # points, for whose terms another process is worth starting
STEP = 1e-4  # of central differences, in posterior sds: both of their errors are then about 1e-8


class StanAdapter(Derivatives, Refit, Multilevel):
    """The user's executable gives the terms. All else takes the derived one, compiled on demand."""

    out_of_process = True

    def __init__(
        self, model: Any, data: Any, temperature: str, posterior: xr.Dataset, wanted: list[str]
    ) -> None:
        if cmdstanpy.__version__.startswith(("0.", "1.")):
            raise ValueError(
                f"A Stan model needs CmdStanPy 2 and CmdStan 2.37 or later; this is CmdStanPy "
                f"{cmdstanpy.__version__}. Run: pip install --upgrade cmdstanpy"
            )
        if not isinstance(model, cmdstanpy.CmdStanModel | Files) or model.stan_file is None:
            raise TypeError("azic.StanModel needs a CmdStanModel(stan_file=...) and its data.")
        self._programs = _programs_of(Path(model.stan_file).resolve())
        source = build.source_of(model, self._programs)
        program = self._programs.get("parsed", source, lambda: Program(source))
        outputs = program.declared("transformed parameters", "generated quantities")
        named = [name for name in outputs if name in wanted]
        self.terms = named or list(filter(stan_style, outputs))
        self._roles, self._named = (
            Roles(program, tuple(outputs[t] for t in self.terms)),
            bool(wanted),
        )
        if not self.terms:
            raise advice.no_terms(self._roles, "The Stan program has no pointwise log-likelihood.")
        self._declared = declared = program.declared("parameters")
        if odd := [name for name, v in declared.items() if v.kind.startswith(("tuple", "complex"))]:
            raise ValueError(
                f"The parameter {listing(odd)} is a tuple or complex. Declare its real parts as "
                "parameters, and put them together in transformed parameters."
            )
        # A parameter of size 0 has no draws. Only a run shows whether others are missing.
        present = [name for name in declared if name in posterior and posterior[name].size]
        self.names = present or list(declared)
        self.constraints = {name: supports.constraint(v) for name, v in declared.items()}
        self.improper = [name for name in self._roles.flat if name in present]
        executable, inputs = Path(model.exe_file), Inputs.of(data)
        self._original = Original(executable, inputs, program, self.terms).untempered(temperature)
        self._known: Points | None = None
        self._version = source, executable.stat().st_mtime_ns, inputs.text, temperature, self.terms

    @property
    def normalised(self) -> bool:  # type: ignore[override]
        return self._weighted.log_mass is not None

    def stored_with_draws(self, name: str) -> bool:
        return name in self.terms

    def observed(self) -> xr.Dataset:
        values, found = self._original.inputs.values, {}
        for term in self._roles.terms:
            if (data := self._roles.outcome(term)) and data.name in values:
                outcomes = np.asarray(values[data.name], int if data.kind == "int" else float)
                found[term.name] = self.labelled(term.name, outcomes)
        return xr.Dataset(found)

    def data(self) -> dict[str, Array]:
        values = self._original.inputs.values.items()
        return {name: np.asarray(x) for name, x in values if not _holds_tuples(x)}

    def pointwise(self, points: Points) -> Points:
        return join(on_all_cores(self._terms_at, self._settled(points), FEWEST_EACH))

    def allows(self, points: Points) -> Array:
        return self._original.log_density(self._settled(points)) > -np.inf

    def sampler_density(self, points: Points) -> Array:
        density = self._original.log_density(self._settled(points), jacobian=True)
        return density if np.isfinite(density).all() else super().sampler_density(points)

    def unconstrain(self, points: Points) -> Array:
        points = self._settled(points)
        return self._derived.unconstrain(points)

    def constrain(self, z: Array) -> Points:
        return self._derived.constrain(z)

    def log_prior(self, points: Points) -> Array:
        z, prior = self.unconstrain(points), self._weighted.setting(dict.fromkeys(self.terms, 0.0))
        return self._derived.log_density(z, prior, jacobian=False)[0]

    def log_density(self, z: Array, weights: Weights) -> Array:
        return self._derived.log_density(z, self._weighted.setting(weights), jacobian=True)[0]

    def gradient(self, z: Array, jacobian: bool = False) -> tuple[Array, Array]:
        return self._derived.log_density(z, self._weighted.setting({}), jacobian)

    def directional(self, z: Array, directions: Array) -> tuple[Points, Array]:
        sides = np.concatenate([z + STEP * directions, z - STEP * directions])

        def slope(values: Array) -> Array:
            with np.errstate(invalid="ignore"):
                return np.subtract(*np.split(values, 2)) / (2 * STEP)

        terms = {name: slope(x) for name, x in self._derived.terms_at(sides).items()}
        return terms, slope(self.gradient(sides)[1])

    def prepare(self) -> None:
        _ = self._weighted

    def sample(self, plan: Plan) -> Run:
        starts, guide = (x and self._settled(x) for x in (plan.starts, plan.guide))
        return chains.sample(self._weighted, replace(plan, starts=starts, guide=guide))

    def totals(self, points: Points, weights: Weights) -> Array | None:
        # Text is the cost, and this way writes each parameter about twice more.
        if len(self._weighted.flat({})) < 2 * sum(x[0].size for x in points.values()):
            return None
        totals = self._weighted.totals(self.unconstrain(points), weights)
        return totals if np.isfinite(totals).all() else None

    def effects(self) -> Effects:
        return StanEffects(self)

    def _settled(self, points: Points) -> Points:
        """The points as Stan takes them. The first that come are the fit's, and are kept."""
        declared = self._declared.items()
        settled = {k: supports.settle(v, points[k]) for k, v in declared if k in points}
        self._known = self._known or evenly(settled, STARTS)
        return settled

    def _terms_at(self, points: Points) -> Points:
        slow = not self._original.generates_terms and count(points) > CHAINS_AT_ONCE
        if "_derived" not in vars(self) and not (
            slow and build.is_compiled(self._rewriting.source())
        ):
            try:
                terms = self._original_terms(points)
                if not any(np.isnan(x).reshape(len(x), -1).all(1).any() for x in terms.values()):
                    return terms
            except OutsideSupport:
                pass  # the derived program goes on past such a point, and runs no other statement
        return self._derived.pointwise(points)

    def _original_terms(self, points: Points) -> Points:
        terms = self._original.pointwise(points)
        if empty := [name for name in self.terms if name not in terms]:
            cause = (
                f"With this data, {listing(empty)} has length 0. Switch it on, if a flag sets that."
            )
            raise advice.no_terms(self._roles, cause)
        return terms

    @cached_property
    def _anchors(self) -> Points:
        """Points at which the derived program is first compared with the original."""
        if self._known:
            valid = self._original.interior(self._known)
            if valid.any():
                return take(self._known, valid)
        return self._original.starts()

    @cached_property
    def _rewriting(self) -> Rewriting:
        return Rewriting(self._roles, build.suffixes(self._roles.program.text["functions"]))

    @cached_property
    def _derived(self) -> Derived:
        source = self._rewriting.source()
        derived = self._programs.get("derived", (self._version, build.place(source)), self._derive)
        build.compiled(source)  # again, if the cache has been emptied
        return derived

    @cached_property
    def _weighted(self) -> Weighted:
        """The proof holds for as long as the program and its data are the same."""
        derived = self._derived
        return self._programs.get(
            "weighted",
            (self._version, derived.executable, self._named),
            lambda: verified(self._original, derived, self._anchors, self._named),
        )

    def _derive(self) -> Derived:
        program, roles, anchors = self._roles.program, self._roles, self._anchors
        expected = self._original_terms(anchors)
        used = program.needed(roles.increments + roles.effects, roles.terms)
        if random := next((s.text for s in used if "_rng(" in s.text), None):
            raise advice.underivable(f"its density depends on a random draw, `{random}`", roles)
        try:
            executable = build.compiled(self._rewriting.source())
        except ValueError as error:
            raise advice.underivable(
                f"the derived program does not compile.\n{error}\n", roles
            ) from None
        elementwise = Elementwise.of(self._declared, anchors)
        derived = Derived(executable, self._original.inputs, self._rewriting, elementwise)
        for name, values in derived.pointwise(anchors).items():
            known = ~np.isnan(expected[name])
            if not np.allclose(values[known], expected[name][known], rtol=1e-8, atol=1e-8):
                raise advice.underivable(f"the derived program does not reproduce {name!r}", roles)
        return derived


@lru_cache(maxsize=4)  # each holds its latest data, as text
def _programs_of(stan_file: Path) -> Programs:
    return Programs()


def _holds_tuples(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, tuple | dict)
