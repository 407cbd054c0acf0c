"""How the package tells its user that something is wrong or doubtful."""

import importlib
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

_held_back = ContextVar("held_back", default=False)


class ReliabilityWarning(UserWarning):
    """An estimate is doubtful. The result keeps the reasons in ``attrs["reasons"]``."""


def warn(message: str) -> None:
    """Emit a ReliabilityWarning that points at the user's line."""
    if not _held_back.get():
        package = str(Path(__file__).parent) + os.sep
        warnings.warn(message, ReliabilityWarning, skip_file_prefixes=(package,))


@contextmanager
def warnings_held_back() -> Iterator[None]:
    """Silence `warn` in this thread alone, for a caller that reports the doubts itself.

    The filters of the `warnings` module would not do: all threads share them.
    """
    token = _held_back.set(True)
    try:
        yield
    finally:
        _held_back.reset(token)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}, which is not installed. In a clone of arviz-ic, run: "
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from None


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
