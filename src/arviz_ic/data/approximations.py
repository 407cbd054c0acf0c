"""The marks that libraries leave in a fit whose draws come from an approximation."""

from arviz_ic.data.fit import Fit

# pymc-extras adds groups; Stan adds columns, which converters file with the draws or statistics.
GROUPS = {
    "pathfinder": "Pathfinder",
    "fit": "ADVI or a Laplace approximation",
    "optimizer_result": "ADVI or a Laplace approximation",
}
COLUMNS = {"lp_approx": "Pathfinder", "log_g": "ADVI", "log_q": "a Laplace approximation"}
CONSEQUENCE = (
    "An approximation's spread and correlations can be far from the posterior's, and every "
    "criterion depends on them. Sample the model with MCMC, such as NUTS."
)


def approximation(fit: Fit) -> str | None:
    """The approximation that made the draws, if the fit shows one."""
    stats, attrs = fit.sample_stats, fit.posterior.attrs
    for column, method in COLUMNS.items():
        if column in stats or f"{column}__" in stats or f"{column}__" in fit.posterior:
            return method
    # A fit that an approximation only started has the sampler's own marks.
    if "diverging" in stats or "sampling_time" in attrs:
        return None
    for group, method in GROUPS.items():
        if group in fit.group_names:
            return method
    # PyMC's samplers all keep statistics and a time; its approximations give one bare chain.
    bare = not stats.data_vars and fit.posterior.sizes.get("chain") == 1
    if bare and attrs.get("inference_library") == "pymc":
        return "an approximation such as ADVI (PyMC made them with no sampler)"
    return None
