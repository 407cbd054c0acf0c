"""Gives observations the row labels and the columns of the table that a model was built from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import Fit
from arviz_ic.data.layout import plain


def with_rows(fit: Fit, variables: list[Draws], rows: pd.DataFrame) -> tuple[Fit, list[Draws]]:
    """The columns join the fit's data, where `group_by` finds them and no result keeps them."""
    (variable, *others), count = variables, np.arange(len(rows))
    if others or len(variable.cells.sizes) != 1:
        return fit, variables
    (dim,) = variable.cells.sizes
    if not np.array_equal(variable.cells.index(dim), count):
        return fit, variables
    columns = {str(name): (dim, column.to_numpy()) for name, column in rows.items()}
    fit = replace(fit, constant_data=fit.constant_data.assign(columns))
    if not rows.index.is_unique:
        return fit, variables
    return fit, [replace(variable, cells=replace(variable.cells, labels={dim: plain(rows.index)}))]
