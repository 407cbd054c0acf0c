"""One Stan CSV file: its settings, and where the numbers of each draw lie."""

import io
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from arviz_ic.kernels import Array

SETTING = re.compile(r"#\s*(\w+)\s*=\s*(.*?)\s*(?:\(Default\))?\s*$")
NOT_NUMBERS = ["nan", "-nan", "NaN", "-NaN", "NAN", "nan(ind)", "-nan(ind)", "NA"]
COMMA = ord(",")


@dataclass(frozen=True)
class Head:
    """What comes before the numbers."""

    path: Path
    settings: dict[str, str]
    columns: list[str]
    lines: int

    @classmethod
    def read(cls, path: Path, file: BinaryIO) -> Head:
        settings: dict[str, str] = {}
        for number, raw in enumerate(file, 1):
            line = raw.decode("utf-8-sig", "replace").strip()
            if found := SETTING.match(line):
                settings.setdefault(found[1], found[2])
            elif line and not line.startswith("#"):
                return cls(path, settings, [name.strip('" ') for name in line.split(",")], number)
        return cls(path, settings, [], 0)

    @property
    def is_draws(self) -> bool:
        """Stan also writes diagnostic files, which have a momentum and a gradient, and profiles."""
        names = [name for name in self.columns if not name.endswith("__")]
        third = len(names) // 3
        diagnostic = third and names[third:] == [k + n for k in ("p_", "g_") for n in names[:third]]
        foreign = {"chain__", ".chain"} & set(self.columns)  # all chains in one table
        stan = "stan_version_major" in self.settings or self.columns[:1] == ["lp__"]
        return stan and not diagnostic and not foreign

    @property
    def method(self) -> str:
        return self.settings.get("method", "variational" if "log_g__" in self.columns else "sample")

    def counts(self) -> tuple[int, int | None]:
        """How many rows of warm-up and of draws the settings promise."""
        settings = self.settings

        def number(*keys: str) -> int | None:
            return next((int(settings[k]) for k in keys if settings.get(k, "").isdecimal()), None)

        if self.method == "variational":  # its first row is the mean
            return 1, number("output_samples")
        if self.method != "sample":
            return 0, number("draws")
        warm_up, draws = number("num_warmup", "warmup") or 0, number("num_samples")
        if draws is None and (iterations := number("iter")) is not None:  # RStan
            draws = iterations - warm_up
        saved = settings.get("save_warmup", "").lower() in ("1", "true")
        saved &= settings.get("algorithm", "").lower() != "fixed_param"
        thin = number("thin") or 1
        return saved * math.ceil(warm_up / thin), None if draws is None else math.ceil(draws / thin)


@dataclass(frozen=True)
class Chain:
    """`offsets` has, for each draw, the byte at which each of the columns `edges` starts."""

    head: Head
    file: BinaryIO
    edges: Array
    offsets: Array

    @classmethod
    def index(cls, head: Head, file: BinaryIO, edges: Array) -> Chain:
        """Go on after the head, and check every row's length without parsing it."""
        rows: list[list[int]] = []
        position, adapted, before = file.tell(), None, edges[1:-1] - 1
        for number, line in enumerate(file, head.lines + 1):
            if line.startswith(b"# Adaptation terminated"):
                adapted = len(rows)
            elif not line.startswith(b"#") and not line.isspace():
                commas = (np.frombuffer(line, np.uint8) == COMMA).nonzero()[0]
                if not line.endswith(b"\n"):
                    raise _cut_short(head, f"it ends in the middle of line {number}")
                if len(commas) + 1 != len(head.columns):
                    raise ValueError(
                        f"Line {number} of {str(head.path)!r} has {len(commas) + 1} values for "
                        f"{len(head.columns)} columns. Use the file as Stan wrote it."
                    )
                end = len(line) - line.endswith(b"\r\n")
                rows.append([position, *(commas[before] + (position + 1)).tolist(), position + end])
            position += len(line)
        warm_up, draws = head.counts()
        kept = rows[warm_up if adapted is None or head.method != "sample" else adapted :]
        if not kept or len(kept) < (draws or 0):
            raise _cut_short(head, f"it holds {len(kept)} of its {draws or 'promised'} draws")
        if draws is not None and len(kept) > draws:
            raise ValueError(
                f"{str(head.path)!r} has {len(kept)} draws where its settings say {draws}. Use "
                "the files as Stan wrote them, one for each chain."
            )
        # A buffer would read far more than a few columns.
        return cls(
            head, open(file.fileno(), "rb", buffering=0, closefd=False), edges, np.array(kept)
        )

    def text(self, rows: Array, first: int, last: int) -> bytes:
        """Of some draws, the columns from one edge up to a later one, each followed by a comma."""
        parts, ends = [], self.edges.searchsorted([first, last])
        for start, stop in self.offsets[np.ix_(rows, ends)].tolist():
            self.file.seek(start)
            parts.append(self.file.read(stop - start - 1))
        return b",".join([*parts, b""])


def numbers(text: bytes, count: int, path: Path) -> Array:
    """Parsed as one long column, which is several times faster than as thousands of short ones."""
    # Looking out for NaN costs a third of the time, and no number has an "a".
    missing = b"a" in text or b"A" in text
    try:
        table = pd.read_csv(
            io.BytesIO(text),
            sep=";",
            lineterminator=",",
            header=None,
            dtype=float,
            low_memory=False,
            na_filter=missing,
            na_values=NOT_NUMBERS,
            keep_default_na=False,
        )
        if table.shape != (count, 1):
            raise ValueError("a value is missing, or the file has changed")
    except ValueError as error:
        raise ValueError(
            f"Cannot read the numbers in {str(path)!r} ({error}). Use the file as Stan wrote it."
        ) from None
    return table.to_numpy()[:, 0]


def _cut_short(head: Head, sign: str) -> ValueError:
    return ValueError(
        f"{str(head.path)!r} is cut short: {sign}. Let the sampler finish, or copy the file "
        "again, or leave this chain out."
    )
