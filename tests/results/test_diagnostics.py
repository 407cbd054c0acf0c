"""Each doubt about convergence names the chains that it is about."""

import numpy as np
import pandas as pd

from arviz_ic.results.diagnostics import diagnose


def test_chains_that_a_criterion_ran_are_not_blamed_on_the_fit():
    trace = np.random.default_rng(0).normal(size=(4, 100)) + np.array([[0], [0], [3], [0]])
    diverging, chains = trace > 4.5, pd.RangeIndex(4)
    own = diagnose(trace, trace, diverging, chains, "The tempered chains").reasons
    fits = diagnose(trace, trace, diverging, chains, None).reasons
    assert len(own) == len(fits) == 3 and "chain 2 lies furthest" in own[0]
    for ours, theirs in zip(own, fits, strict=True):
        assert ours.startswith("The tempered chains") and "not the fit's" in ours
        assert "sample_kwargs" in ours and "sample_kwargs" not in theirs
