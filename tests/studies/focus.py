"""Integrated and joint likelihoods, against closed forms and brute-force refits.

python -m tests.studies.focus [terms] [ties] [groups] [process]
"""

import sys

import numpy as np
from scipy import special, stats

import arviz_ic as azic
from arviz_ic.results.diagnostics import mcse
from tests import joint, multilevel, zoo
from tests.multilevel import Groups, fit_of, flat, worst_total
from tests.studies import quiet

CASES = {  # with whether the effects are centred
    "2 rows a group": (Groups.simulate(30, 2), False),
    "500 rows a group": (Groups.simulate(6, 500), True),
    "2 effects": (Groups.simulate(12, 8, effects=2), True),
    "binary": (Groups.simulate(30, 3, binary=True, sd=3), False),
}


def terms():
    """The largest error in a draw's total. Bambi's priors and correlations are its own."""
    for name, (case, centred) in CASES.items():
        for library in ("pymc", "bambi", "numpyro", "stan"):
            model, effect = case.model(library, centred), "site" if library == "bambi" else "u"
            fit = fit_of(model, draws=100, tune=150)
            error = worst_total(multilevel.terms(fit, model, effect), case.exact(fit))
            result = azic.waic(fit, model, integrate=effect)
            score = f"{float(result.waic):.2f} +- {float(result.waic_mcse):.2f}"
            print(f"{name}, {library}: off by {error:.1g}; WAIC {score}", flush=True)
    y = multilevel.counts()
    for library in ("pymc", "numpyro"):
        fit = fit_of(model := multilevel.count_model(library, y))
        exact = multilevel.negative_binomial(y, flat(fit, "mean"), flat(fit, "shape"))
        error = worst_total(multilevel.terms(fit, model, "u"), exact)
        print(f"Poisson-gamma, {library}: off by {error:.1g}", flush=True)


def ties():
    y = multilevel.counts()
    models = {
        "Poisson-gamma": multilevel.count_model("pymc", y),
        "negative binomial": multilevel.count_model("pymc", y, mixed=False),
    }
    fits = {name: zoo.sample(model) for name, model in models.items()}
    for given in (None, models):
        print(azic.compare(fits, ic="loo", models=given)[["elpd", "elpd_diff", "dse", "mcse"]])


def groups():
    """Each refit is of the conditional model without one group, which a closed form predicts."""
    pm, case = zoo.need("pymc"), Groups.simulate(12, 5)
    with pm.Model() as model:
        g, y = pm.Data("g", case.g), pm.Data("outcome", case.y)
        u = pm.Normal("b", 0, 2) + pm.HalfNormal("tau", 2) * pm.Normal("z", shape=12)
        pm.Normal("y", u[g], pm.HalfNormal("sigma", 2), observed=y)

    def predict(fit, out):
        b, tau, sigma = (flat(fit, name) for name in ("b", "tau", "sigma"))
        rows = case.X[out], case.y[out]
        return multilevel.normal_group(*rows, b[:, None], tau[:, None, None], sigma)

    result = azic.loo(zoo.sample(model, accept=0.95), model, integrate="z")
    data = {"g": case.g, "outcome": case.y}
    _report("Leave one group out", result, model, data, case.g == np.c_[:12], predict)


def process():
    x = np.linspace(0, 8, 30)
    y = np.sin(x) + 0.3 * np.random.default_rng(0).normal(size=x.size)
    model = joint.gaussian_process(x, y)

    def predict(fit, out):
        length, size, noise = (
            flat(fit, name)[:, None, None] for name in ("length", "size", "noise")
        )
        cov = size**2 * np.exp(-((np.subtract.outer(x, x) / length) ** 2) / 2)
        cov += (noise**2 + 1e-6) * np.eye(x.size)
        across = cov[:, ~out][:, :, out]
        weights = np.linalg.solve(cov[:, ~out][:, :, ~out], across)
        variance = cov[:, out, out] - np.sum(weights * across, axis=1)
        return stats.norm.logpdf(y[out], y[~out] @ weights, np.sqrt(variance)).ravel()

    result, data = azic.loo(zoo.sample(model), model), {"x": x[:, None], "outcome": y}
    _report("Gaussian process", result, model, data, np.eye(x.size, dtype=bool), predict)


def _report(name, result, model, data, left_out, predict):
    """The refits are nutpie's own, on fewer rows."""
    nutpie, elpd, errors = zoo.need("nutpie"), [], []
    zoo.need("pymc").set_data({key: x[~left_out[0]] for key, x in data.items()}, model=model)
    compiled = nutpie.compile_pymc_model(model)
    for seed, out in enumerate(left_out):
        fewer = compiled.with_data(**{key: x[~out] for key, x in data.items()})
        options = {"seed": seed, "target_accept": 0.9, "cores": 1, "progress_bar": False}
        values = predict(nutpie.sample(fewer, draws=1000, tune=300, chains=4, **options), out)
        elpd.append(special.logsumexp(values) - np.log(values.size))
        errors.append(mcse(np.exp(values - elpd[-1]).reshape(4, -1)))
    print(
        f"{name}: elpd {float(result.elpd):.3f} +- {float(result.looic_mcse) / 2:.3f}; refits give "
        f"{sum(elpd):.3f} +- {np.linalg.norm(errors):.3f}; largest gap of one "
        f"{np.abs(result.elpd_i.values - elpd).max():.3f}; by {set(result.estimated_by.values)}",
        flush=True,
    )


if __name__ == "__main__":
    quiet()
    for part in (ties, groups, process, terms):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
