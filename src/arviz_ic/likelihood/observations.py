"""What every criterion starts from: a fit's chosen observations, ready to be scanned."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any, Literal, TypedDict

import numpy as np
import xarray as xr

from arviz_ic.data import variables
from arviz_ic.data.draws import Draws
from arviz_ic.data.faults import absent_cells
from arviz_ic.data.fit import Fit, open_fit
from arviz_ic.data.observed import fingerprint, observed_values
from arviz_ic.data.units import units
from arviz_ic.engine.scanner import Scanner
from arviz_ic.engine.terms import Term
from arviz_ic.errors import listing
from arviz_ic.kernels import Array, Kernel, Sums
from arviz_ic.likelihood import computed
from arviz_ic.likelihood.source import find
from arviz_ic.models import adapt
from arviz_ic.models.protocol import Points

TEMPERATURE = "sampled_beta"  # the attribute that marks a tempered fit


class Choice(TypedDict, total=False):
    """The keywords that every criterion takes. The manual's page on observations has examples."""

    var_name: str | Sequence[str] | None
    """The log-likelihood variable or variables to score."""
    combine: Literal["concat", "sum"] | None
    """For several variables: different observations, or outcomes of the same units."""
    sum_dims: str | Sequence[str] | None
    """Dims whose cells form one observation."""
    group_by: Any
    """A coordinate's name, or one label per observation, to score whole groups."""
    threads: int | None
    """The most threads to use. By default, one per CPU that the process may use, up to 8."""


@contextmanager
def observe(
    data: Any, model: Any, choice: Choice, tempered: bool = False
) -> Iterator["Observations"]:
    """Open a fit and choose its observations. Files stay open until the block ends."""
    if unknown := choice.keys() - Choice.__annotations__.keys():
        raise TypeError(
            f"Unknown option {listing(unknown)}. Observations are chosen with "
            f"{', '.join(Choice.__annotations__)}; scales and pointwise values need no option."
        )
    threads = choice.get("threads")
    if threads is not None and not (isinstance(threads, Integral) and threads > 0):
        raise ValueError(f"threads must be a positive whole number, not {threads!r}.")
    with ExitStack() as cleanup:
        yield Observations(open_fit(data, cleanup), model, choice, tempered, cleanup)


