"""Tells padding and masks from data. A cell that could be either is never dropped on a guess."""

from dataclasses import dataclass

import numpy as np

from arviz_ic.data.draws import Draws
from arviz_ic.data.faults import refuse_non_finite
from arviz_ic.data.outcomes import Outcomes
from arviz_ic.engine.census import Census
from arviz_ic.kernels import Array


@dataclass(frozen=True, kw_only=True)
class Clues:
    """What is known about one variable's cells, besides their log-likelihood."""

    variable: Draws
    outcomes: Outcomes | None
    held_as_data: bool  # by the model, which so imputes none of it
    sure: Array | None  # which cells are no mask, if the model can tell
    missing: str | None  # the user's choice

    @property
    def unobserved(self) -> Array:
        """The cells whose own observed value is NaN."""
        if self.outcomes is None or self.outcomes.guessed:
            return np.zeros(self.variable.cells.size, bool)
        return self.outcomes.missing

    @property
    def dropped(self) -> Array:
        """The cells to leave out whatever their log-likelihood is."""
        return self.unobserved & (self.missing == "drop")

    def absent(self, census: Census) -> tuple[Array, list[str]]:
        """The cells to leave out after a scan, and sentences on all that is left out."""
        name, samples, dropped = self.variable.name, self.variable.samples.size, self.dropped
        blank, zero = census.nan == samples, (census.zero == samples) & ~dropped
        self._refuse_unobserved(~(blank | zero | dropped))
        refuse_non_finite(self.variable, census)
        self._refuse_unscored(blank & ~self.unobserved)

        sure = (
            self.sure
            if self.missing is None and self.sure is not None
            else np.bool_(self.missing == "keep")
        )
        masked = zero & (self.unobserved | ~sure)
        kinds = {
            "have no observed value": dropped | (masked & self.unobserved),
            "are NaN in every draw, like padding": blank,
            "are exactly 0 in every draw, like a mask. If they are outcomes that the model is sure "
            "of, pass missing='keep'": masked & ~self.unobserved,
        }
        said = [
            f"{count} cells of {name!r} were left out because they {why}."
            for why, cells in kinds.items()
            if (count := np.count_nonzero(cells))
        ]
        if self.outcomes is not None and self.outcomes.unscored and not self.outcomes.guessed:
            said.append(
                f"{self.outcomes.unscored} observed values of {name!r} have no log-likelihood."
            )
        return dropped | blank | masked, said

    def remarks(self, scored: Array) -> list[str]:
        """On NaNs in an observed variable that may or may not be this one's."""
        if self.outcomes is None or not self.outcomes.guessed:
            return []
        if not (count := np.count_nonzero(self.outcomes.missing & scored)):
            return []
        ours, theirs = self.variable.name, self.outcomes.name
        return [
            f"{theirs!r} is NaN in {count} cells that were scored. If those are imputed outcomes "
            f"of {ours!r}, name the log-likelihood {theirs!r} too and pass missing='drop'."
        ]

    def _refuse_unobserved(self, real: Array) -> None:
        count = np.count_nonzero(real & self.unobserved)
        if count and self.missing is None and not self.held_as_data:
            raise ValueError(
                f"{count} cells of {self.variable.name!r} have a log-likelihood but no observed "
                "value. If they are imputed values or padding, pass missing='drop'. If they are "
                "data, such as censored cases coded as NaN, pass missing='keep'."
            )

    def _refuse_unscored(self, blank: Array) -> None:
        if not blank.any() or self.missing == "drop":
            return
        # Padding repeats one filler. Varied values are real data.
        varied = self.outcomes is not None and np.unique(self.outcomes.digest[blank]).size > 1
        if varied:
            raise ValueError(
                f"{np.count_nonzero(blank)} cells of {self.variable.name!r} have an observed "
                "value, but their log-likelihood is NaN in every draw. If they are data, such as "
                "censored cases, define it. To score without them, pass missing='drop'."
            )
