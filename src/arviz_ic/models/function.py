"""A plain function from one parameter point to the pointwise log-likelihood."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.models.capabilities import Model, Points, stan_style
from arviz_ic.models.points import each, stack


class FunctionAdapter(Model):
    def __init__(self, function: Callable[[xr.Dataset], Any], posterior: xr.Dataset) -> None:
        self.function = function
        first = dict.fromkeys(("chain", "draw") if "draw" in posterior.dims else ("sample",), 0)
        point = posterior.isel(first, drop=True, missing_dims="ignore")
        point = point.drop_vars(["chain", "draw"], errors="ignore").as_numpy()
        point = point.drop_vars([name for name in point if stan_style(str(name))])
        self.template, self.outputs = point, {}
        if not point.data_vars:
            return
        try:
            self.outputs = self._call(point)
        except Exception as error:
            raise TypeError(
                f"The model function failed with {error!r}. It is called with one Dataset, "
                f"holding {list(point)}, and must return the pointwise log-likelihood. "
                "A NumPyro model goes in as azic.NumPyroModel(fn, *args)."
            ) from error
        # Only what the function reads is a parameter; the posterior may also hold predictions.
        unread = [name for name in point if not self._reads(point, str(name))]
        self.template = point.drop_vars(unread)
        self.terms = list(self.outputs)
        self.names = [str(name) for name in self.template]

    def _reads(self, point: xr.Dataset, name: str) -> bool:
        try:
            without = self._call(point.drop_vars(name))
        except Exception:  # it worked with this variable, so it needs it
            return True
        return not all(without[term].equals(values) for term, values in self.outputs.items())

    def _call(self, point: xr.Dataset) -> dict[str, xr.DataArray]:
        with np.errstate(all="ignore"):  # non-finite values are reported with their cause
            value = self.function(point)
        if value is None:
            raise TypeError("it returned None")
        terms = value if isinstance(value, Mapping) else {"log_likelihood": value}
        return {
            str(name): x if isinstance(x, xr.DataArray) else Model.labelled(self, name, np.array(x))
            for name, x in terms.items()
        }

    def pointwise(self, points: Points) -> Points:
        calls = (self._call(self.template.copy(data=_own(point))) for point in each(points))
        return stack({n: x.values.astype(float) for n, x in c.items()} for c in calls)

    def stored_with_draws(self, name: str) -> bool:
        return stan_style(name)

    def labelled(self, name: str, values: Any) -> xr.DataArray:
        known = name in self.outputs
        return self.outputs[name].copy(data=values) if known else super().labelled(name, values)


def _own(point: Points) -> Points:
    """Copies, in case the function writes to its argument."""
    return {name: np.array(value) for name, value in point.items()}
