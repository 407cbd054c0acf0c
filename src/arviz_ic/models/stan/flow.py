"""Which statements of a program a value depends on."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterable

from arviz_ic.models.stan.syntax import Statement, Variable, blocks, parse, split, without_strings

BLOCKS = (
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)
ASSIGNMENT = r" (?:[-+*/]|\.[*/])?= "
LOOP_INDEX = "loop"  # the kind of a loop's variable


class Program:
    """A program's statements, with every name resolved to its declaration."""

    def __init__(self, source: str) -> None:
        self.text = defaultdict(str, blocks(source))
        self.blocks = {name: parse(self.text[name]) for name in BLOCKS}
        self.parent: dict[Statement, Statement | None] = {}
        self.scope: dict[Statement, dict[str, Variable]] = {}  # of the names in its own text
        self.writers: dict[Variable, list[Statement]] = defaultdict(list)
        shared: ChainMap[str, Variable] = ChainMap()
        for name, statements in self.blocks.items():
            self._resolve(statements, None, shared.new_child() if name == "model" else shared)

    def declared(self, *names: str) -> dict[str, Variable]:
        """The variables at the top level of some blocks."""
        found = (statement.declares for name in names for statement in self.blocks[name])
        return {variable.name: variable for variable in found if variable}

    def named(self, statement: Statement, part: str | None = None) -> set[Variable]:
        """The variables in a statement's own text, or in a part of it."""
        scope = self.scope[statement]
        names = scope if part is None else _names(part)
        return {scope[name] for name in names if name in scope}

    def needed(self, roots: Iterable[Statement], values: Iterable[Variable] = ()) -> set[Statement]:
        """The statements that must run for `roots` to run and for `values` to be known."""
        waiting = [*roots, *(writer for value in values for writer in self.writers[value])]
        kept: set[Statement] = set()
        while waiting:
            statement = waiting.pop()
            if statement in kept:
                continue
            kept.add(statement)
            if parent := self.parent[statement]:
                waiting.append(parent)
            if statement.text.startswith(("for (", "while (")):
                waiting += _jumps(statement)
            for variable in self.named(statement) - {statement.declares}:
                waiting += self.writers[variable]
        return kept

    def sources(self, values: Iterable[Variable]) -> set[Variable]:
        """Every variable on which some values depend, themselves included."""
        return {variable for s in self.needed((), values) for variable in self.named(s)}

    def _resolve(
        self, statements: list[Statement], parent: Statement | None, scope: ChainMap[str, Variable]
    ) -> None:
        for statement in statements:
            text, inner = statement.text, scope.new_child()
            self.parent[statement] = parent
            if statement.declares:
                scope[statement.declares.name] = statement.declares
            self.scope[statement] = {name: scope[name] for name in _names(text) if name in scope}
            written = [statement.declares] if statement.declares else []
            if loop := re.match(r"for \((\w+) in ", text):
                written = [inner.setdefault(loop[1], Variable(loop[1], LOOP_INDEX))]
            elif len(sides := split(text, ASSIGNMENT)) > 1:
                targets = _names(sides[0]) if text.startswith("(") else _names(sides[0])[:1]
                written = [scope[name] for name in targets if name in scope]
            for variable in written:
                self.writers[variable].append(statement)
            self._resolve(statement.body or [], statement, inner)
            self._resolve(statement.otherwise, statement, scope.new_child())


def _names(text: str) -> list[str]:
    """Functions are left out: `beta(1, 1)` is no use of a variable `beta`."""
    return re.findall(r"(?<![\w.])[A-Za-z]\w*\b(?!\()", without_strings(text))


def _jumps(statement: Statement) -> list[Statement]:
    """The `break` and `continue` statements that belong to a loop."""
    found = []
    for inner in (statement.body or []) + statement.otherwise:
        if inner.text in ("break;", "continue;"):
            found.append(inner)
        elif not inner.text.startswith(("for (", "while (")):
            found += _jumps(inner)
    return found
