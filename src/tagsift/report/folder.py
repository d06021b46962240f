"""The files of an output folder, and the check that writing them destroys nothing else."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tagsift import drafts
from tagsift.errors import InputError

REPORT, RESULT = "report.html", "result.json"
TABLES = {
    "critical": ("critical_components", "ranking", "breakdowns", "curve"),
    "learn": ("groups", "coverage"),
    "scan": ("incidents", "scores", "contributions", "selection"),
}


def mark(job: str) -> str:
    """What a report starts with, and is known again by."""
    return f'<meta name="generator" content="tagsift {job}">'


def files_of(job: str) -> list[str]:
    return [REPORT, RESULT, *(f"{table}.csv" for table in TABLES[job])]


def check_folder(folder: Path, job: str) -> None:
    """Only an earlier report of the same job, and its tables, may be replaced."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another.")
        taken = [name for name in files_of(job) if (folder / name).exists()]
        if taken and (REPORT not in taken or mark(job).encode() not in (folder / REPORT).read_bytes()[:1000]):
            raise InputError(
                f"{folder / taken[0]} exists and is not from `tagsift {job}`, so it is left alone. "
                "Choose another folder."
            )
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Choose another folder.") from error


@contextmanager
def replacing(folder: Path, names: list[str], stale: Iterable[str] = ()) -> Iterator[dict[str, Path]]:
    """Drafts to fill, which take the names only when all are complete. The `stale` files go in that step."""
    try:
        with drafts.replacing(folder, names, stale, make_folder=True) as paths:
            yield paths
    except BrokenPipeError:  # It comes from printing, not from the folder.
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Close its files, or choose another folder."
        ) from error
