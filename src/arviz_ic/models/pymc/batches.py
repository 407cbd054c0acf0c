"""Compiles a PyTensor graph of one point into a function of many."""

import math
from collections.abc import Sequence
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import Mode, SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scan.op import Scan

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import cannot_evaluate
from arviz_ic.models.points import batch_size

FAULTS = (ValueError, TypeError, IndexError, AssertionError, ZeroDivisionError)


class Batched:
    """Takes and returns arrays whose first axis runs over the points.

    A `light` graph touches only the parameters. NumPy runs it in less time than compiling takes.
    """

    def __init__(
        self, inputs: list[Any], outputs: list[Any], vectorise: bool = True, light: bool = False
    ) -> None:
        self.inputs, self.outputs, self.light = inputs, outputs, light
        self.lock = Lock()  # a compiled function has one set of buffers
        moving = dependents(inputs, outputs)
        loops = any(x.owner and isinstance(x.owner.op, Scan) for x in moving)
        self.size = batch_size(_widest(moving, outputs)) if vectorise and not loops else 1

    def __call__(self, *given: Array) -> list[Array]:
        arrays = [np.ascontiguousarray(x, v.dtype) for x, v in zip(given, self.inputs, strict=True)]
        with self.lock, np.errstate(all="ignore"):
            if self.size > 1:
                try:
                    return self._in_batches(arrays)
                except Exception:  # not every operation can be vectorised
                    results, self.size = self._one_by_one(arrays), 1
                    return results
            return self._one_by_one(arrays)

    def _in_batches(self, arrays: list[Array]) -> list[Array]:
        points, results = len(arrays[0]), list[Array]()
        if points <= self.size:
            return list(self._many(*arrays))
        for start in range(0, points, self.size):  # kept and then joined, they would exist twice
            parts = self._many(*(x[start : start + self.size] for x in arrays))
            results = results or [np.empty((points, *x.shape[1:]), x.dtype) for x in parts]
            for result, part in zip(results, parts, strict=True):
                result[start : start + self.size] = part
        return results

    def _one_by_one(self, arrays: list[Array]) -> list[Array]:
        one = self._one
        try:
            rows = [one(*(x[row, ...] for x in arrays)) for row in range(len(arrays[0]))]
        except FAULTS as error:
            raise cannot_evaluate(error) from None
        return list(map(np.array, zip(*rows, strict=True)))

    @cached_property
    def _one(self) -> Any:
        return self._compile(self.inputs, self.outputs)

    @cached_property
    def _many(self) -> Any:
        inputs = [pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in self.inputs]
        outputs = vectorize_graph(self.outputs, dict(zip(self.inputs, inputs, strict=True)))
        outputs = [  # an output that depends on no input has gained no axis
            new if new.ndim > old.ndim else pt.repeat(new[None], inputs[0].shape[0], axis=0)
            for new, old in zip(outputs, self.outputs, strict=True)
        ]
        return self._compile(inputs, outputs)

    def _compile(self, inputs: list[Any], outputs: list[Any]) -> Any:
        mode = Mode(linker="py", optimizer="fast_compile") if self.light else None
        return pm.compile(inputs, outputs, mode=mode, on_unused_input="ignore", trust_input=True)


def dependents(inputs: Sequence[Any], outputs: Sequence[Any]) -> set[Any]:
    """The inputs, and whatever is computed from them on the way to the outputs."""
    found = set(inputs)
    for node in toposort(outputs):
        if not found.isdisjoint(node.inputs):
            found.update(node.outputs)
    return found


def held(variable: Any) -> Any:
    """The value of a constant or a shared variable, without a copy; otherwise None."""
    if isinstance(variable, SharedVariable):
        return variable.get_value(borrow=True)
    return variable.data if isinstance(variable, Constant) else None


def _widest(moving: set[Any], outputs: list[Any]) -> int:
    """A bound on the size of any array that is computed for one point."""
    shapes = [getattr(x.type, "shape", ()) for x in moving]
    data = [getattr(held(x), "shape", ()) for x in ancestors(outputs)]
    longest = max((length or 1 for shape in shapes + data for length in shape), default=1)
    return max(math.prod(length or longest for length in shape) for shape in shapes)
