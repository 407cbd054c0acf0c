"""A program's data, kept as text so that each run only has to add its own few values."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import stanio


@dataclass(frozen=True)
class Inputs:
    text: str
    suffix: str  # by which CmdStan tells JSON from Rdump
    values: Mapping[str, Any]  # of Rdump data, only the plain numbers

    @classmethod
    def of(cls, data: Any) -> Inputs:
        """From whatever CmdStanPy takes as data."""
        if data is None or isinstance(data, Mapping):
            values = dict(data or {})
            return cls(stanio.dump_stan_json(values), ".json", values)
        if not isinstance(data, str | os.PathLike):
            raise TypeError(
                "A Stan program's data is a mapping, or the path of a JSON or Rdump file; not a "
                f"{type(data).__name__}."
            )
        path = Path(data).expanduser()
        if not path.is_file():
            raise ValueError(f"There is no data file {str(path)!r}. Check the path.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if path.suffix != ".json":
            numbers = re.findall(
                r'^\s*"?(\w+)"?\s*<-\s*(-?[\d.]+(?:[eE][-+]?\d+)?)L?\s*$', text, re.M
            )
            return cls(text, ".R", {name: float(value) for name, value in numbers})
        try:
            return cls.of(dict(json.loads(text)))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{str(path)!r} is not a JSON object ({error}).") from None

    def replace(self, name: str, value: float) -> Inputs:
        values = {**self.values, name: value}
        if self.suffix == ".json":
            return Inputs.of(values)
        others = re.sub(rf'^\s*"?{name}"?\s*<-\s*\S+\s*$', "", self.text, flags=re.M)
        return Inputs(f"{others}\n{name} <- {value}\n", self.suffix, values)

    def write(self, folder: Path, more: Mapping[str, Any]) -> Path:
        text = self.text
        if self.suffix == ".R":
            text += "".join(f"\n{name} <- {_rdump(value)}" for name, value in more.items()) + "\n"
        elif more:
            text = text[:-1] + ("," if self.values else "") + stanio.dump_stan_json(more)[1:]
        path = folder / f"data{self.suffix}"
        path.write_text(text, encoding="utf-8")
        return path


def _rdump(value: Any) -> str:
    x = np.asarray(value)
    if not x.ndim:
        return repr(x.item())
    cells = f"c({','.join(map(repr, x.ravel(order='F').tolist()))})" if x.size else "double(0)"
    return cells if x.ndim == 1 else f"structure({cells}, .Dim = c{x.shape})"
