"""The `tagsift` command. It imports little, so that Ctrl-C is handled from the first moment."""

import gc
import os
import signal
import sys
from collections.abc import Sequence


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    from tagsift.cli import terminal
    from tagsift.cli.commands import dispatch
    from tagsift.errors import InputError

    try:
        with terminal.announcing_compilation():
            dispatch(arguments)
    except InputError as error:
        terminal.err.print(terminal.text(f"Error: {error}"), soft_wrap=True)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # No traceback while the real handler loads.
    from tagsift.cli.interrupt import ending_on_signals

    # Imports make many objects and little garbage, so looking for it often, and at exit, is time lost.
    gc.set_threshold(50_000)
    with ending_on_signals():
        status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
