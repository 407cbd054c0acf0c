"""What each statement that adds to the target looks like: prior or likelihood.

These are readings of the text. `weighted` settles the likelihood by its values.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from arviz_ic.models.stan.flow import Program
from arviz_ic.models.stan.supports import is_bounded
from arviz_ic.models.stan.syntax import Statement, Variable, calls, masked, split, walk

DENSITY = r"\w+_(?:lu?p[dm]f|lc?cdf)"


@dataclass(frozen=True)
class Roles:
    program: Program
    terms: tuple[Variable, ...]

    @cached_property
    def increments(self) -> list[Statement]:
        """The model block's statements that add to the target."""
        return [s for s in walk(self.program.blocks["model"]) if _is_increment(s)]

    @cached_property
    def effects(self) -> list[Statement]:
        """The other statements that bear on the density, or on where it is defined."""
        program, found = self.program, []
        for s in walk(program.blocks["transformed parameters"] + program.blocks["model"]):
            checked = s.declares and s.declares.constrained and s.declares not in self.terms
            acts = re.search(r"^(reject\(|fatal_error\(|jacobian \+= )|_(lp|jacobian)\(", s.text)
            if s.declares and checked:
                found += program.writers[s.declares]
            elif acts and s not in self.increments:
                found.append(s)
        return found

    @cached_property
    def observing(self) -> list[Statement]:
        """The increments that give a density to data, or that add up the terms."""
        return [
            s
            for s in self.increments
            if set(self.terms) & self.program.sources(self.program.named(s))
            or any(not variate and given for variate, given in self._densities(s))
        ]

    @cached_property
    def ambiguous(self) -> list[Statement]:
        """Increments written out by hand from data, which could be of either kind."""
        data = set(self.program.declared("data").values())
        return [
            s
            for s in self.increments
            if s not in self.observing
            and not any(self._densities(s))
            and any(v.shape or v.kind == "real" for v in data & self._sources(s))
        ]

    @cached_property
    def flat(self) -> list[str]:
        """The unbounded parameters to which no statement could give a prior."""
        covered: set[Variable] = set()
        for s in self.increments + self.effects:
            if s in self.observing:  # it may be a sum that holds priors too
                variates = (self._outcomes(inner) for inner in self.program.needed([s]))
                covered.update(*variates)
            elif _is_plain_density(s):
                covered.update(*(variate for variate, _ in self._densities(s)))
            else:
                covered |= self._sources(s)
        for s in self.observing:
            covered.update(*(self._sources(s, args) for _, args in calls(s.text, r"\w+_lp")))
        parameters = self.program.declared("parameters").values()
        return [v.name for v in parameters if v not in covered and not is_bounded(v)]

    def outcome(self, term: Variable) -> Variable | None:
        """The data whose cells a term scores, if it reads `term[i] = some_lpdf(data[i] | ...)`."""
        writers = [s for s in self.program.writers[term] if s.declares is not term]
        for data in self.program.declared("data").values():
            cells = (s.text.partition(" = ")[0].replace(term.name, data.name, 1) for s in writers)
            variates = [whole_density(s)[0] for s in writers]
            if writers and data.shape == term.shape and list(cells) == variates:
                return data
        return None

    @cached_property
    def _parameters(self) -> set[Variable]:
        return set(self.program.declared("parameters").values())

    def _sources(self, statement: Statement, part: str | None = None) -> set[Variable]:
        return self.program.sources(self.program.named(statement, part))

    def _outcomes(self, statement: Statement) -> set[Variable]:
        return {v for variate, _ in _parts(statement) for v in self._sources(statement, variate)}

    def _densities(self, increment: Statement) -> Iterator[tuple[set[Variable], set[Variable]]]:
        """For each density that goes into an increment, the parameters on each side of the bar."""
        for s in self.program.needed([increment]):
            for variate, given in _parts(s):
                yield (
                    self._sources(s, variate) & self._parameters,
                    self._sources(s, given) & self._parameters,
                )


def tilde(statement: Statement) -> tuple[str, str, str, str] | None:
    """A `~` statement's variate, distribution, arguments and truncation."""
    sides = split(statement.text.removesuffix(";"), " ~ ")
    if len(sides) == 1:
        return None
    name, arguments = next(calls(sides[1], r"\w+"))
    return sides[0], name, arguments, sides[1][len(name) + len(arguments) + 2 :].strip()


def whole_density(statement: Statement) -> tuple[str, str, str]:
    """The variate, distribution and arguments of a statement that is one untruncated density."""
    if parts := tilde(statement):
        return ("", "", "") if parts[3] else parts[:3]
    if re.fullmatch(r"(target \+=|\w+\[_*\] =) \w+_lp[dm]f\(_*\);", masked(statement.text)):
        function, inside = next(calls(statement.text, r"\w+_lp[dm]f"))
        variate, _, arguments = inside.partition(" |")
        return variate, function[: -len("_lpdf")], arguments.strip()
    return "", "", ""


def _is_increment(statement: Statement) -> bool:
    return bool(re.search(r"^target \+= | ~ |^\w+_lp\(_*\);", masked(statement.text)))


def _is_plain_density(statement: Statement) -> bool:
    return bool(re.search(rf" ~ |^target \+= {DENSITY}\(_*\);", masked(statement.text)))


def _parts(statement: Statement) -> Iterator[tuple[str, str]]:
    """The variate and the other arguments of each density in a statement's own text."""
    if parts := tilde(statement):
        yield parts[0], parts[2]
    for _, arguments in calls(statement.text, DENSITY):
        variate, *given = split(arguments, r"(?<!\|)\|(?!\|)")
        yield variate, "".join(given)
    # reduce_sum calls its first argument with a slice of the second.
    for _, arguments in calls(statement.text, "reduce_sum(?:_static)?"):
        _, sliced, *shared = split(arguments, ",")
        yield sliced, ", ".join(shared)
