"""Reading and rewriting programs, with stanc alone."""

from pathlib import Path

import numpy as np
import pytest

from arviz_ic.models.stan import advice, priors, supports
from arviz_ic.models.stan.flow import Program
from arviz_ic.models.stan.rewrite import Rewriting
from arviz_ic.models.stan.roles import Roles
from arviz_ic.models.stan.syntax import parse
from tests import zoo

STYLES = Path(zoo.__file__).parent / "stan" / "styles"
HALF = np.log(0.5)


@pytest.fixture
def build():
    zoo.cmdstan()
    from arviz_ic.models.stan import build

    return build


def roles_of(source):
    program = Program(source)
    outputs = program.declared("transformed parameters", "generated quantities")
    return Roles(program, tuple(v for name, v in outputs.items() if name.startswith("log_lik")))


def small(build, parameters, model, quantities="", transformed=""):
    source = (
        "data { int N; vector[N] y; real c; array[N] int group; }"
        f"parameters {{ {parameters} }} transformed parameters {{ {transformed} }}"
        f"model {{ {model} }} generated quantities {{ {quantities} }}"
    )
    return roles_of(build.stanc(*build.CANONICAL, "-", source=source))


def derived(build, roles):
    """The derived program, which stanc must accept."""
    source = Rewriting(roles, build.suffixes(roles.program.text["functions"])).source()
    return build.stanc(*build.CANONICAL, "-", source=source)


