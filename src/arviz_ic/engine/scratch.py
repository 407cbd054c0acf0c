"""Space on disk, for what must be written in one order and read in another."""

import errno
import shutil
import tempfile
from threading import Lock
from typing import Self

from arviz_ic.kernels import Array

IN_MEMORY = 16_000_000  # bytes; more than this goes to a temporary file


class Scratch:
    """A file that has no name, and so vanishes however the process ends. Any thread may use it."""

    def __init__(self, size: int) -> None:
        self.bytes, self.lock = size, Lock()
        if size > IN_MEMORY and size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise self._disk_full()
        self.file = tempfile.SpooledTemporaryFile(IN_MEMORY, buffering=0)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.file.close()

    def write(self, offset: int, values: Array) -> None:
        try:
            with self.lock:
                if self.bytes > IN_MEMORY:  # before a jump ahead fills the memory with zeros
                    self.file.rollover()
                self.file.seek(offset)
                written = self.file.write(values.data)
        except OSError as error:
            raise self._disk_full() from error
        if written != values.nbytes:
            raise self._disk_full()

    def read(self, offset: int, place: Array) -> Array:
        with self.lock:
            self.file.seek(offset)
            self.file.readinto(place.data.cast("B"))
        return place

    def _disk_full(self) -> OSError:
        return OSError(
            errno.ENOSPC,
            f"Scoring this fit needs {self.bytes / 1e9:.2g} GB of temporary space, and "
            f"{tempfile.gettempdir()} does not have it. Free some space there, or set the "
            "environment variable TMPDIR to a folder on a larger disk.",
        )
