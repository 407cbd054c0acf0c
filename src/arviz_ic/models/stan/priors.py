"""The mass of a prior, where the program's text shows it beyond doubt.

That is so if each parameter has one statement, with a distribution that fills its declared
support or exactly half of it. Any other prior's mass has to be estimated.
"""

import math
import re
from graphlib import CycleError, TopologicalSorter

from arviz_ic.models.stan.roles import Roles, whole_density
from arviz_ic.models.stan.supports import bounds, number
from arviz_ic.models.stan.syntax import Variable, split

# The place of the location among the arguments; None if it is 0
SYMMETRIC = {"std_normal": None, "student_t": 1} | dict.fromkeys(
    ("normal", "cauchy", "double_exponential", "logistic"), 0
)
SUPPORTS = {
    **dict.fromkeys((*SYMMETRIC, "gumbel", "skew_normal"), (-math.inf, math.inf)),
    **dict.fromkeys(
        ("exponential", "gamma", "inv_gamma", "lognormal", "weibull", "chi_square"), (0, math.inf)
    ),
    "beta": (0, 1),
}


def log_masses(roles: Roles) -> dict[str, float] | None:
    """For each parameter, the log of its prior's mass per cell; None if any is in doubt."""
    program = roles.program
    parameters = program.declared("parameters")
    own = set(re.findall(r"(\w+)_lpdf\(.*\{$", program.text["functions"], re.M))
    masses: dict[str, float | None] = {name: _mass(v, None, []) for name, v in parameters.items()}
    given = {name: program.named(program.writers[v][0]) - {v} for name, v in parameters.items()}
    seen = set()
    for statement in (s for s in roles.increments if s not in roles.observing):
        variate, distribution, arguments = whole_density(statement)
        name = re.sub(r"^to_vector\((\w+)\)$", r"\1", variate)
        if name not in parameters or name in seen or distribution in own:
            return None
        repeated = not parameters[name].shape and (  # one parameter, against many arguments
            re.search(r"[\[{]|\w\(", arguments) or any(v.shape for v in program.named(statement))
        )
        if repeated or program.parent[statement]:
            return None
        seen.add(name)
        masses[name] = _mass(parameters[name], distribution, split(arguments, ","))
        given[name] = program.named(statement, arguments) | given[name]
    graph = {
        k: {v.name for v in program.sources(used)} & masses.keys() for k, used in given.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return None
    known = {name: mass for name, mass in masses.items() if mass is not None}
    return known if len(known) == len(masses) and not roles.effects else None


def _mass(variable: Variable, distribution: str | None, arguments: list[str]) -> float | None:
    if (limits := bounds(variable)) is None:
        return None
    lower, upper = limits
    if distribution is None:
        return math.log(upper - lower) if upper - lower < math.inf else None
    if SUPPORTS.get(distribution) == (lower, upper):
        return 0.0
    if distribution in SYMMETRIC and (lower, upper) == (0, math.inf):
        place = SYMMETRIC[distribution]
        return math.log(0.5) if place is None or number(arguments[place]) == 0 else None
    return None
