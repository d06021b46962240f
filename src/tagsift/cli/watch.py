"""`tagsift watch`."""

from contextlib import nullcontext
from functools import partial
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tagsift.cli import terminal
from tagsift.cli.interrupt import stopping_gracefully
from tagsift.cli.options import AS_FOUND, Reading
from tagsift.errors import counted
from tagsift.live.health import Change
from tagsift.live.options import LiveOptions

if TYPE_CHECKING:
    from tagsift.live.runner import News

Live = Annotated[LiveOptions, Parameter(name="*", group="Feed and delivery", show_default=False)]
_AS_USUAL = LiveOptions()


def watch(
    source: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    model: Path,
    state: Path | None = None,
    json: bool = False,
    health: bool = False,
    live: Live = _AS_USUAL,
    read: Reading = AS_FOUND,
) -> None:
    """Monitor a live feed, until its end or Ctrl-C.

    Args:
        source: `-` for CSV or JSON Lines on standard input, a growing file, `mqtt://host/plant/#`,
            `mqtts://…` or `opc.tcp://host:4840`.
        model: A file that `tagsift learn` wrote.
        state: Keep the state in this file, and go on from it after a restart.
        json: Print each event of an incident as a line of JSON, and nothing else.
        health: With --json, also print a line when the feed is lost, silent or live again.
    """
    from tagsift.analysis.model import load
    from tagsift.cli import watch_view
    from tagsift.live.runner import Watcher

    tell = partial(_print_json, health) if json else watch_view.print_news
    watcher = Watcher(source, load(model), tell, state, live, read)
    if watcher.last_time is not None:
        terminal.print_notes([watch_view.resumption(watcher)])
    watcher.warm_up()
    view = watch_view.showing(watcher) if terminal.out.is_terminal and not json else nullcontext()
    with stopping_gracefully(watcher.stop), view:
        watcher.run()
    rows, skipped = counted(watcher.health.rows, "row"), watcher.health.summary()
    summary = f"Judged {rows}; {counted(len(watcher.incidents), 'incident')} open."
    terminal.print_notes([summary + f" Skipped {skipped}." * bool(skipped)])


def _print_json(with_health: bool, news: "News") -> None:
    from tagsift.cli import watch_view

    if isinstance(news, str | Change):
        watch_view.print_news(news)
    if not isinstance(news, str) and (with_health or not isinstance(news, Change)):
        print(dumps(news.to_dict(), allow_nan=False), flush=True)