@pytest.mark.backends
class TestPrograms:
    @pytest.mark.parametrize(
        ("name", "likelihood"),
        {
            "brms": "target += poisson_log_glm_lpmf(Y | Xc, mu, b);",
            "cholesky": "y ~ multi_normal_cholesky(mu, L);",
            "entangled": "target += total;",
            "flat": "y ~ normal(alpha + beta * x, sigma);",
            "inflated": "count ~ zero_inflated(theta, lambda);",
            "logistic": "target += bernoulli_logit_glm_lpmf(y | x, alpha, beta);",
            "mixture": "target += log_sum_exp(lps);",
            "radon": "target += normal_lpdf(y[n] | mu[n], sigma_y);",
            "regression": "y ~ normal(x * beta + alpha, sigma);",
            "schools": "target += reduce_sum(partial_sum_lupdf, y, 1, theta, sigma);",
            "survival": "target += log_lik;",
            "truncated": "y[n] ~ normal(mu, sigma) T[ , U];",
        }.items(),
    )
    def test_every_style_is_derived(self, build, name, likelihood):
        roles = roles_of(build.canonical(STYLES / f"{name}.stan", []))
        assert [statement.text for statement in roles.observing] == [likelihood]
        assert roles.flat == (["alpha", "beta", "sigma"] if name == "flat" else [])
        assert not roles.ambiguous and "_rng" not in derived(build, roles)

    def test_only_what_the_terms_need_is_kept(self, build):
        quantities = """vector[N] log_lik; real unused = 2 * mu; real spread = 1, shift;
            while (1) { spread *= 2; if (spread > c) break; }
            { real local = normal_rng(0, 1); print("log_lik = ; } ", local); }
            for (n in 1 : N) {
              real local;
              (local, shift) = (mu, 0.5);
              if (group[n] == 0) continue;
              else if (group[n] == 1) log_lik[n] = normal_lpdf(y[n] | local, spread);
              else log_lik[group[n]] = normal_lpdf(y[n] | local + shift, spread);
            }"""
        source = derived(build, small(build, "real mu;", "y ~ normal(mu, 1);", quantities))
        assert all(kept in source for kept in ("break;", "continue;", "(local, shift) = "))
        assert not any(dropped in source for dropped in ("unused", "_rng", "print"))
        assert "if (azic_w_log_lik[group[n]] != 0)" in source

    @pytest.mark.parametrize(
        "fill",
        [
            "log_lik[1] = mu; for (n in 2 : N) log_lik[n] = log_lik[n - 1] + mu;",
            "log_lik[group] = mu * y;",
            "log_lik[1 : N] = mu * y;",
            "for (n in 1 : N) log_lik[n] = mu; log_lik -= mean(log_lik);",
        ],
    )
    def test_cells_that_hang_together_are_all_computed(self, build, fill):
        roles = small(build, "real mu;", "y ~ normal(mu, 1);", f"vector[N] log_lik; {fill}")
        assert derived(build, roles).count("if (azic_w_log_lik[") == 1  # in the sum alone

    @pytest.mark.parametrize(
        ("parameters", "model", "flat"),
        [
            ("real a; real b;", "a ~ normal(b, 1);", ["b"]),
            ("real a; real<lower=0, upper=1> p; simplex[2] s; ordered[2] o;", "", ["a", "o"]),
            ("real<lower=0> a;", "log(a) ~ normal(0, 1); target += -log(a);", []),
            ("real a; real beta;", "target += -square(a); 0.5 ~ beta(1, 1);", ["beta"]),
            ("real a;", "real b = 2 * a; b ~ normal(0, 1);", []),
        ],
    )
    def test_flat_priors(self, build, parameters, model, flat):
        assert small(build, parameters, f"y ~ normal(a, 1); {model}").flat == flat

    @pytest.mark.parametrize(
        ("parameters", "model", "masses"),
        [
            ("real a; real<lower=0> s;", "a ~ normal(0, s); s ~ cauchy(0, c);", [0, HALF]),
            ("real<lower=0> a;", "target += gamma_lpdf(a | 2, c);", [0]),
            ("real<lower=-1, upper=3> a;", "", [np.log(4)]),
            ("real a; matrix[2, 2] m;", "a ~ std_normal(); to_vector(m) ~ normal(a, 1);", [0, 0]),
            ("real<lower=0> a;", "a ~ normal(1, 1);", None),
            ("real<lower=c> a;", "a ~ normal(0, 1);", None),
            ("real a;", "a ~ exponential(1);", None),
            ("real a;", "a ~ normal(0, 1); a ~ normal(0, 1);", None),
            ("real a;", "for (n in 1 : N) a ~ normal(0, 1);", None),
            ("real a;", "a ~ normal(y, 1);", None),
            ("real a;", "a ~ normal(0, 1) T[0, ];", None),
            ("real a;", "a ~ normal(0, 1); if (a > 1) reject(a);", None),
            ("real a; real b;", "a ~ normal(b, 1); b ~ normal(a, 1);", None),
            ("real a;", "a ~ normal(a / 2, 1);", None),
            ("real a; ordered[2] o;", "a ~ normal(0, 1); o ~ normal(0, 1);", None),
        ],
    )
    def test_a_prior_mass_is_known_only_beyond_doubt(self, build, parameters, model, masses):
        found = priors.log_masses(small(build, parameters, f"y ~ normal(a, 1); {model}"))
        assert (found and list(found.values())) == masses

    def test_the_lines_to_add_are_the_program_s_own(self, build):
        model = "y ~ student_t(3, a + b * y, exp(a));"
        message = str(advice.no_terms(small(build, "real a; real b;", model), "None."))
        assert "log_lik[n] = student_t_lpdf(y[n] | 3, (a + b * y)[n], exp(a));" in message
        lines = message[message.index("vector[N]") : message.index("}")]
        assert "azic_w_log_lik" in derived(build, small(build, "real a; real b;", model, lines))


@pytest.mark.parametrize(
    ("declaration", "rounded", "holds"),
    [
        ("real<lower=0, upper=1> x;", 1.0, lambda x: 0.999999 < x < 1),
        ("real<lower=0> x;", 0.0, lambda x: 0 < x < 1e-200),
        ("real<lower=0> x;", -1e-3, lambda x: x == -1e-3),
        ("real<lower=100000> x;", 123457.0, lambda x: x == 123457),
        ("simplex[3] x;", [0.333333] * 3, lambda x: abs(x.sum() - 1) < 1e-15),
        ("simplex[2] x;", [0.0, 1.0], lambda x: x.min() > 0),
        ("simplex[2] x;", [1.0, 1.0], lambda x: x.sum() == 2),
        ("ordered[3] x;", [2.0, 2.0, 2.0], lambda x: (np.diff(x) > 0).all() and x[2] < 2.000001),
        ("ordered[2] x;", [2.0, 1.0], lambda x: x[1] == 1),
        ("corr_matrix[2] x;", [[1, 1e-4], [1e-4, 1]], lambda x: x[0, 0] == 1 and x[0, 1] == 1e-4),
    ],
)
def test_rounding_is_undone_and_nothing_else(declaration, rounded, holds):
    (statement,) = parse(declaration)
    assert holds(supports.settle(statement.declares, np.array([rounded]))[0])
