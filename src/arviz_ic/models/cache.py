"""Compiled functions outlive a call, because compiling costs as much as a fit."""

import hashlib
from collections.abc import Callable, Iterable
from threading import RLock
from typing import Any

import numpy as np


class Programs:
    """One model's compiled functions. Each name keeps its latest version only."""

    def __init__(self) -> None:
        self._built: dict[str, tuple[object, Any]] = {}
        self.lock = RLock()

    def get[T](self, name: str, version: object, build: Callable[[], T]) -> T:
        with self.lock:
            if name not in self._built or self._built[name][0] != version:
                self._built[name] = version, build()
            return self._built[name][1]


def digest(arrays: Iterable[Any]) -> str:
    """Changes with any value or shape, so that it shows up edits in place."""
    state = hashlib.sha256()
    for array in arrays:
        parts = [array.data, *array.nonzero()] if hasattr(array, "nnz") else [array]  # sparse
        for part in map(np.asarray, parts):
            if part.dtype.kind in "biufc":
                state.update(f"{part.dtype}{part.shape}".encode())
                state.update(np.ascontiguousarray(part).ravel().view(np.uint8))
    return state.hexdigest()
