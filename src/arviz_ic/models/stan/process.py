"""Runs a compiled Stan program on many points at once."""

import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from arviz_ic.engine.running import default_threads, run
from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points, cannot_evaluate
from arviz_ic.models.points import batches, count
from arviz_ic.models.stan.columns import columns_of, table_of
from arviz_ic.models.stan.inputs import Inputs

DIGITS = "sig_figs=15"  # within 5e-15 of every double; the last two would double the time to parse
FEWEST_AFTER_FAILURE = 32  # points tried at once after an invalid one


class OutsideSupport(ValueError):
    """Stan stopped at a point that its declarations or statements rule out."""


@dataclass(frozen=True)
class Session:
    """An executable with its data, in a scratch folder."""

    executable: Path
    folder: Path
    data: Path

    def command(self, *arguments: str, output: str = "out.csv", refresh: int = 0) -> list[str]:
        # Names are relative, as CmdStan reads a comma in a path as a list of files.
        written = ["output", f"file={output}", DIGITS, f"refresh={refresh}"]
        return [str(self.executable), *arguments, "data", f"file={self.data.name}", *written]

    def run(self, *arguments: str) -> None:
        (self.folder / "out.csv").unlink(missing_ok=True)
        done = subprocess.run(
            self.command(*arguments, "random", "seed=1"),
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise failure(done.stderr, done.returncode)

    def read(self, names: list[str], output: str = "out.csv") -> Points:
        """Those of the named variables that were written; one of size 0 is not."""
        with closing(self._lines(output)) as lines:
            columns = _columns(next(lines))
            wanted = {name: columns[name] for name in names if name in columns}
            if not wanted:
                return {}
            used = np.sort(np.concatenate([x.ravel() for x in wanted.values()]))
            table = np.loadtxt(lines, delimiter=",", usecols=used.tolist(), ndmin=2)
        return {name: table[:, used.searchsorted(x)] for name, x in wanted.items()}

    def generate(self, points: Points, names: list[str]) -> Points:
        """Generated quantities. They are all NaN at a point where a statement throws."""
        self._write(*table_of(points))
        self.run("generate_quantities", "fitted_params=points.csv")
        return self.read(names)

    def log_prob(self, points: Points, jacobian: bool) -> list[Array | None]:
        """For each point, its log density followed by the gradient; None where it is invalid.

        CmdStan stops at the first invalid point, so go on from the one after it.
        """
        header, rows = table_of(points)
        found: list[Array | None] = []
        size = len(rows)
        while len(found) < len(rows):
            self._write(header, batch := rows[len(found) : len(found) + size])
            try:
                self.run("log_prob", "constrained_params=points.csv", f"jacobian={int(jacobian)}")
                found += self._table()
                size *= 2
            except OutsideSupport:
                started, done = next(self._lines("out.csv"), ""), self._table()
                if started or len(batch) == 1:
                    found += [*done, None]
                    size = max(2 * len(done), FEWEST_AFTER_FAILURE)
                else:  # it unconstrains all points first, and does not say which one failed
                    size = len(batch) // 2
        return found

    def _table(self) -> list[Array]:
        rows = list(self._lines("out.csv"))[1:]
        return list(np.loadtxt(rows, delimiter=",", ndmin=2)) if rows else []

    def _lines(self, output: str) -> Generator[str]:
        """The header, and then each row."""
        with open(self.folder / output, encoding="utf-8", errors="replace") as file:
            yield from (line for line in file if line[0] != "#" and not line.isspace())

    def _write(self, header: list[str], rows: Array) -> None:
        path = self.folder / "points.csv"
        np.savetxt(path, rows, "%.17g", ",", header=",".join(header), comments="")


@contextmanager
def session(executable: Path, inputs: Inputs, more: Mapping[str, Any]) -> Iterator[Session]:
    with tempfile.TemporaryDirectory(prefix="arviz-ic-") as name:
        yield Session(executable, Path(name), inputs.write(Path(name), more))


def on_all_cores[T](evaluate: Callable[[Points], T], points: Points, fewest: int) -> list[T]:
    """A process uses one core. The results for equal parts, of at least `fewest` points or all."""
    parts = max(min(default_threads(), count(points) // fewest), 1)
    shares = batches(points, max(math.ceil(count(points) / parts), 1))
    return list(run((partial(evaluate, share) for share in shares), parts))


def failure(console: str, code: int) -> ValueError:
    if "Mismatch between model and fitted_parameters" in console:
        return cannot_evaluate("Stan: the draws lack a parameter, or have other sizes than its own")
    said = re.findall(r"(?:Exception|Error|Log prob|Gradient).*", console) or console.splitlines()
    error = cannot_evaluate(f"Stan: {next(filter(None, reversed(said)), f'exit code {code}')}")
    invalid = re.search(r"during log_prob|cannot unconstrain|_free: |Initialization", console)
    return OutsideSupport(*error.args) if invalid else error


@lru_cache(maxsize=8)
def _columns(header: str) -> dict[str, Array]:
    return columns_of(header.strip().split(","))
