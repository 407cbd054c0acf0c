"""DIC, WAIC and WBIC for PyMC, NumPyro and Stan fits, with how far each can be trusted.

Importing the package gives ArviZ fits the methods ``.dic()``, ``.waic()`` and ``.wbic()``.
"""

from arviz_ic.comparison.compare import compare
from arviz_ic.criteria.bpic import bpic
from arviz_ic.criteria.dic import dic
from arviz_ic.criteria.free_energy import free_energy
from arviz_ic.criteria.holdout import holdout
from arviz_ic.criteria.kfold import kfold
from arviz_ic.criteria.lfo import lfo
from arviz_ic.criteria.loo import loo
from arviz_ic.criteria.waic import waic
from arviz_ic.criteria.wbic import wbic
from arviz_ic.errors import ReliabilityWarning
from arviz_ic.interface import accessors
from arviz_ic.interface.interop import to_arviz
from arviz_ic.interface.plots import plot_difference
from arviz_ic.interface.saving import load, save
from arviz_ic.likelihood.choice import Choice
from arviz_ic.methods.tempering.fits import sample_tempered
from arviz_ic.models import NumPyroModel, StanModel
from arviz_ic.version import __version__

accessors.register()

__all__ = [
    "Choice",
    "NumPyroModel",
    "ReliabilityWarning",
    "StanModel",
    "__version__",
    "bpic",
    "compare",
    "dic",
    "free_energy",
    "holdout",
    "kfold",
    "lfo",
    "load",
    "loo",
    "plot_difference",
    "sample_tempered",
    "save",
    "to_arviz",
    "waic",
    "wbic",
]
