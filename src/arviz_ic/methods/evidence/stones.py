"""The free energy by two-sided stepping stones: a ladder from the prior to the posterior."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.methods.ladder import Path, Rungs, climb, fill
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.methods.sampling.short_runs import CAREFUL_ACCEPT, ShortRun, error, judged, pooled
from arviz_ic.models.capabilities import Run
from arviz_ic.models.points import evenly
from arviz_ic.results.diagnostics import mcse
from arviz_ic.results.estimate import Estimate, Findings

STONES = "stepping stones"
# All runs together take at most this many first runs' iterations: by default, 18 ordinary fits'.
BUDGET = 100
MOST_RUNGS = 60
LONGER = 3  # a second try at a rung that has not settled
GUIDE_DRAWS = 400  # that a rung keeps for its neighbours to start from


@dataclass(frozen=True)
class Tempering(Path):
    """Keeps account of its runs. After one rung has failed to settle, none gets a second try."""

    spent: list[float] = field(default_factory=list)  # in first runs
    failed: list[float] = field(default_factory=list)

    @property
    def left(self) -> float:
        return BUDGET - sum(self.spent)

    def run(self, position: float, near: Run | None) -> ShortRun:
        settings = self.refits.settings
        rung = self.sample(position, near, settings.draws)
        if not rung.settled and not self.failed and self.left > MOST_RUNGS / 2:
            rung = self.sample(position, rung.run, LONGER * settings.draws, careful=True)
        if not rung.settled:
            self.failed.append(position)
        return rung

    def sample(self, beta: float, near: Run | None, draws: int, careful: bool = False) -> ShortRun:
        settings = self.refits.settings
        tune = settings.tune * (2 if careful else 1)
        accept = max(CAREFUL_ACCEPT, settings.target_accept) if careful else None
        run = self.refits.run(beta, near, draws, tune, target_accept=accept)
        self.spent.append((tune + draws) / (settings.tune + settings.draws))
        rung = judged(run, self.refits.log_likelihood(run))
        return replace(
            rung, run=Run(points=evenly(run.points, GUIDE_DRAWS), diverging=run.diverging)
        )


def tempered_rungs(refits: Refits, target: float, stop_at: float | None) -> Rungs:
    """Rungs from beta = 0 to 1, one of them at `stop_at`."""
    path = Tempering(refits, 0.0, 1.0)
    # The prior is far wider than the fit, so a first run only finds its spread.
    rungs = {0.0: path.run(0.0, path.sample(0.0, None, refits.settings.draws).run)}
    if not np.isfinite(rungs[0.0].log_likelihood).any():
        raise ValueError(
            "No draw from the prior gives the data a positive likelihood. Use a narrower prior, "
            "or sample_kwargs={'draws': ...} for more draws."
        )
    for beta in filter(None, (1.0, stop_at)):
        rungs[beta] = path.run(beta, None)
    rungs = fill(path, rungs, MOST_RUNGS)
    while (ladder := climb(rungs)).sound and error(ladder.parts) > target:
        if not _lengthen(path, rungs, np.array([mcse(x.influence) for x in ladder.parts]), target):
            break
    return rungs


def _lengthen(path: Tempering, rungs: Rungs, errors: Array, target: float) -> bool:
    """Draw more where it helps most. Says whether the budget allowed any."""
    settings = path.refits.settings
    have = np.array([rung.log_likelihood.shape[1] for rung in rungs.values()])
    spread = errors * np.sqrt(have)
    # Draws in proportion to the spread give the least total. The margin saves another round.
    more = np.maximum(spread * spread.sum() / (0.9 * target) ** 2 - have, 0)
    affordable = path.left * (settings.tune + settings.draws) - settings.tune * np.sum(more > 0)
    if affordable < settings.draws or not more.any():
        return False
    more *= min(affordable / more.sum(), 1)
    for beta, draws in zip(list(rungs), more, strict=True):
        if draws > 0:
            old = rungs[beta]
            careful = bool(old.run.diverging.any()) or old.log_likelihood.shape[1] > settings.draws
            new = path.sample(beta, old.run, max(math.ceil(draws), settings.draws // 4), careful)
            run = replace(new.run, diverging=np.hstack([old.run.diverging, new.run.diverging]))
            rungs[beta] = judged(run, np.hstack([old.log_likelihood, new.log_likelihood]))
    return True


def stepping_stones(rungs: Rungs) -> Estimate:
    """F = -sum over neighbouring rungs of log (the upper's constant / the lower's)."""
    ladder, reasons, notes = climb(rungs), [], []
    if unsettled := [beta for beta, rung in rungs.items() if not rung.settled]:
        reasons.append(
            f"The tempered chains, which are not the fit's, did not settle at {_where(unsettled)}: "
            "they disagree, diverge or move slowly. Near the prior a centred hierarchy is a "
            "funnel. Reparameterise, or pass sample_kwargs={'draws': ..., 'target_accept': 0.99}."
        )
    elif rough := [beta for beta, rung in rungs.items() if rung.run.diverging.any()]:
        notes.append(f"The tempered chains had a few divergences at {_where(rough)}.")
    if not ladder.joined:
        reasons.append(
            f"The ladder stopped at {len(rungs)} temperatures with neighbours that barely overlap, "
            "so the free energy is off by an unknown amount. Use narrower priors."
        )
    # Each rung's divergences have been judged above, as a share of its draws.
    parts = [replace(x, diverging=np.zeros_like(x.diverging)) for x in ladder.parts]
    path = {
        "rung_beta": np.array(list(rungs)),
        "rung_mean": np.array([-rung.log_likelihood.mean() for rung in rungs.values()]),
        "rung_draws": np.array([rung.log_likelihood.shape[1] for rung in rungs.values()]),
    }
    return Estimate(
        estimator=STONES,
        value=-ladder.log_ratio,
        monte_carlo=pooled("The tempered chains", -ladder.log_ratio, parts, -1.0),
        findings=Findings(
            variables={name: ("rung", x) for name, x in path.items()}, reasons=reasons, notes=notes
        ),
    )


def _where(betas: list[float]) -> str:
    if len(betas) == 1:
        return f"beta = {betas[0]:.2g}"
    return f"{len(betas)} temperatures from beta = {min(betas):.2g} to {max(betas):.2g}"
