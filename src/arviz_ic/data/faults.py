"""Refuses the values that no criterion can use, and says where they are."""

import numpy as np

from arviz_ic.data.draws import Draws
from arviz_ic.engine.census import HUGE, Census
from arviz_ic.kernels import Array


def refuse_non_finite(variable: Draws, census: Census) -> None:
    """Only a cell that is NaN in every draw may be other than finite."""
    samples = variable.samples.size
    partly_nan = np.where(census.nan < samples, census.nan, 0)
    if partly_nan.any():
        _refuse_short_chain(variable, census)
        raise _refusal(
            variable,
            partly_nan,
            "is NaN in some draws only",
            "Look for overflow or an invalid parameter in those terms, and fit again",
        )
    if census.infinite.any():
        raise _refusal(
            variable,
            census.infinite,
            f"is infinite (or beyond {HUGE:g})",
            "Compute it on the log scale, and check that the data lie in the model's support",
        )


def _refuse_short_chain(variable: Draws, census: Census) -> None:
    blank = census.nan_by_draw == np.count_nonzero(census.nan)
    scored = census.nan.size - np.count_nonzero(census.zero == variable.samples.size)
    lengths = (~blank).sum(axis=1)
    padded = np.arange(blank.shape[1]) >= lengths[:, None]
    if np.count_nonzero(census.nan) < scored or not blank.any() or (blank != padded).any():
        return
    chain, length = variable.samples.index("chain")[[lengths.argmin()]].item(), lengths.min()
    fix = f"fit.isel(draw=slice({length}))"
    if length == 0:
        fix = f"fit.isel(chain={np.flatnonzero(lengths).tolist()})"
    raise ValueError(
        f"Chain {chain} of {variable.name!r} was cut short after {length} of {blank.shape[1]} "
        f"draws and padded with NaN. Trim the fit: {fix}."
    )


def _refusal(variable: Draws, counts: Array, fault: str, fix: str) -> ValueError:
    cells = np.flatnonzero(counts)
    dims = ", ".join(variable.cells.sizes)
    where = "; ".join(variable.cells.names(cells[:5])) + ("; ..." if cells.size > 5 else "")
    return ValueError(
        f"The log-likelihood {variable.name!r} {fault}: {counts.sum()} value(s) in {cells.size} "
        f"cell(s){f', at ({dims}) = {where}' if dims else ''}. {fix}. To leave an observation "
        "out, set it to NaN in every draw."
    )
