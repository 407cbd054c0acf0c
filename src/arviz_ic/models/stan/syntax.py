"""Reads a program in stanc's canonical form, which has braces everywhere and no comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

TYPES = (
    r"int|real|complex\w*|tuple|(?:row_|unit_|sum_to_zero_)?vector|simplex|(?:positive_)?ordered|"
    r"(?:corr_|cov_|sum_to_zero_|row_stochastic_|column_stochastic_)?matrix|cholesky_factor_co\w+"
)
DECLARATION = re.compile(
    rf"(?:array\[(?P<array>_*)\] )?(?P<kind>{TYPES})(?P<parts>\(_*\))?(?:<(?P<limits>[^>]*)>)?"
    r"(?:\[(?P<sizes>_*)\])? (?P<names>[A-Za-z].*);"
)


@dataclass(frozen=True, eq=False)
class Variable:
    """One declaration. Two variables of one name in different scopes are not equal."""

    name: str
    kind: str  # the type of an element, such as "simplex"
    array: tuple[str, ...] = ()  # the sizes of the array around the elements
    sizes: tuple[str, ...] = ()  # an element's own
    limits: dict[str, str] = field(default_factory=dict)  # lower, upper, offset, multiplier

    @property
    def shape(self) -> tuple[str, ...]:
        square = self.kind.startswith(("corr_", "cov_", "cholesky")) and len(self.sizes) == 1
        return self.array + self.sizes * (2 if square else 1)

    @property
    def constrained(self) -> bool:
        return bool(self.limits) or self.kind != self.plain(self.name).kind

    def plain(self, name: str) -> Variable:
        """A variable of the same shape with no constraint, as a local one must be."""
        sizes = self.shape[len(self.array) :]
        kind = self.kind
        if sizes and kind != "row_vector" and not kind.startswith("complex"):
            kind = "vector" if len(sizes) == 1 else "matrix"
        return Variable(name, kind, self.array, sizes)

    def __str__(self) -> str:
        array = f"array[{', '.join(self.array)}] " if self.array else ""
        limits = ", ".join(f"{key}={value}" for key, value in self.limits.items())
        sizes = f"[{', '.join(self.sizes)}]" if self.sizes else ""
        return f"{array}{self.kind}{f'<{limits}>' if limits else ''}{sizes} {self.name};"


@dataclass(eq=False)
class Statement:
    """A simple statement, a declaration without its value, or a head with its body."""

    text: str
    declares: Variable | None = None
    body: list[Statement] | None = None
    otherwise: list[Statement] = field(default_factory=list)


def blocks(source: str) -> dict[str, str]:
    """The text inside each of a program's blocks."""
    return dict(re.findall(r"^(\w[a-z ]*) \{\n(.*?)^\}$", source, re.M | re.S))


def parse(block: str) -> list[Statement]:
    return _until_closed(filter(None, map(str.strip, block.splitlines())))[0]


def walk(statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        yield from walk((statement.body or []) + statement.otherwise)


def without_strings(text: str) -> str:
    return re.sub(r'"[^"]*"', lambda found: "_" * len(found[0]), text)


def masked(text: str) -> str:
    """The text with `_` for all that is inside brackets, so that a search sees the top level."""
    depth, letters = 0, []
    for letter in without_strings(text):
        depth -= letter in ")]}"
        letters.append("_" if depth else letter)
        depth += letter in "([{"
    return "".join(letters)


def split(text: str, separator: str) -> list[str]:
    """Split where a pattern matches outside all brackets."""
    edges = [edge for found in re.finditer(separator, masked(text)) for edge in found.span()]
    starts, stops = [0, *edges[1::2]], [*edges[::2], len(text)]
    return [text[start:stop].strip() for start, stop in zip(starts, stops, strict=True)]


def calls(text: str, name: str) -> Iterator[tuple[str, str]]:
    """The name and the arguments of each call to a function whose name fits the pattern."""
    for found in re.finditer(rf"\b({name})\(", without_strings(text)):
        rest = text[found.end() - 1 :]
        yield found[1], rest[1 : masked(rest).index(")")]


def is_scalar_call(text: str) -> bool:
    """Whether an expression is one call that surely returns a number, not a container."""
    functions = r"\w+_(lu?p[dm]f|lc?cdf)|log_mix|sum|reduce_sum(_static)?|dot_(self|product)"
    return bool(re.fullmatch(rf"({functions})\(_*\)", masked(text)))


def _until_closed(lines: Iterator[str]) -> tuple[list[Statement], str]:
    """The statements up to a closing brace, and what follows that brace on its line."""
    statements: list[Statement] = []
    for line in lines:
        if line.startswith("}"):
            return statements, line[1:].strip()
        while not line.endswith((";", "{")):
            line += " " + next(lines)
        statements += [_compound(line, lines)] if line.endswith("{") else _simple(line)
    return statements, ""


def _compound(line: str, lines: Iterator[str]) -> Statement:
    body, rest = _until_closed(lines)
    otherwise = [_compound(rest.removeprefix("else "), lines)] if rest else []
    return Statement(line[:-1].strip(), body=body, otherwise=otherwise)


def _simple(line: str) -> list[Statement]:
    if line.startswith("target += "):
        # A sum may hold both prior and likelihood. With containers it would broadcast.
        addends = split(line.removeprefix("target += ")[:-1], r" \+ ")
        if all(map(is_scalar_call, addends)):
            return [Statement(f"target += {addend};") for addend in addends]
    found = DECLARATION.fullmatch(masked(line))
    if not found:
        return [Statement(line)]
    part = {key: line[slice(*found.span(key))] for key in found.groupdict()}
    array, sizes, limits, names = (
        tuple(split(part[key], ",")) if part[key] else ()
        for key in ("array", "sizes", "limits", "names")
    )
    bounds = {key: value for key, _, value in (limit.partition("=") for limit in limits)}
    declared = Variable("", part["kind"] + part["parts"], array, sizes, bounds)
    statements = []
    for item in names:
        variable = replace(declared, name=item.partition(" = ")[0])
        statements.append(Statement(str(variable), variable))
        if item != variable.name:
            statements.append(Statement(f"{item};"))
    return statements
