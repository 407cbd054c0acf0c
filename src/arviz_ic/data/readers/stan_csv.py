"""Stan's CSV files as one Dataset, whose large variables stay on disk until they are read."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from arviz_ic.data.readers.files import unreadable
from arviz_ic.data.readers.on_disk import OnDisk
from arviz_ic.data.readers.stan_file import Chain, Head, numbers
from arviz_ic.engine.running import default_threads, run
from arviz_ic.errors import listing
from arviz_ic.kernels import Array
from arviz_ic.models.stan.columns import columns_of

PIECE = 100_000  # values parsed at once, about 1 MB of text
WIDE = 3000  # columns; over shorter lines, threads would only wait for each other
EAGER = 100_000  # values; a smaller variable is read at once


def csv_paths(data: Any) -> list[Path]:
    """The Stan CSV files that a path, a folder or a list stands for; none for anything else."""
    if isinstance(data, list | tuple) and all(isinstance(x, str | os.PathLike) for x in data):
        return [Path(path).expanduser() for path in data]
    if not isinstance(data, str | os.PathLike):
        return []
    path = Path(data).expanduser()
    if not os.path.isdir(path):
        return [path] if path.suffix.lower() == ".csv" else []
    if any((path / name).exists() for name in ("zarr.json", ".zgroup")):
        return []
    return _one_run(path)


def open_csv(paths: Sequence[Path], cleanup: ExitStack) -> tuple[xr.Dataset, Head]:
    """Every variable and statistic after warm-up, and the head of the first file."""
    opened = [_open(path, cleanup) for path in paths]
    heads = [head for head, _ in opened]
    _check_alike(heads)
    try:
        columns = columns_of(heads[0].columns)
    except ValueError as error:
        raise ValueError(f"{error} in {str(paths[0])!r}. Use the file as Stan wrote it.") from None
    ends = [end for cells in columns.values() for end in (cells.min(), cells.max() + 1)]
    edges = np.unique([0, *ends, len(heads[0].columns)])
    jobs = (partial(Chain.index, head, file, edges) for head, file in opened)
    wide = len(heads[0].columns) >= WIDE
    chains = list(run(jobs, min(default_threads(), len(paths)) if wide else 1))
    if len(lengths := {len(chain.offsets) for chain in chains}) > 1:
        raise ValueError(
            f"The chains in {listing(paths)} have {listing(sorted(lengths))} draws. Pass files of "
            "equal length, as those of one run are unless one is cut short."
        )
    lock = Lock()
    values = {name: Cells(chains, x, lock) for name, x in columns.items()}
    small = {name: x for name, x in columns.items() if math.prod(values[name].shape) <= EAGER}
    read = _read_together(small, lambda span: Cells(chains, span, lock))
    variables = {name: _variable(name, read.get(name, values[name])) for name in columns}
    coords = {"chain": np.arange(len(chains)), "draw": np.arange(lengths.pop())}
    return xr.Dataset(variables, coords), heads[0]


class Cells(OnDisk):
    """One variable, (chain, draw, *cells). A draw's cells are only ever parsed together."""

    def __init__(self, chains: list[Chain], columns: Array, lock: Lock) -> None:
        self.chains, self.columns, self.lock = chains, columns, lock
        self.first, self.last = int(columns.min()), int(columns.max()) + 1
        self.shape = (len(chains), len(chains[0].offsets), *columns.shape)
        self.dtype = np.dtype(float)

    def read(self, key: tuple[Any, ...]) -> Array:
        chains, draws = (
            np.arange(size)[edge] for size, edge in zip(self.shape[:2], key, strict=False)
        )
        cells, width = self.columns[key[2:]] - self.first, self.last - self.first
        values = np.empty((chains.size, draws.size, *cells.shape))
        step = max(PIECE // width, 1)

        def parse(place: int, start: int) -> None:
            chain, rows = self.chains[chains.flat[place]], draws.flat[start : start + step]
            with self.lock:
                text = chain.text(rows, self.first, self.last)
            table = numbers(text, len(rows) * width, chain.head.path).reshape(len(rows), width)
            values[place, start : start + step] = table.take(cells, axis=1)

        starts = range(0, draws.size, step)
        jobs = [partial(parse, place, start) for place in range(chains.size) for start in starts]
        list(run(jobs, default_threads() if len(starts) > 1 else 1))
        return values.reshape(chains.shape + draws.shape + cells.shape)


def _read_together(columns: dict[str, Array], cells: Callable[[Array], Cells]) -> dict[str, Array]:
    """Adjacent variables are read in one go, as finding a draw costs more than parsing a few."""
    if not columns:
        return {}
    wanted = np.sort(np.concatenate([x.ravel() for x in columns.values()]))
    spans = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
    table = np.concatenate([cells(span).read((slice(None),) * 3) for span in spans], axis=2)
    return {name: table.take(wanted.searchsorted(x), axis=2) for name, x in columns.items()}


def _variable(name: str, values: Cells | Array) -> xr.Variable:
    dims = ["chain", "draw", *(f"{name}_dim_{axis}" for axis in range(len(values.shape) - 2))]
    if isinstance(values, np.ndarray):
        return xr.Variable(dims, values)
    chunks = dict(zip(dims, (1, 1, *values.shape[2:]), strict=True))
    lazy = indexing.LazilyIndexedArray(values)
    return xr.Variable(dims, lazy, encoding={"preferred_chunks": chunks})


def _open(path: Path, cleanup: ExitStack) -> tuple[Head, Any]:
    try:
        file = cleanup.enter_context(path.open("rb", buffering=2**20))
    except OSError as error:
        raise unreadable(path, error) from None
    head = Head.read(path, file)
    if head.method == "optimize":
        raise ValueError(f"{str(path)!r} holds an optimum, not draws. Sample the model.")
    if not head.is_draws:
        raise ValueError(
            f"{str(path)!r} is not a CSV file of Stan's draws. Pass the sampler's own files, one "
            "for each chain; or read other draws yourself, and pass a (chain, draw, ...) array."
        )
    return head, file


def _one_run(folder: Path) -> list[Path]:
    heads = []
    for path in sorted(folder.glob("[!.]*.[cC][sS][vV]")):
        with path.open("rb") as file:
            heads.append(Head.read(path, file))
    heads = [head for head in heads if head.is_draws]
    ids = [head.settings.get("id") or head.settings.get("chain_id") or "" for head in heads]
    # Chains that were started by hand often share an id, but they differ in seed alone.
    runs = {tuple(head.settings.get(key) for key in ("model", "method", "file")) for head in heads}
    if len(runs) > 1 or 1 < len(set(ids)) < len(ids):
        raise ValueError(
            f"{str(folder)!r} holds the output of several runs: "
            f"{listing(head.path.name for head in heads)}. Pass a list of one run's files, or "
            "give each run a folder."
        )
    order = sorted(zip(ids, heads, strict=True), key=lambda pair: (len(pair[0]), pair[0]))
    return [head.path for _, head in order]


def _check_alike(heads: list[Head]) -> None:
    first = heads[0]
    for head in heads[1:]:
        if head.columns != first.columns or head.settings.get("model") != first.settings.get(
            "model"
        ):
            raise ValueError(
                f"{str(first.path)!r} and {str(head.path)!r} are from different models. Pass the "
                "chains of one run, and rank models with compare."
            )
    if len({head.path.resolve() for head in heads}) < len(heads):
        raise ValueError("A Stan CSV file is given twice. Name each chain's once.")
