"""Why a program cannot be used as it is, with the lines to write."""

from arviz_ic.errors import listing
from arviz_ic.models.stan.roles import Roles, whole_density
from arviz_ic.models.stan.syntax import Statement, split

EXAMPLE = "y", "N", "normal_lpdf(y[n] | mu[n], sigma)"
PLAIN_FORM = """\
  transformed parameters {{
    vector[{size}] log_lik;
    for (n in 1 : {size}) log_lik[n] = {term};
  }}
  model {{
    target += sum(log_lik);  // in place of the statements about {outcome}; keep the priors
  }}"""


def no_terms(roles: Roles, cause: str) -> ValueError:
    _, size, term = _example(roles)
    return ValueError(
        f"{cause} Add lines such as these, with any local variables of the model block that they "
        "need. The fit need not be run again.\n"
        "  generated quantities {\n"
        f"    vector[{size}] log_lik;\n"
        f"    for (n in 1 : {size}) log_lik[n] = {term};\n"
        "  }\n"
        "If the program has them under another name, pass that as var_name=."
    )


def underivable(cause: str, roles: Roles) -> ValueError:
    return ValueError(
        f"The Stan program cannot be given weights: {cause}. Check that it was compiled from the "
        f"file as it is now, and write its likelihood in this form:\n{_plain_form(roles)}"
    )


def not_the_likelihood(roles: Roles) -> ValueError:
    return ValueError(
        f"{_names(roles)} is not the Stan program's likelihood: no set of statements in the model "
        f"block adds up to it. Compare it with:\n{_quoted(roles.observing or roles.increments)}\n"
        "Usual causes are another distribution or predictor, a truncation left out, held-out "
        "data, a likelihood that is switched off (prior_only), and one statement that holds both "
        f"prior and likelihood. In this form the two cannot differ:\n{_plain_form(roles)}"
    )


def unassigned(statements: list[Statement], roles: Roles) -> ValueError:
    names = [term.name for term in roles.terms]
    return ValueError(
        f"These statements of the Stan program use data, but are no part of {_names(roles)}:\n"
        f"{_quoted(statements)}\n"
        "If they are likelihood, give each of their observations a cell, as in\n"
        "  log_lik[N + n] = normal_lccdf(limit[n] | mu, sigma);\n"
        f"If they belong to the prior, say so with var_name={names!r}."
    )


def _names(roles: Roles) -> str:
    return listing(term.name for term in roles.terms)


def _quoted(statements: list[Statement]) -> str:
    return "\n".join(f"  {statement.text}" for statement in statements[:6])


def _plain_form(roles: Roles) -> str:
    outcome, size, term = _example(roles)
    return PLAIN_FORM.format(outcome=outcome, size=size, term=term)


def _example(roles: Roles) -> tuple[str, str, str]:
    """The outcome, its size and its term, from the program's own statement if that is plain."""
    for statement in roles.observing:
        variate, name, arguments = whole_density(statement)
        outcome = roles.program.scope[statement].get(variate)
        multivariate = name.startswith(("multi", "categorical", "ordered")) or "_glm" in name
        if outcome and len(outcome.shape) == 1 and not multivariate:
            given = [
                (f"{part}[n]" if part.isidentifier() else f"({part})[n]")
                if any(v.shape for v in roles.program.named(statement, part))
                else part
                for part in split(arguments, ",")
            ]
            suffix = "pmf" if outcome.kind == "int" else "pdf"
            return variate, outcome.shape[0], f"{name}_l{suffix}({variate}[n] | {', '.join(given)})"
    return EXAMPLE
