"""Chooses the route by which a log-likelihood reaches a kernel."""

import math
from contextlib import ExitStack, nullcontext

import numpy as np

from arviz_ic.engine import blocks, slabs, spill
from arviz_ic.engine.census import Census
from arviz_ic.engine.running import Workers, default_threads, progress, run, serial_blas
from arviz_ic.engine.scoring import Totals, scores
from arviz_ic.engine.terms import Reader, Term
from arviz_ic.kernels import Kernel


class Scanner:
    """Runs kernels over the `n` observations of some terms. `cleanup` closes its spill file."""

    def __init__(self, terms: list[Term], n: int, threads: int | None, cleanup: ExitStack) -> None:
        self.terms, self.n, self.cleanup = terms, n, cleanup
        self.samples: tuple[int, int] = terms[0].values.shape[:2]
        index = np.concatenate([term.index.ravel() for term in terms])
        self.summed = bool(np.bincount(index[index >= 0], minlength=1).max() > 1)
        self.computed = [isinstance(t.values, Reader) and t.values.by_draws for t in terms]
        self.direct = not self.summed and not any(self.computed)
        samples = math.prod(self.samples)
        useful = index.size * samples // blocks.BLOCK
        threads = min(threads or default_threads(), useful) if useful > 1 else 1
        panels = self.direct and any(isinstance(term.values, Reader) for term in terms)
        # Values that are not in memory count as float32: the panels take the difference.
        size = sum(getattr(t.values, "nbytes", 4 * samples * t.index.size) for t in terms)
        self.threads, self.block = blocks.share(size, samples, threads, not self.direct, panels)
        # Decompressing needs less memory than scoring, so more threads may do it.
        from_file = any(getattr(term.values, "any_thread", False) for term in terms)
        self.readers = threads if self.direct and from_file else self.threads
        self.in_slabs: list[Term] | None = None
        self.spilled: tuple[Term, list[Census]] | None = None

    def scan[Record](self, kernel: Kernel[Record]) -> tuple[Record | None, list[Census]]:
        """The kernel's totals over all observations, and a census of each term's cells."""
        if not all(isinstance(term.values, np.ndarray | Reader) for term in self.terms):
            from arviz_ic.engine import graph

            with serial_blas():
                return graph.scan(self.terms, self.n, kernel, self.summed)
        if self.direct:
            return self._scan(self.terms, kernel)
        if not self.summed and all(self.computed):
            self.in_slabs = self.in_slabs or slabs.in_slabs(
                self.terms, self.block, self.threads, self.cleanup
            )
            return self._scan(self.in_slabs, kernel)
        self.spilled = self.spilled or self._spill()
        return self._scan([self.spilled[0]], kernel)[0], self.spilled[1]

    def _scan[Record](
        self, terms: list[Term], kernel: Kernel[Record]
    ) -> tuple[Record | None, list[Census]]:
        censuses = self._censuses(terms)

        totals = Totals[Record](self.n)
        bar = progress("Scoring", sum(term.index.size for term in terms), " values")
        with bar, serial_blas(), Workers(self.readers) as workers:
            for term, census in zip(terms, censuses, strict=True):
                for scored in scores(kernel, term, self.block, workers, self.threads):
                    scored.add_to(totals, census)
                    bar.update(scored.cells)
                    del scored  # on long chains, it is as large as the next block
        return totals.record(), censuses

    def _spill(self) -> tuple[Term, list[Census]]:
        censuses = self._censuses(self.terms)
        cells = [term.cell_numbers() for term in self.terms]
        tiles = spill.tiles(self.terms, min(self.block, spill.TILE))
        store = spill.Spill(tiles, (*self.samples, self.n))
        self.cleanup.enter_context(store.scratch)
        jobs = (tile.job(self.terms[tile.term].values) for tile in tiles)
        # A model keeps its BLAS threads: computing its values is nearly all of the work.
        bar = progress("Reading", len(tiles), " pieces")
        with bar, nullcontext() if any(self.computed) else serial_blas():
            for tile, (sums, count) in zip(tiles, run(jobs, self.threads), strict=True):
                store.scratch.write(tile.offset, sums)
                censuses[tile.term].add(count, cells[tile.term][tile.box[2:]].ravel(), tile.box[:2])
                bar.update()
        return Term(store.reader, np.arange(self.n)), censuses

    def _censuses(self, terms: list[Term]) -> list[Census]:
        return [Census.empty(term.index.size, *self.samples) for term in terms]
