"""What a model can do, and one adapter per library, imported on use."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

from arviz_ic.errors import require
from arviz_ic.models.capabilities import Model
from arviz_ic.models.function import FunctionAdapter


class NumPyroModel:
    """A NumPyro model function with the arguments that were passed to ``MCMC.run``.

    Parameters
    ----------
    fn : callable
        The function that was given to the sampler's kernel.
    *args, **kwargs
        Its arguments, the observed values among them, and without the random key.

    Examples
    --------
    >>> import jax, numpyro
    >>> from numpyro import distributions, infer
    >>> def model(y):
    ...     mean = numpyro.sample("mean", distributions.Normal())
    ...     numpyro.sample("y", distributions.Normal(mean), obs=y)
    >>> y = np.sin(np.arange(20))
    >>> mcmc = infer.MCMC(infer.NUTS(model), num_warmup=500, num_samples=2000, progress_bar=False)
    >>> mcmc.run(jax.random.PRNGKey(0), y)
    >>> round(float(azic.dic(az.from_numpyro(mcmc), azic.NumPyroModel(model, y)).p))
    1
    """

    def __init__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.fn, self.args, self.kwargs = fn, args, kwargs


class SampledNumPyroModel(NumPyroModel):
    """The model inside an `MCMC` object, with the state in which its chains ended."""

    last_state: Any = None


@dataclass(frozen=True, eq=False)
class StanModel:
    """A compiled Stan program with its data.

    The program needs no change, but must output the pointwise log-likelihood in variables whose
    names start with ``log_lik`` or that ``var_name`` names. Tempering, refits and derivatives use a
    derived program, which is compiled once and cached.

    Parameters
    ----------
    cmdstan_model : cmdstanpy.CmdStanModel
    data : mapping, or the path of a JSON or Rdump file
    temperature : str
        Only for a program that multiplies its log-likelihood by a real data variable, as in
        ``target += beta * sum(log_lik)``: that variable. It is set to 1, and may be left out of
        ``data``. A parameter or an ordinary constant of this name is left alone.

    Examples
    --------
    >>> import cmdstanpy, pathlib
    >>> _ = pathlib.Path("mean.stan").write_text('''
    ... data { vector[20] y; }
    ... parameters { real mu; }
    ... model { mu ~ std_normal(); y ~ normal(mu, 1); }
    ... generated quantities {
    ...   vector[20] log_lik;
    ...   for (n in 1:20) log_lik[n] = normal_lpdf(y[n] | mu, 1);
    ... }''')
    >>> program, data = cmdstanpy.CmdStanModel(stan_file="mean.stan"), {"y": np.sin(np.arange(20))}
    >>> run = program.sample(data, seed=0, show_progress=False)
    >>> round(float(azic.dic(run, azic.StanModel(program, data)).p))
    1
    """

    cmdstan_model: Any
    data: Mapping[str, Any] | str | os.PathLike[str] | None = None
    temperature: str = "beta"


def adapt(model: Any, posterior: xr.Dataset, wanted: list[str]) -> Model:
    """The adapter for a user's model. `wanted` holds the likelihood terms named, if any."""
    libraries = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    if isinstance(model, NumPyroModel):
        require("numpyro", "numpyro")
        from arviz_ic.models.numpyro.adapter import NumPyroAdapter

        state = model.last_state if isinstance(model, SampledNumPyroModel) else None
        return NumPyroAdapter(model.fn, model.args, model.kwargs, list(map(str, posterior)), state)
    if isinstance(model, StanModel):
        require("cmdstanpy", "stan")
        from arviz_ic.models.stan.adapter import StanAdapter

        return StanAdapter(model.cmdstan_model, model.data, model.temperature, posterior, wanted)
    if "bambi" in libraries:
        from arviz_ic.models.pymc.bambi import BambiAdapter

        return BambiAdapter(model, posterior)
    if "pymc" in libraries and hasattr(model, "free_RVs"):
        from arviz_ic.models.pymc.adapter import PyMCAdapter

        return PyMCAdapter(model)
    if callable(model):
        return FunctionAdapter(model, posterior)
    raise TypeError(
        f"A {type(model).__name__} is not a model. Pass a pymc.Model, a bambi.Model, "
        "azic.NumPyroModel(fn, *args, **kwargs), azic.StanModel(cmdstan_model, data), or a "
        "function from one parameter point to the pointwise log-likelihood."
    )
