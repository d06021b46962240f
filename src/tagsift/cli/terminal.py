"""What all commands share on screen: safe text, tables, notes, progress and JSON."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tagsift import progress


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with status 1, as if the command had failed."""
        self.quiet = True
        raise BrokenPipeError


# Markup, emoji codes and highlighting are off so that a tag such as `[red]` prints as it is.
out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)

_DIRECTION_OVERRIDES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def text(value: object, style: str = "") -> Text:
    """Users' text with control characters spelled out, so that it cannot steer the terminal."""

    def steers(char: str) -> bool:
        return unicodedata.category(char) == "Cc" or unicodedata.bidirectional(char) in _DIRECTION_OVERRIDES

    return Text("".join(ascii(char)[1:-1] if steers(char) else char for char in str(value)), style)


def some(names: Sequence[str], most: int) -> str:
    """`a, b and 7 more`."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def say(sentence: str = "", style: str = "") -> None:
    out.print(text(sentence, style), soft_wrap=not out.is_terminal)


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` is aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        justify = "right" if heading.startswith(">") else "left"
        table.add_column(text(heading.removeprefix(">")), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*map(text, row))
    say()
    say(title, "bold")
    out.print(table)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        err.print(text(f"Note: {note}", "dim"), soft_wrap=True)


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def showing_progress() -> AbstractContextManager[None]:
    """Show the stages of long work on standard error."""
    from tagsift.cli import waiting

    return waiting.showing(err)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say that kernels are being compiled, which a first run spends most of its time on."""
    progress.announcers.append(lambda sentence: print_notes([sentence]))
    try:
        yield
    finally:
        progress.announcers.pop()
