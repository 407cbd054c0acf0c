"""Lays a summary out twice, for a terminal and as HTML. Users' names stay text in both."""

import html
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

WIDTH = 100
PADDING = "vertical-align:top;padding:2px 14px 2px 0"


class Summary(str):
    """Text that shows as itself on a terminal and as HTML in a notebook."""

    markup: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.markup


def assemble(heading: str, body: str, markup: str, attrs: Mapping[Any, Any]) -> Summary:
    text, markup = [heading, body], f"<p><strong>{escape(heading)}</strong></p>{markup}"
    for label, key in (("Notes", "notes"), ("Doubtful", "reasons")):
        if sentences := attrs[key].splitlines():
            text += ["", f"{label}:", *(wrap(sentence, "- ") for sentence in sentences)]
            markup += f"<p><strong>{label}</strong></p><ul>{_items(sentences)}</ul>"
    summary = Summary("\n".join(text))
    # These classes keep MathJax from reading a $ in a name as the start of a formula.
    summary.markup = f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
    return summary


def grid(rows: Iterable[Sequence[object]], align: str) -> str:
    """A table whose rows start with their heading."""
    lines = []
    for heading, *cells in rows:
        line = f'<th style="text-align:left;{PADDING}">{escape(heading)}</th>'
        line += "".join(f'<td style="text-align:{align};{PADDING}">{escape(x)}</td>' for x in cells)
        lines.append(f"<tr>{line}</tr>")
    return f"<table>{''.join(lines)}</table>"


def _items(sentences: Iterable[str]) -> str:
    return "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)


def escape(text: object) -> str:
    return html.escape(printable(str(text)))


def printable(text: str) -> str:
    """Names must not steer a terminal, or ask a font for a control character."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def wrap(text: str, start: str) -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )
