"""Stan code that moves between a flat vector and a program's parameters.

CmdStan can neither constrain nor unconstrain points on request. So the derived program's only
parameter is a flat vector, and it applies Stan's own transforms to that, in Stan's order.
"""

import math

import numpy as np

from arviz_ic.kernels import Array
from arviz_ic.models.stan.supports import STRUCTURES, number
from arviz_ic.models.stan.syntax import Variable


def size(variable: Variable) -> str:
    return " * ".join(f"({edge})" for edge in variable.shape) or "1"


def each_cell(variable: Variable, action: str) -> str:
    """Loop over arrays by rows and over matrices by columns. `@` stands for a cell's index."""
    depth, shape = len(variable.array), variable.shape
    order = [*range(depth), *reversed(range(depth, len(shape)))]
    loops = "".join(f"for (azic_i{axis} in 1 : ({shape[axis]})) " for axis in order)
    index = ", ".join(f"azic_i{axis}" for axis in range(len(shape)))
    return f"{loops}{{ {action.replace('@', f'[{index}]' if index else '')} }}"


def flatten(variable: Variable, values: Array) -> Array:
    """A batch of values as (point, cell), in the order of `each_cell`."""
    ordered = np.swapaxes(values, -1, -2) if _by_columns(variable) else values
    return ordered.reshape(len(values), math.prod(values.shape[1:]))


def unflatten(variable: Variable, cells: Array, shape: tuple[int, ...]) -> Array:
    if _by_columns(variable):
        return cells.reshape(len(cells), *shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
    return cells.reshape(len(cells), *shape)


def fill(variable: Variable, source: str) -> str:
    return each_cell(variable, f"azic_at += 1; {variable.name}@ = {source};")


def free(variable: Variable) -> Variable:
    """A parameter's unconstrained counterpart."""
    if variable.kind not in STRUCTURES:
        return variable.plain("azic_free")
    sizes = tuple(_sized(variable, edge) for edge in STRUCTURES[variable.kind].free)
    return Variable("azic_free", "vector" if len(sizes) == 1 else "matrix", variable.array, sizes)


def constrain(variable: Variable) -> str:
    """Read a parameter from `azic_flat`, which holds `z`."""
    if not variable.constrained:
        return fill(variable, "azic_flat[azic_at]")
    name, limits = _transform(variable)
    if variable.kind in STRUCTURES:
        limits = _sized(variable, STRUCTURES[variable.kind].arguments)
    read = fill(free(variable), "azic_flat[azic_at]")
    return f"{{ {free(variable)} {read} {variable.name} = {name}_jacobian(azic_free{limits}); }}"


def accept(variable: Variable) -> str:
    """Read a parameter from `azic_flat`, which holds its own values.

    Rounding can carry a draw past a bound that only Stan can compute, so clip it there.
    """
    name, code = variable.name, fill(variable, "azic_flat[azic_at]")
    for side, clip in (("lower", "fmax"), ("upper", "fmin")):
        if side in variable.limits and number(variable.limits[side]) is None:
            code += f" {name} = {clip}({name}, {variable.limits[side]});"
    return code


def unconstrain(variable: Variable) -> str:
    """Write a parameter's part of `azic_z`."""
    value, scale = variable.name, ""
    if variable.constrained:
        name, limits = _transform(variable)
        value = f"{name}_unconstrain({value}{limits})"
    if variable.kind == "unit_vector":
        # The output loses the length of z, which is chi distributed whatever the direction.
        lengths = Variable("", "real", variable.array)
        draw = f"azic_free@ *= sqrt(chi_square_rng({variable.sizes[0]}));"
        scale = each_cell(lengths, draw)
    write = each_cell(free(variable), "azic_at += 1; azic_z[azic_at] = azic_free@;")
    return f"{{ {free(variable)} azic_free = {value}; {scale} {write} }}"


def _by_columns(variable: Variable) -> bool:
    return len(variable.shape) - len(variable.array) == 2


def _transform(variable: Variable) -> tuple[str, str]:
    """The name of the transform, and its arguments after the first."""
    limits = variable.limits
    if variable.kind in STRUCTURES:
        return STRUCTURES[variable.kind].transform, ""
    if sides := [side for side in ("lower", "upper") if side in limits]:
        return "_".join([*sides, "bound"]), "".join(f", {limits[side]}" for side in sides)
    return "offset_multiplier", f", {limits.get('offset', 0)}, {limits.get('multiplier', 1)}"


def _sized(variable: Variable, formula: str) -> str:
    return formula.format(*(f"({edge})" for edge in variable.shape[len(variable.array) :]))
