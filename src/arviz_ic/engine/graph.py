"""The same work as a dask graph. Only per-observation and per-draw values leave the workers."""

import math
from typing import Any

import dask
import dask.array
import numpy as np

from arviz_ic.engine import blocks
from arviz_ic.engine.census import Census
from arviz_ic.engine.running import Workers
from arviz_ic.engine.scoring import Totals, scores
from arviz_ic.engine.summation import Assembly, Summation, add_piece
from arviz_ic.engine.terms import Term
from arviz_ic.kernels import Array, Kernel

PANEL = 4_000_000  # elements in one task


def scan[Record](
    terms: list[Term], n: int, kernel: Kernel[Record], summed: bool
) -> tuple[Record | None, list[Census]]:
    """Run on the active ``dask.distributed`` client if there is one, else on dask's threads."""
    samples = terms[0].values.shape[:2]
    panels = [(number, *panel) for number, term in enumerate(terms) for panel in _panels(term)]
    indexes = [terms[number].index.ravel()[cells].ravel() for number, _, cells in panels]
    totals = Totals[Record](n)
    censuses = [Census.empty(term.index.size, *samples) for term in terms]
    if summed:
        summations = [Summation(index) for index in indexes]
        parts = [dask.delayed(s)(panel[1]) for s, panel in zip(summations, panels, strict=True)]
        indexes, sums = _assemble(summations, [part[0] for part in parts], n, samples)
        scored = [dask.delayed(_score)(kernel, *job) for job in zip(sums, indexes, strict=True)]
    else:
        jobs = zip((panel[1] for panel in panels), indexes, strict=True)
        parts = scored = [dask.delayed(_score)(kernel, *job) for job in jobs]
    results, counts = dask.compute([each[0] for each in scored], [part[1] for part in parts])

    for result, index in zip(results, indexes, strict=True):
        totals.add(result, index)
    for (number, _, cells), count in zip(panels, counts, strict=True):
        censuses[number].add(count, cells.ravel())
    return totals.record(), censuses


def _panels(term: Term) -> list[tuple[Any, Array]]:
    """Delayed arrays with every draw of some cells, and the numbers of those cells."""
    values, cells = dask.array.asarray(term.values), term.cell_numbers()
    chunks = (-1, -1) + ("auto",) * cells.ndim
    values = values.rechunk(chunks, block_size_limit=PANEL * values.dtype.itemsize)
    cover = dask.array.core.slices_from_chunks(values.chunks)
    return [(p, cells[box[2:]]) for p, box in zip(values.to_delayed().flat, cover, strict=True)]


def _score[Record](
    kernel: Kernel[Record], panel: Array, index: Array
) -> tuple[Record | None, Census]:
    places = np.where(index < 0, -1, np.arange(index.size)).reshape(panel.shape[2:])
    totals, census = Totals[Record](index.size), Census.empty(index.size, *panel.shape[:2])
    for scored in scores(kernel, Term(panel, places), blocks.BLOCK, Workers(), 1):
        scored.add_to(totals, census)
    return totals.record(), census


def _assemble(
    summations: list[Summation], parts: list[Any], n: int, samples: tuple[int, int]
) -> tuple[list[Array], list[Any]]:
    """Add partial sums into panels of observations, one at a time to keep each task small."""
    width = max(PANEL // math.prod(samples), 1)
    indexes = [np.arange(start, min(start + width, n)) for start in range(0, n, width)]
    assembly, panels = Assembly(summations), []
    for index in indexes:
        panel = dask.delayed(np.broadcast_to)(0.0, (*samples, index.size))
        for number, rows, places in assembly.pieces(index[0], index[-1] + 1):
            panel = dask.delayed(_added)(panel, places, parts[number][rows])
        panels.append(panel)
    return indexes, panels


def _added(panel: Array, places: slice | Array, sums: Array) -> Array:
    """A task may not change its input. The copy has each observation's draws side by side."""
    return add_piece(np.moveaxis(np.moveaxis(panel, -1, 0).copy(), 0, -1), places, sums)