class Observations:
    """`layout` has a place for every observation; after a scan, `present` says which count."""

    def __init__(
        self, fit: Fit, model: Any, choice: Choice, tempered: bool, cleanup: ExitStack
    ) -> None:
        self.fit, self.choice = fit, choice
        self.wanted = as_names(choice.get("var_name"))
        self.beta = _temperature(fit, tempered)
        adapter = None if model is None else adapt(model, fit["posterior"], self.wanted)
        source = find(fit, adapter, self.wanted, choice.get("combine"))
        self.variables, self.factors, self.notes = source.variables, source.factors, source.notes
        self.fitted, self.links = source.fitted, source.links
        self.names = [variable.name for variable in self.variables]
        self.samples = self.variables[0].samples
        self.reasons: list[str] = []
        _check_sizes(self.variables)

        sum_dims = as_names(choice.get("sum_dims"))
        self.layout, indexes = units(
            self.variables, fit, choice.get("combine"), sum_dims, choice.get("group_by")
        )
        alone = len(self.variables) == 1
        self.observed = [
            observed_values(variable, source.observed, alone) for variable in self.variables
        ]
        self.indexes = [
            index.ravel() if values is None else np.where(values.missing, -1, index.ravel())
            for index, values in zip(indexes, self.observed, strict=True)
        ]
        self._leave_out([np.False_] * len(indexes))
        terms = [
            Term(variable.values, index.reshape(variable.cells.shape))
            for variable, index in zip(self.variables, self.indexes, strict=True)
        ]
        self._scanner = Scanner(terms, self.layout.size, choice.get("threads"), cleanup)

    def scan(self, kernel: Kernel) -> Sums:
        """Run a kernel over the data. Pointwise values come back for present observations."""
        sums, censuses = self._scanner.scan(kernel)
        self._leave_out(
            [absent_cells(*pair) for pair in zip(self.variables, censuses, strict=True)]
        )
        for variable, census, values in zip(self.variables, censuses, self.observed, strict=True):
            # Padding repeats one filler. Varied values look like real data with no likelihood.
            unscored: Any = [] if values is None else values.digest[census.nan > 0]
            if len(set(unscored)) > 1 and not self.reasons:
                self.reasons.append(
                    f"{len(unscored)} cells of {variable.name!r} have an observed value but no "
                    "log-likelihood, and were left out. If they are data, such as censored "
                    "cases, define their log-likelihood; if not, set their observed value to NaN."
                )
        return {k: v[self.present] if k.endswith("_i") else v for k, v in sums.items()}

    def peek(self, thorough: bool) -> None:
        """Guess the absent cells from one draw, for a check before any heavy work.

        Unless `thorough`, nothing is read from disk and zeros are taken for real values.
        """
        if thorough or all(isinstance(v.values, np.ndarray) for v in self.variables):
            first = [variable.draw(0, 0).ravel() for variable in self.variables]
            absent = [np.isnan(values) | (thorough & (values == 0)) for values in first]
            if not all(cells.all() for cells in absent):
                self._leave_out(absent)

    def _leave_out(self, absent: Sequence[Any]) -> None:
        self.indexes = [np.where(a, -1, i) for a, i in zip(absent, self.indexes, strict=True)]
        cells = np.concatenate(self.indexes)
        self.present = np.bincount(cells[cells >= 0], minlength=self.layout.size) > 0
        self.n, self.absent = int(self.present.sum()), int((cells < 0).sum())
        if self.n == 0:
            raise ValueError(
                "There are no observations to score: every cell is NaN or 0 in all draws, or has "
                "no observed value. Check the model's mask and the observed data."
            )

    def select(self, terms: Points) -> Array:
        """Sum a model's (point, *cells) terms into (point, present observation) values."""
        points = len(terms[self.links[0][0]])
        sums = np.zeros((points, self.layout.size))
        for (name, cells), index in zip(self.links, self.indexes, strict=True):
            kept = index >= 0
            for total, values in zip(sums, terms[name].reshape(points, -1), strict=True):
                total += np.bincount(index[kept], values[cells[kept]], self.layout.size)
        return sums[:, self.present]

    def require_pointwise(self, criterion: str) -> None:
        if not self.layout.sizes:
            raise ValueError(
                f"{criterion} needs pointwise log-likelihood values, one per observation, but "
                "there is only one total per draw. Store the terms unsummed; with totals, dic() "
                "and wbic(n_obs=...) still work."
            )

    def require_likelihood_named(self) -> None:
        variables.refuse_unassigned(self.names, self.factors, self.wanted)

    def model(self) -> computed.Fitted:
        if self.fitted is None:
            raise TypeError("This needs the model: pass it after the fit, as in (fit, model).")
        return self.fitted

    def parameters(self) -> xr.Dataset:
        """The posterior's numeric variables, without any log-likelihood that was left in it."""
        posterior = self.fit["posterior"]
        others = (*self.names, *variables.LOG_DENSITIES)
        return posterior[
            [n for n, x in posterior.items() if n not in others and x.dtype.kind in "iuf"]
        ]

    def attrs(self) -> dict[str, str]:
        """The choice of observations and the fingerprint of their values."""
        group_by = self.choice.get("group_by")
        attrs = {
            "var_name": ", ".join(self.names),
            "combine": (self.choice.get("combine") or "") if len(self.variables) > 1 else "",
            "sum_dims": ", ".join(as_names(self.choice.get("sum_dims"))),
            "group_by": "" if group_by is None else next(iter(self.layout.sizes)),
            "unit": " x ".join(self.layout.sizes),
        }
        known = [values for values in self.observed if values is not None]
        if len(known) < len(self.variables):
            return attrs | {"fingerprint": "", "observed_type": ""}
        digests = np.zeros(self.layout.size + 1, np.uint64)
        for values, index in zip(known, self.indexes, strict=True):
            np.add.at(digests, index, values.digest)
        return attrs | {
            "fingerprint": fingerprint(digests[:-1], self.layout, self.present),
            "observed_type": "integer" if all(values.integer for values in known) else "real",
        }


def as_names(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [str(name) for name in np.atleast_1d(np.array(names, object))]


def _temperature(fit: Fit, tempered: bool) -> float | None:
    likelihood = fit["log_likelihood"]
    places: list[Any] = [fit["posterior"], likelihood, *likelihood.variables.values()]
    beta = next((float(p.attrs[TEMPERATURE]) for p in places if TEMPERATURE in p.attrs), None)
    if beta not in (None, 1) and not tempered:
        raise ValueError(
            f"These draws were tempered to beta = {beta:.4g}, so they are not the posterior. "
            "Use the ordinary fit here; tempered draws serve wbic() only."
        )
    return beta


def _check_sizes(chosen: list[Draws]) -> None:
    for variable in chosen:
        if variable.cells.size == 0:
            raise ValueError(
                f"{variable.name!r} has no observations: its dims are {variable.cells.sizes}. "
                "Check the selection that made it."
            )
        if variable.samples.size < 2 or variable.samples.shape != chosen[0].samples.shape:
            raise ValueError(
                f"{variable.name!r} has draws {variable.samples.sizes}. Every variable needs the "
                "same draws, and at least two; a point estimate cannot be scored. Sample the model."
            )
