"""What standard error shows during long work: a bar on a terminal, and elsewhere a line now and then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread

from rich.console import Console
from rich.constrain import Constrain
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from tagsift import progress

_FIRST_LINE_SECONDS, _LINE_SECONDS = 3.0, 10.0


class Stages:
    """Those under way, outermost first. The work only records them, and another thread shows them."""

    def __init__(self) -> None:
        self._shares: dict[str, float] = {}
        self._began = time.monotonic()

    def record(self, stage: str, done: int, total: int) -> None:
        shares = self._shares | {stage: done / total if total else 1}
        self._shares = {name: share for name, share in shares.items() if share < 1}

    def line(self) -> str:
        elapsed = timedelta(seconds=int(time.monotonic() - self._began))
        stages = ", ".join(f"{name} {int(100 * share)}%" for name, share in self._shares.items())
        return f"{elapsed} {stages or 'Working'}"

    def bar(self, width: int) -> Constrain:
        """One line, which is what `interrupt` clears, even with the ^C that the terminal adds."""
        share = next(iter(self._shares.values()), None)
        row = Table.grid(Column(), Column(no_wrap=True), padding=(0, 1))
        row.add_row(ProgressBar(1, share or 0, width=20, pulse=share is None), Text(self.line()))
        return Constrain(row, width - 3)


@contextmanager
def showing(console: Console) -> Iterator[None]:
    stages = Stages()
    if console.is_terminal and not console.is_dumb_terminal:
        view = Live(
            console=console,
            get_renderable=lambda: stages.bar(console.width),
            transient=True,
            redirect_stdout=False,
        )
        with view, progress.listening(stages.record):
            yield
        return
    over = Event()

    def print_lines() -> None:
        seconds = _FIRST_LINE_SECONDS
        with suppress(OSError):  # Nobody reads them any more, which is no reason to stop the work.
            while not over.wait(seconds):
                print(stages.line(), file=console.file, flush=True)
                seconds = _LINE_SECONDS

    printer = Thread(target=print_lines, daemon=True)
    printer.start()
    try:
        with progress.listening(stages.record):
            yield
    finally:
        over.set()
        printer.join()
