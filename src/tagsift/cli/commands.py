"""The commands, and the parser that chooses among them."""

from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter
from cyclopts.help import DefaultFormatter, HelpPanel
from rich.console import Console, ConsoleOptions

from tagsift.errors import InputError

_COMMANDS = {
    "demo": "Generate a plant with known faults, and find them.",
    "inspect": "Show how an export is read, signal by signal.",
    "critical": "Find the components whose signals go with failures.",
    "learn": "Learn how sensors normally move together, and save it as a model.",
    "scan": "Replay history against a model and list the incidents.",
    "watch": "Monitor a live feed: standard input, a growing file, MQTT or OPC UA.",
    "replay": "Play a file as a live feed, to try watch without a plant.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("tagsift")


class _Unwrapping(DefaultFormatter):
    """Drops the line breaks that docstrings happen to have."""

    def __call__(self, console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
        for entry in panel.entries:
            if text := getattr(entry.description, "primary_renderable", None):
                text.plain = text.plain.replace("\n", " ")
        super().__call__(console, options, panel)


_app = App(
    name="tagsift",
    help="Find a plant's critical components and its failing sensors from sensor history.",
    help_format="plaintext",  # Loading a Markdown parser takes a fifth of the time of `--help`.
    help_formatter=_Unwrapping(),
    version=_version,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for _position, (_name, _summary) in enumerate(_COMMANDS.items()):
    # Named by text, so that a command's module is imported only when it runs.
    _app.command(f"tagsift.cli.{_name}:{_name}", name=_name, help=_summary, sort_key=_position)


def dispatch(arguments: Sequence[str]) -> None:
    try:
        _app(list(arguments), exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from error
