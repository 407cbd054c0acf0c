"""Runs Stan's NUTS on the derived program, one process a core."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

import numpy as np

from arviz_ic.engine.running import default_threads
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Plan, Run, cannot_start
from arviz_ic.models.points import evenly, join
from arviz_ic.models.stan.process import OutsideSupport, Session, failure
from arviz_ic.models.stan.weighted import Weighted

GUIDE_DRAWS = 500  # give a variance to within 6%
MOST_ROTATED = 50  # dimensions; the guide cannot tell more correlations than these have
LEAST_ROTATED_WEIGHT = 0.05  # nearer the prior, the guide's correlations do harm
SETTLING, WINDOW, STEP_TUNING = 15, 25, 40  # iterations in each phase of a guided warm-up
REFRESH = 100  # iterations between Stan's reports


def sample(weighted: Weighted, plan: Plan) -> Run:
    derived, frame = weighted.derived, {}
    starts = None if plan.starts is None else derived.unconstrain(plan.starts)
    if plan.guide is not None:
        correlated = float(weighted.flat(plan.weights).mean()) >= LEAST_ROTATED_WEIGHT
        frame = _standardising(derived.unconstrain(evenly(plan.guide, GUIDE_DRAWS)), correlated)
    if starts is not None and not np.isfinite(starts).all():
        raise cannot_start()
    if starts is not None and not weighted.flat(plan.weights).any():
        weighted.check_proper(starts[0])
    if starts is not None and frame:
        moved, rotation = starts - frame["centre"], frame.get("rotation")
        starts = (
            moved / frame["scale"] if rotation is None else np.linalg.solve(rotation, moved.T).T
        )
    names = list(derived.rewriting.program.declared("parameters"))
    # A tempered run is always asked for its log-likelihood, and text costs more than adding it up.
    offset = weighted.offset if weighted.temperature(plan.weights) else None
    with weighted.open(plan.weights, totalled=offset is not None, **frame) as stan:
        # Starting a process costs as much as a short chain. Only chains that tune can share one.
        processes = min(default_threads(), plan.chains) if plan.tune else plan.chains
        shares = np.array_split(np.arange(plan.chains), processes)
        _run_all(stan, [_command(stan, plan, share, starts) for share in shares], plan.advance)
        columns = [*names, "divergent__", "azic_total"]
        draws = join(stan.read(columns, f"{chain}.csv") for chain in range(plan.chains))
    diverging = draws.pop("divergent__").reshape(plan.chains, plan.draws) > 0
    total = None if offset is None else offset + draws.pop("azic_total").reshape(diverging.shape)
    return Run(points=draws, diverging=diverging, total=total)


def _standardising(z: Array, correlated: bool) -> dict[str, Any]:
    """Coordinates in which the guide has unit spread.

    A metric would not do: Stan's warm-up forgets it, and shrinks variances towards 0.001.
    """
    z = z[np.isfinite(z).all(axis=1)]
    size, spread = z.shape[1], z.std(axis=0)
    scale = np.where(spread > 0, spread, 1.0)
    frame = {"n_scaled": size, "centre": z.mean(axis=0), "scale": scale}
    if correlated and 1 < size <= min(MOST_ROTATED, len(z) / 10) and spread.all():
        correlation = np.corrcoef(z, rowvar=False) + 1e-10 * np.eye(size)
        frame |= {"n_rotated": size, "rotation": scale[:, None] * np.linalg.cholesky(correlation)}
    return frame


def _command(stan: Session, plan: Plan, chains: Array, starts: Array | None) -> list[str]:
    adapt = ["adapt", f"engaged={int(plan.tune > 0)}", f"delta={plan.target_accept}"]
    if plan.guide is not None:
        last = max(STEP_TUNING, plan.tune // 5)
        learns = plan.tune >= SETTLING + 2 * WINDOW + last  # else the guide's metric is the better
        phases = (SETTLING, WINDOW, last) if learns else (0, 0, plan.tune)
        adapt += map("{}={}".format, ("init_buffer", "window", "term_buffer"), phases, strict=True)
    arguments = [
        *("sample", f"num_warmup={plan.tune}", f"num_samples={plan.draws}", *adapt),
        *("algorithm=hmc", "engine=nuts", f"max_depth={plan.max_treedepth}"),
        *(f"num_chains={len(chains)}", f"id={chains[0] + 1}", "num_threads=1"),
        *("random", f"seed={plan.seed % 2**31}"),
    ]
    if starts is not None:
        files = [stan.folder / f"start{chain}.json" for chain in chains]
        for file, start in zip(files, starts[chains], strict=True):
            file.write_text(json.dumps({"azic_input": start.tolist()}))
        arguments.append(f"init={','.join(file.name for file in files)}")
    return stan.command(*arguments, output=",".join(f"{c}.csv" for c in chains), refresh=REFRESH)


def _run_all(stan: Session, commands: list[list[str]], advance: Callable[[int], object]) -> None:
    started: list[subprocess.Popen[str]] = []
    lock, stopped = Lock(), False

    def run(command: list[str]) -> None:
        with lock:
            if stopped:
                return
            process = subprocess.Popen(
                command,
                cwd=stan.folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            started.append(process)
        done, said = Counter[str](), ""
        with process:
            for line in process.stdout or ():
                said = said[-2000:] + line  # the cause of a failure comes last
                if report := re.match(r"(Chain \[\d+\] )?Iteration: +(\d+)", line):
                    chain, iterations = report[1], int(report[2])
                    with lock:
                        advance(iterations - done[chain])
                    done[chain] = iterations
        if process.returncode:
            error = failure(said, process.returncode)
            stuck = isinstance(error, OutsideSupport) or "step size" in said or "improper" in said
            raise cannot_start() if stuck else error

    with ThreadPoolExecutor(default_threads()) as pool:
        try:
            list(pool.map(run, commands))
        finally:  # after Ctrl-C, or the failure of one chain
            with lock:
                stopped = True
                for process in started:
                    process.kill()
