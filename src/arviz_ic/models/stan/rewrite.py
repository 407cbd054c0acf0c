"""Derives one program that evaluates and samples a user's program under any weights.

Every statement gets a switch in the data, `azic_on`. So one compile serves to find out which
statements are the likelihood, to scale them, or to replace them by the weighted terms. Whatever
is switched off is not run, and so can neither overflow nor cancel.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from arviz_ic.models.stan import transforms
from arviz_ic.models.stan.flow import ASSIGNMENT, LOOP_INDEX, Program
from arviz_ic.models.stan.roles import Roles, tilde
from arviz_ic.models.stan.syntax import Statement, Variable, is_scalar_call, split, walk

SWITCHED = ("transformed parameters", "model", "generated quantities")
PARAMETERS_WANTED = "azic_report == 1 || azic_report == 3"
TEMPLATE = """\
functions {{
{functions}}}
data {{
{data}
  array[{switches}] real azic_on;
  int azic_given;  // whether the input holds the parameters themselves, rather than z
  int azic_add;  // whether the weighted terms go into the target
  int azic_report;  // 1 outputs the parameters, 2 the terms, 3 both, and -1 the total
  int azic_n_weights;  // 1 if one weight serves every cell
  vector[azic_n_weights] azic_weights;
  int azic_n_scaled;  // the sampler moves in standardised coordinates
  int azic_n_rotated;
  vector[azic_n_scaled] azic_centre;
  vector[azic_n_scaled] azic_scale;
  matrix[azic_n_rotated, azic_n_rotated] azic_rotation;  // which includes the scale
}}
transformed data {{
{transformed_data}
  int azic_dimension = {dimension};
  int azic_inputs = azic_given ? {inputs} : azic_dimension;
  {declare_weights}
  {{
    int azic_at = 0;
    {read_weights}
  }}
}}
parameters {{
  vector[azic_inputs] azic_input;
}}
transformed parameters {{
  {declare_parameters}
  {{
    vector[azic_inputs] azic_flat = azic_input;
    int azic_at = 0;
    if (azic_n_rotated) azic_flat = azic_centre + azic_rotation * azic_input;
    else if (azic_n_scaled) azic_flat = azic_centre + azic_scale .* azic_input;
    if (azic_given) {{
      {accept}
    }} else {{
      {constrain}
    }}
  }}
{transformed_parameters}
}}
model {{
  {{
{model}
  }}
  if (azic_add) {{
{compute_terms}
    {add_terms}
  }}
}}
generated quantities {{
  vector[azic_given * azic_dimension] azic_z;
  array[azic_report > 1] real azic_threw = rep_array(0.0, azic_report > 1);  // else all is NaN
  array[azic_report < 0] real azic_total;
  {declare_outputs}
  if (azic_given) {{
    int azic_at = 0;
    {unconstrain}
  }}
  if ({parameters_wanted}) {{
    {report_parameters}
  }}
  if (azic_report > 1) {{
{compute_terms}
    {report_terms}
  }}
  if (azic_report < 0) {{
    azic_total[1] = 0;
{total}
  }}
}}
"""


@dataclass(frozen=True)
class Rewriting:
    roles: Roles
    suffixes: Mapping[str, str]  # of each distribution: "pdf" or "pmf"

    @property
    def program(self) -> Program:
        return self.roles.program

    @cached_property
    def switches(self) -> dict[Statement, int]:
        """Each statement's place in `azic_on`, from 0."""
        statements = (s for name in SWITCHED for s in walk(self.program.blocks[name]))
        return {statement: place for place, statement in enumerate(statements)}

    def source(self) -> str:
        program, terms = self.program, self.roles.terms
        parameters = program.declared("parameters").values()
        weights = [term.plain(f"azic_w_{term.name}") for term in terms]
        weight = "azic_weights[min(azic_at, azic_n_weights)]"
        add = "if (azic_w_{0}@ != 0) target += azic_w_{0}@ * {0}@;"
        lines = "\n    ".join
        return TEMPLATE.format(
            functions=program.text["functions"],
            data=program.text["data"],
            switches=len(self.switches),
            transformed_data=program.text["transformed data"],
            dimension=" + ".join(transforms.size(transforms.free(v)) for v in parameters),
            inputs=" + ".join(map(transforms.size, parameters)),
            declare_weights=lines(map(str, weights)),
            read_weights=lines(transforms.fill(w, weight) for w in weights),
            declare_parameters=lines(str(v.plain(v.name)) for v in parameters),
            accept=lines(map(transforms.accept, parameters)),
            constrain=lines(map(transforms.constrain, parameters)),
            transformed_parameters=self._block("transformed parameters", self.switches),
            model=self._block("model", self.switches),
            compute_terms=self._compute_terms,
            add_terms=lines(transforms.each_cell(t, add.format(t.name)) for t in terms),
            total=self._total(),
            parameters_wanted=PARAMETERS_WANTED,
            declare_outputs=lines(
                [_output(v, PARAMETERS_WANTED) for v in parameters]
                + [_output(term, "azic_report > 1") for term in terms]
            ),
            unconstrain=lines(map(transforms.unconstrain, parameters)),
            report_parameters=lines(f"azic_out_{v.name}[1] = {v.name};" for v in parameters),
            report_terms=lines(f"azic_out_{t.name}[1] = {t.name};" for t in terms),
        )

    @cached_property
    def totals_by_statements(self) -> bool:
        """Whether the likelihood's statements, which are vectorised, can run outside the model."""
        observing = self.roles.observing
        bound = (re.search(r"_lp\(|\btarget\(", s.text) for s in self.program.needed(observing))
        return all(map(self.addend, observing)) and not any(bound)

    def addend(self, increment: Statement) -> str | None:
        """What an increment adds, if that is an expression that a weight can multiply."""
        if parts := tilde(increment):
            variate, name, arguments, truncation = parts
            if truncation or name not in self.suffixes:
                return None
            # A prior keeps its constants. A likelihood's cost time, and the terms have them.
            form = "lu" if increment in self.roles.observing else "l"
            bar = f" | {arguments}" if arguments else ""
            return f"{name}_{form}{self.suffixes[name]}({variate}{bar})"
        value = increment.text.removeprefix("target += ").removesuffix(";")
        if increment.text.startswith("target += ") and self._is_scalar(increment, value):
            return value
        return None

    @cached_property
    def _compute_terms(self) -> str:
        return self._block("generated quantities", self.program.needed((), self.roles.terms))

    def _total(self) -> str:
        """Adds up the log-likelihood, but for a constant."""
        if self.totals_by_statements:
            code = self._block("model", self.program.needed(self.roles.observing))
            code = re.sub(r"target \+= azic_on\[\d+\] \* ", "azic_total[1] += ", code)
            return re.sub(r"_lu(p[dm]f)\b", r"_l\1", code)
        add = "if (azic_w_{0}@ != 0) azic_total[1] += {0}@;"
        sums = (transforms.each_cell(term, add.format(term.name)) for term in self.roles.terms)
        return "\n".join([self._compute_terms, *sums])

    def _is_scalar(self, statement: Statement, value: str) -> bool:
        numbers = {v.name for v in self.program.named(statement) if not v.shape}
        return all(
            is_scalar_call(factor) or factor in numbers or re.fullmatch(r"[\d.]+", factor)
            for factor in split(value.removeprefix("-"), r" [-+*/] ")
        )

    def _block(self, name: str, kept: Iterable[Statement]) -> str:
        return self._lines(self.program.blocks[name], set(kept), name == "transformed parameters")

    def _lines(self, statements: list[Statement], kept: set[Statement], top: bool = False) -> str:
        return "\n".join(self._line(s, kept, top) for s in statements if s in kept)

    def _line(self, statement: Statement, kept: set[Statement], top: bool) -> str:
        on, text = f"azic_on[{self.switches[statement] + 1}]", statement.text
        if variable := statement.declares:
            checked = top and variable not in self.roles.terms
            return str(variable if checked else variable.plain(variable.name))
        if statement.body is not None:
            text = f"{text} {{\n{self._lines(statement.body, kept)}\n}}"
            if statement.otherwise:
                text += f" else {{\n{self._lines(statement.otherwise, kept)}\n}}"
        elif statement in self.roles.increments and (addend := self.addend(statement)):
            text = f"target += {on} * ({addend});"
        elif cell := self._cell_assignments.get(statement):
            text = f"if (azic_w_{cell} != 0) {text}"
        return f"if ({on} != 0) {{ {text} }}"

    @cached_property
    def _cell_assignments(self) -> dict[Statement, str]:
        """Assignments to one cell of a term, which are skipped where its weight is 0.

        It is not enough to leave the cell out of the sum: it may throw, or spoil the gradient.
        """
        found: dict[Statement, str] = {}
        for term in self.roles.terms:
            uses = [s for s in self.program.needed((), self.roles.terms) if s.declares is not term]
            uses += self.program.needed(self.roles.effects) - set(uses)
            cells = {s: self._cell(s, term) for s in uses if term in self.program.named(s)}
            if all(cells.values()):  # else one cell may feed another
                found |= cells
        return found

    def _cell(self, statement: Statement, term: Variable) -> str:
        """The one cell that a statement sets, if it reads no other; else nothing."""
        cell, *value = split(statement.text, ASSIGNMENT)
        found = re.fullmatch(rf"{term.name}\[(.*)\]", cell.replace("][", ", "))
        if not value or not found or ":" in cell or len(split(found[1], ",")) != len(term.shape):
            return ""
        single = re.sub(r"\w+\[\w+\]", "", found[1])
        scalars = all(
            v.kind in ("int", LOOP_INDEX) and not v.array
            for v in self.program.named(statement, single)
        )
        others = self.program.named(statement, value[0].replace(cell, ""))
        return cell if scalars and term not in others else ""


def _output(variable: Variable, wanted: str) -> str:
    """An array of one copy of a variable, or of none if it is not to be reported."""
    plain = variable.plain(f"azic_out_{variable.name}")
    array = (wanted, *plain.array)
    return str(Variable(plain.name, plain.kind, array, plain.sizes))
