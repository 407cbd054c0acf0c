"""The one door to the netCDF library, which is not safe under threads or Ctrl-C by itself."""

import mmap
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import xarray as xr
from xarray.backends import CachingFileManager, NetCDF4DataStore
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK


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
    """xarray's own lock, made re-entrant, since xarray 2025 holds it for data but not metadata."""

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
        self.manager = CachingFileManager(_open, path.absolute(), mode="r", lock=TURN)
        cleanup.callback(self.manager.close)
        with TURN:
            root = self.manager.acquire()
            self.groups: list[str] = list(root.groups)
            self.attrs: dict[str, Any] = {name: root.getncattr(name) for name in root.ncattrs()}

    def group(self, name: str | None = None) -> xr.Dataset:
        """A group, or else the root, with its values still on disk."""
        with TURN:
            store = NetCDF4DataStore(self.manager, name, mode="r", lock=TURN)
            attrs = {key: variable.ncattrs() for key, variable in store.ds.variables.items()}
            return xr.open_dataset(store, **decoding(attrs))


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
