"""Statistical studies. The tests run them small; `python -m tests.studies.NAME` runs one whole."""

import logging
import warnings

from arviz_ic import ReliabilityWarning


def quiet():
    """The studies read the verdicts from the results, and print only their own tables."""
    warnings.simplefilter("ignore", ReliabilityWarning)
    logging.disable(logging.WARNING)
