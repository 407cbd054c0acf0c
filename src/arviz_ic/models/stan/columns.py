"""Stan's flat column names, such as `b.2.1`, and the arrays that they stand for."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points


def columns_of(header: Sequence[str]) -> dict[str, Array]:
    """Each variable's column numbers, in its own shape. Tuples and complex numbers are left out."""
    cells: dict[str, list[list[str]]] = defaultdict(list)
    for column, label in enumerate(header):
        name, *index = label.split(".")
        if ":" not in label and all(map(str.isdecimal, index)):
            cells[name].append([*index, str(column)])
    found = {}
    for name, rows in cells.items():
        regular = len(set(map(len, rows))) == 1
        table = np.array(rows if regular else [[0, 0]], int)
        places, shape = table[:, :-1] - 1, tuple(table[:, :-1].max(axis=0))
        distinct = len(np.unique(places, axis=0)) if shape else 1
        if (places < 0).any() or not len(rows) == distinct == math.prod(shape):
            raise ValueError(f"The columns of {name!r} do not make up a whole array")
        found[name] = np.empty(shape, int)
        found[name][tuple(places.T)] = table[:, -1] if shape else table[0, -1]
    return found


def table_of(points: Points) -> tuple[list[str], Array]:
    """The header and rows that Stan would write: the first index runs fastest."""
    header = [
        ".".join([name, *(str(i + 1) for i in reversed(index))])
        for name, x in points.items()
        for index in np.ndindex(x.shape[:0:-1])
    ]
    return header, np.hstack([x.reshape(len(x), -1, order="F") for x in points.values()])
