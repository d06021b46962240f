"""Files are written as drafts, and take their names together once all are complete."""

import errno
import os
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PREFIX, _CLAIM = ".tagsift-draft-", "claim"

# Each open folder of drafts, with the folders that were made to hold it.
_unfinished: dict[Path, list[Path]] = {}
_changing = threading.RLock()


@contextmanager
def replacing(
    folder: Path, names: Iterable[str], stale: Iterable[str] = (), *, make_folder: bool = False
) -> Iterator[dict[str, Path]]:
    """Drafts to fill. At the end they take their names and the `stale` files go, or else nothing changes."""
    with scratch(folder, make_folder=make_folder) as desk:
        (desk / "new").mkdir()
        drafts = {name: desk / "new" / name for name in names}
        yield drafts
        with _changing:
            _publish(drafts, stale, desk)


@contextmanager
def scratch(folder: Path, *, make_folder: bool = False) -> Iterator[Path]:
    """A hidden folder in `folder`. It goes with the block, or after a kill when the next one is made."""
    _remove_abandoned(folder)
    desk = folder / f"{_PREFIX}{os.urandom(8).hex()}"
    try:
        with _changing:
            _unfinished[desk] = [place for place in (folder, *folder.parents) if not place.exists()]
            desk.mkdir(parents=make_folder)
        with (desk / _CLAIM).open("wb", buffering=0) as claim:
            if _lock(claim):
                claim.write(b"tagsift is writing here, or was killed while it did.\n")
            yield desk
    finally:
        _discard(desk)


def abandon() -> None:
    """For a process that ends without unwinding: remove all drafts. No other thread can publish after it."""
    _changing.acquire()
    for desk in reversed(list(_unfinished)):
        _discard(desk)


def _publish(drafts: dict[str, Path], stale: Iterable[str], desk: Path) -> None:
    folder = desk.parent
    earlier = [folder / name for name in dict.fromkeys([*drafts, *stale]) if os.path.lexists(folder / name)]
    if taken := next((path for path in earlier if path.is_dir()), None):
        raise IsADirectoryError(errno.EISDIR, f"{taken.name} is a folder")
    moves = [(draft, folder / name) for name, draft in drafts.items()]
    if len(moves) == 1 and set(earlier) <= {moves[0][1]}:
        moves[0][0].replace(moves[0][1])  # One step, which is safe even in a crash.
        return
    # Earlier files step aside first, so that they can come back if one is locked or Ctrl-C arrives.
    moves = [(path, desk / str(number)) for number, path in enumerate(earlier)] + moves
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if os.path.lexists(target):
                target.replace(source)
        raise


def _discard(desk: Path) -> None:
    with _changing:
        shutil.rmtree(desk, ignore_errors=True)
        for made in _unfinished.get(desk, ()):
            with suppress(OSError):  # It holds the finished files.
                made.rmdir()
        _unfinished.pop(desk, None)


def _remove_abandoned(folder: Path) -> None:
    """A claim is written once it is locked, and the lock lasts exactly as long as the writer."""
    for desk in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            with (desk / _CLAIM).open("r+b") as claim:
                abandoned = claim.read(1) and _lock(claim)
            if abandoned:
                shutil.rmtree(desk)


def _lock(file: IO[bytes]) -> bool:
    """Whether this process now holds the file. Not if another does, or the system has no such locks."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False
