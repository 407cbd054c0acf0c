"""Runs a kernel on some blocks, and adds up what it returns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import starmap

import numpy as np

from arviz_ic.engine.blocks import JOB_DRAWS, Job, jobs, keep_freed_memory
from arviz_ic.engine.census import Census, screen
from arviz_ic.engine.gather import by_cell, centred, move_to_front
from arviz_ic.engine.panels import panels
from arviz_ic.engine.running import Workers
from arviz_ic.engine.terms import Term
from arviz_ic.kernels import Array, Kernel, arrays, joined, mapped, of_observations
from arviz_ic.kernels.fast import chain_sums

BUFFER = 128  # NumPy copies shorter rows into a buffer before it broadcasts; spare ours that


@dataclass(frozen=True)
class Scored[Record]:
    record: Record | None  # None if no cell was usable
    observations: Array  # those in the record; -1 for a cell that is left out
    counts: list[tuple[Census, Array]]  # with the numbers of the cells that each is of
    cells: int  # how many were looked at

    def add_to(self, totals: Totals[Record], census: Census) -> None:
        totals.add(self.record, self.observations)
        for count, cells in self.counts:
            census.add(count, cells)


def scores[Record](
    kernel: Kernel[Record], term: Term, size: int, workers: Workers, threads: int
) -> Iterator[Scored[Record]]:
    """A term's cells, in blocks of about `size` values. All workers read, and `threads` score."""
    index = term.index.ravel()
    keep_freed_memory()
    # On long chains a result is as large as a block, so none is left waiting.
    long = math.prod(term.values.shape[:2]) > JOB_DRAWS
    most = threads if long or threads < workers.threads else math.inf
    for panel, cells in panels(term, size, workers):
        dealt = jobs(panel, cells, size, threads)
        yield from workers.run((partial(score, kernel, job, index) for job in dealt), most)
        del panel, dealt  # before the next is read


def score[Record](kernel: Kernel[Record], blocks: Job, index: Array) -> Scored[Record]:
    """`index` gives the observation of each cell, by its number."""
    observations, counts, seen = [np.zeros(0, int)], [], []

    def one(values: Array, numbers: Array) -> Record | None:
        cells, own = by_cell(values, kernel.draws_adjacent), index[numbers]
        sums = chain_sums(cells)
        seen.append(numbers.size)
        usable, census = screen(cells, sums, own)
        if census is not None:
            counts.append((census, numbers))
            if kernel.draws_adjacent:  # only then is it cheap to leave cells out
                kept = move_to_front(cells, usable)
                cells, sums, own = cells[: kept.size], sums[kept], own[kept]
            else:
                cells[~usable], sums[~usable] = 0.0, 0.0
        observations.append(own)
        return kernel.function(centred(cells, sums)) if own.size else None

    # Kernels let exp underflow and failed Pareto fits turn to NaN on purpose.
    with np.errstate(all="ignore"):
        np.setbufsize(BUFFER)  # for this context only
        record = joined(filter(None, starmap(one, blocks)))
        record = record and kernel.finish(record)
    return Scored(record, np.concatenate(observations), counts, sum(seen))


class Totals[Record]:
    """Merges the records of some observations into one for all `n`."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.merged: Record | None = None

    def add(self, part: Record | None, index: Array) -> None:
        if part is None:
            return
        if self.merged is None:  # the spare last place takes the cells with index -1
            self.merged = mapped(
                part, lambda x, each: np.zeros(self.n + 1 if each else x.shape, x.dtype)
            )
        for (total, each), (values, _) in zip(arrays(self.merged), arrays(part), strict=True):
            if each:
                total[index] = values
            else:
                total += values

    def record(self) -> Record | None:
        """None if no cell was usable."""
        return None if self.merged is None else of_observations(self.merged, slice(-1))
