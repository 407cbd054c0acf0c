"""Whether the best of many models leads by more than picking the best would give anyway."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

FEWEST_MODELS = 10  # with fewer, the better half says too little about the spread
CHANCE = 0.05  # that the best of many equally good models passes the limit


def within_selection(elpd: Sequence[float], runner_up_dse: float) -> tuple[float, float] | None:
    """The winner's lead over the median model and its limit, if it is within that; best first.

    McLatchie and Vehtari (2024) hold the lead against the expected maximum of a half-normal
    fitted to the better half. Useless predictors gain chi-squared / 2, whose tail is longer,
    and a maximum passes its mean about half of the time. So the tail here is exponential,
    and the limit is an upper quantile.
    """
    count = len(elpd)
    if count < FEWEST_MODELS:
        return None
    lead, *others = np.array(elpd[: count // 2]) - np.median(elpd)
    z = -special.ndtri(CHANCE / 2 / count)
    one_useless_predictor = z**2 / 2
    limit = max(np.mean(others) * math.log(count / 2 / CHANCE), one_useless_predictor)
    # Models that truly differ widen the spread, which must not hide one that beats them all.
    beats_all = elpd[0] - elpd[1] > np.fmax(one_useless_predictor, z * runner_up_dse)
    return (float(lead), float(limit)) if lead <= limit and not beats_all else None
