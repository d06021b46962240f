"""Ctrl-C and SIGTERM end a command at once, whatever it is doing, and leave nothing half written."""

import atexit
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import NoReturn

from tagsift import drafts

_WORDS: dict[int, bytes] = {signal.SIGINT: b"Interrupted.\n", signal.SIGTERM: b"Terminated.\n"}
_UNWINDING_SECONDS, _WRITING_SECONDS = 0.4, 0.2
_CLEAR_LINE_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt in the block, and end the process when it has unwound or had its time to.

    Python runs a handler only when the main thread is back from compiled code, and libraries swallow or
    disguise what it raises. So a thread hears of the signal too. This lasts for the rest of the process.
    """
    nowhere = os.open(os.devnull, os.O_WRONLY)
    screen, (alarm, bell) = os.dup(2), socket.socketpair()
    received, running = 0, True

    def leave(number: int) -> NoReturn:
        os.dup2(nowhere, 2)
        drafts.abandon()
        _write_last(screen, _CLEAR_LINE_AND_SHOW_CURSOR * os.isatty(screen) + _WORDS[number])
        os._exit(128 + number)

    def on_signal(number: int, _: object) -> None:
        nonlocal received
        if not running:
            leave(number)
        if not received:
            received = number
            os.dup2(nowhere, 2)  # Whatever is cut short may complain.
            raise KeyboardInterrupt

    def stand_by() -> None:
        with alarm, bell:
            while (number := alarm.recv(1)[0]) not in _WORDS:
                pass
            time.sleep(_UNWINDING_SECONDS)
            leave(number)

    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    Thread(target=stand_by, daemon=True).start()
    try:
        for number in _WORDS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As a shell leaves it for a background job.
                signal.signal(number, on_signal)
                atexit.register(signal.signal, number, signal.SIG_IGN)  # By then all is done.
        yield
    finally:
        running = False
        if received:
            leave(received)


@contextmanager
def stopping_gracefully(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal only calls `stop`. A second one does what signals do outside the block."""
    handlers = {number: signal.getsignal(number) for number in _WORDS}
    bell = signal.set_wakeup_fd(-1)

    def restore() -> None:
        signal.set_wakeup_fd(bell)
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        restore()
        stop()

    try:
        for number in handlers:
            signal.signal(number, on_signal)
        yield
    finally:
        restore()


def _write_last(descriptor: int, words: bytes) -> None:
    """On a thread, because a pipe that nobody reads would block for ever."""

    def write() -> None:
        with suppress(OSError):
            os.write(descriptor, words)

    with suppress(RuntimeError):  # Python is already shutting down.
        writer = Thread(target=write, daemon=True)
        writer.start()
        writer.join(_WRITING_SECONDS)
