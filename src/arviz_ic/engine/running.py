"""Threads and progress bars."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import call
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

DELAY = 2  # seconds before a progress bar appears
MOST_THREADS = 8  # memory bandwidth is used up by then, and each thread needs its scratch space

_libraries = cache(ThreadpoolController)
_limits: list[Any] = []
_limits_lock = Lock()


def default_threads() -> int:
    """The CPUs that this process may use, under its affinity and any container's quota."""
    from joblib import cpu_count

    return int(min(cpu_count(), MOST_THREADS))


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS threads would fight those of the engine or of the chains, at a fourfold cost."""
    # The limit is process-wide. With a shared stack, the last caller to leave lifts it.
    with _limits_lock:
        _limits.append(_libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limits_lock:
            _limits.pop().restore_original_limits()


class Workers:
    """Threads that last for a `with` block. One thread means the caller's own."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self.pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *error: object) -> None:
        if self.pool is not None:  # after Ctrl-C or an error, start no further job
            self.pool.shutdown(cancel_futures=True)

    def run[T](self, jobs: Iterable[Callable[[], T]], most: float = math.inf) -> Iterator[T]:
        """Each job's result in order. Only a few jobs, up to `most`, exist at a time."""
        ahead = int(min(2 * self.threads, most - 1))
        if self.pool is None or not ahead:
            return map(call, jobs)
        return self.pool.map(call, jobs, buffersize=ahead)


def run[T](jobs: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """`Workers.run`, on threads of its own."""
    with Workers(threads) as workers:
        yield from workers.run(jobs)


def at_once[T, U](here: Callable[[], T], aside: Callable[[], U]) -> tuple[T, U]:
    """The first runs on the caller's own thread. Ctrl-C stops it, and waits for neither."""
    pool = ThreadPoolExecutor(1)
    other = pool.submit(aside)
    pool.shutdown(wait=False)
    return here(), other.result()


def progress(description: str, total: int | None = None, unit: str = "", show: bool = True) -> Any:
    """A bar for long work, on a terminal or in a notebook only."""
    from tqdm import tqdm

    # Under pythonw sys.stderr is None, and a logger that stands in for it may have no isatty.
    terminal = hasattr(sys.stderr, "isatty") and not getattr(sys.stderr, "closed", False)
    watched = terminal and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=total is not None,
        delay=DELAY,
        leave=False,
        disable=not (show and watched),
    )
