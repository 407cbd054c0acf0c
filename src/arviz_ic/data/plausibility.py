"""Refuses arrays that cannot be a log-likelihood, where nothing else vouches for them."""

import numpy as np

from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import AXES, Fit
from arviz_ic.data.variables import DEVIANCE
from arviz_ic.engine.census import HUGE
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import stan_style

DRAWS, CELLS = 500, 128  # that are looked at
SAMPLER_ATTRS = {"sampling_time", "tuning_steps"}  # which PyMC gives only to its own draws
LARGE_VARIANCE = 0.4  # a log-likelihood that varies more than this is plainly skewed


def refuse_implausible(fit: Fit, variable: Draws) -> None:
    if fit.unlabelled:
        _refuse_swapped_axes(variable)
    if not fit.bare or stan_style(variable.name) or not variable.cells.size:
        return
    if variable.name == DEVIANCE:
        raise ValueError(
            "An array named 'deviance' may or may not have been turned into a log-likelihood. "
            "Pass the whole fit, as in fit.dic(), or (-deviance / 2).rename('log_lik')."
        )
    from_sampler = SAMPLER_ATTRS & fit.log_likelihood.attrs.keys()
    if fault := "is from a posterior" if from_sampler else _fault(variable.corner(DRAWS, CELLS)):
        raise ValueError(
            f"{variable.name!r} {fault}, so it looks like draws of a parameter or a prediction, "
            "not like a log-likelihood. Pass the whole fit. If it is a log-likelihood, say so by "
            "naming it 'log_lik'."
        )


def _fault(values: Array) -> str:
    """A log density has a ceiling, and falls away from it: over draws, it is skewed to the left."""
    x = values.reshape(-1, values.shape[2])
    x = x[:, (np.abs(x) < HUGE).all(axis=0)]  # a scan reports the others
    x = x[:, np.ptp(x, axis=0) > 0]
    if not x.size:
        return ""
    if (x % 1 == 0).all():
        return "holds whole numbers"
    mean, variance = x.mean(axis=0), x.var(axis=0)
    if (mean < 0).all() and np.median(variance) < LARGE_VARIANCE:
        return ""
    z = (x - mean) / np.sqrt(variance)
    skew = (z * z * z).mean(axis=1)
    return "" if skew.mean() < -3 * skew.std() / np.sqrt(len(x)) else "is not skewed to the left"


def _refuse_swapped_axes(variable: Draws) -> None:
    """If the second axis runs over observations, every chain traces the same pattern along it."""
    chains, draws = variable.samples.shape
    if chains < 2 or draws < 8:
        return
    traces = variable.corner(DRAWS // 5, CELLS // 2)[:2].sum(axis=2)
    if np.isfinite(traces).all() and np.ptp(traces, axis=1).all():
        # Steps, as chains that are still warming up share a trend; medians, as they share a jump.
        steps = np.abs(np.diff(traces, axis=1))
        if 0 < np.median(np.abs(np.diff(traces[0] - traces[1]))) < np.median(steps) / 10:
            raise ValueError(
                f"In the unlabelled array of shape {variable.values.shape}, the chains move "
                f"together along the second axis, so that is not the draws. {AXES}"
            )


def never_negative(name: str) -> ValueError:
    return ValueError(
        f"The outcomes of {name!r} are whole numbers, so its values should be log probabilities, "
        "but none is negative. Store the log-likelihood itself: not its negative, its exponential "
        "or a deviance. If it is a density that is above 1 throughout, pass the model too."
    )
