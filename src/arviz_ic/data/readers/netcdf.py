"""The one door to the netCDF library, which is not safe under threads or Ctrl-C by itself."""

import math
import mmap
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal

import xarray as xr
from xarray.backends import CachingFileManager, NetCDF4DataStore
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK
from xarray.core.indexing import LazilyIndexedArray

LARGE = 500_000  # values; a smaller variable is read before a faster way could be set up
LONG_ROW = 1000  # values, from which parts of rows can be read at a good speed
MANY_ROWS = 30_000  # draws, from which those parts are so short that whole rows are quicker
ANY_THREAD = "any_thread"  # the encoding that marks a variable which threads can read together


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver Ctrl-C when the block ends. Inside netCDF4, a bare `except:` would swallow it."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])


class _Turn(threading.local):
    """xarray's own lock. Ctrl-C waits until a thread's outermost turn has ended."""

    def __init__(self) -> None:
        self.entered: list[ExitStack] = []

    def __enter__(self) -> None:
        with ExitStack() as stack:
            if not self.entered:
                stack.enter_context(uninterrupted())
                stack.enter_context(NETCDF4_PYTHON_LOCK)
            self.entered.append(stack.pop_all())

    def __exit__(self, *error: object) -> None:
        self.entered.pop().close()

    def __reduce__(self) -> str:
        return "TURN"


TURN: Any = _Turn()


class File:
    """A netCDF file that is open for reading until `cleanup` ends."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self.path, self.cleanup, self.status = path.absolute(), cleanup, path.stat()
        self.manager = CachingFileManager(_open, self.path, mode="r", lock=TURN)
        cleanup.callback(self.manager.close)
        with TURN:
            root = self.manager.acquire()
            self.groups: list[str] = list(root.groups)
            self.attrs: dict[str, Any] = {name: root.getncattr(name) for name in root.ncattrs()}

    def group(self, name: str | None = None) -> xr.Dataset:
        """A group, or else the root, with its values still on disk."""
        with TURN:
            store = _Store(self.manager, name, mode="r", lock=TURN)
            store.file = self
            attrs = {key: variable.ncattrs() for key, variable in store.ds.variables.items()}
            return xr.open_dataset(store, **decoding(attrs))

    def direct(self, group: str, name: str, variable: xr.Variable) -> Any:
        """A variable's values for any thread to read, or None if that cannot be."""
        from arviz_ic.data.readers.inflating import Inflated, filters
        from arviz_ic.data.readers.uncompressed import Rows

        dataset = None if self._hdf5 is None else self._hdf5[group].get(name)
        if dataset is None or getattr(dataset, "shape", None) != variable.shape:
            return None
        if not filters(dataset):
            return Rows.of(dataset, self._bytes) if _long_rows(variable) else None
        return Inflated(dataset, TURN) if Inflated.can_read(dataset) else None

    @cached_property
    def _bytes(self) -> IO[bytes]:
        return self.cleanup.enter_context(self.path.open("rb", buffering=0))

    @cached_property
    def _hdf5(self) -> Any:
        """The same file under h5py, which can give chunks as they are stored."""
        import h5py

        # Given a file object, HDF5 neither locks it nor answers from an older handle's cache.
        if not os.path.samestat(os.fstat(self._bytes.fileno()), self.status):
            return None  # replaced since it was opened
        root = h5py.File(self._bytes)
        self.cleanup.callback(_close, root)
        return root


class _Store(NetCDF4DataStore):
    """xarray's reader, with faster ways into large variables."""

    file: File

    def open_store_variable(self, name: str, var: Any) -> xr.Variable:
        variable: xr.Variable = super().open_store_variable(name, var)
        encoding, chunks = variable.encoding, variable.encoding.get("chunksizes")
        if variable.size < LARGE or variable.dtype.kind != "f" or self.format.startswith("NETCDF3"):
            return variable
        compressed = any(var.filters().values())
        if chunks and chunks[-1] >= LONG_ROW and not compressed:
            var.set_var_chunk_cache(size=0)  # without it, HDF5 reads just the part asked for
            encoding["preferred_chunks"] = {}
        if not compressed and _long_rows(variable) > MANY_ROWS:
            encoding["preferred_chunks"] = dict(
                zip(variable.dims[2:], variable.shape[2:], strict=True)
            )
        if values := self.file.direct(var.group().path, name, variable):
            lazy = LazilyIndexedArray(values)
            return xr.Variable(variable.dims, lazy, variable.attrs, encoding | {ANY_THREAD: True})
        return variable


def _long_rows(variable: xr.Variable) -> int:
    """How many there are, if each is one draw."""
    long = variable.dims[:2] == ("chain", "draw") and math.prod(variable.shape[2:]) >= LONG_ROW
    return math.prod(variable.shape[:2]) if long else 0


def _close(root: Any) -> None:
    with TURN:
        root.close()


def decoding(attrs: dict[str, Any]) -> dict[str, Any]:
    """Given each variable's attributes, decode as times only what was saved from times.

    A covariate in "days since diagnosis" or an outcome in "days" must stay a number.
    """
    return {
        "decode_times": {name: "calendar" in own for name, own in attrs.items()},
        "decode_timedelta": {name: "dtype" in own for name, own in attrs.items()},
    }


def write(dataset: xr.Dataset, path: Path) -> None:
    dataset = dataset.compute()  # a lazy one must not wait for the lock that is held below
    with TURN, NetCDF4DataStore.open(str(path), mode="w", lock=TURN) as store:
        dataset.dump_to_store(store)


def _open(path: Path, mode: Literal["r"]) -> Any:
    import netCDF4

    with path.open("rb") as file:
        _refuse_locked(file.fileno())
        status = os.fstat(file.fileno())
        # HDF5 answers from its cache of any older handle on the same file, though the file may
        # have been overwritten since. It cannot recognise a file that it is given as memory.
        shared = status.st_size and _handles(status) > 1
        image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if shared else None
    root = netCDF4.Dataset(str(path), mode, memory=image)
    # The classic format has no check of its own, and reads zeros beyond the end of the file.
    sizes = (v.size * v.dtype.itemsize for v in root.variables.values())
    if root.data_model.startswith("NETCDF3") and sum(sizes) > status.st_size:
        root.close()
        raise OSError("it is shorter than its header says")
    return root


def _refuse_locked(descriptor: int) -> None:
    """Raise BlockingIOError if the file is being written, which HDF5 would call an "HDF error"."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        except BlockingIOError:
            raise
        except OSError:  # a file system without locks
            pass


def _handles(status: os.stat_result) -> int:
    """How many times this process has a file open."""
    count = 0
    for descriptor in Path("/dev/fd").glob("*"):
        with suppress(OSError):  # closed since it was listed
            count += os.path.samestat(os.fstat(int(descriptor.name)), status)
    return count
