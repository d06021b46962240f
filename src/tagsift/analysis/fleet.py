"""One analysis for each asset of a fleet. Assets share nothing, so each is one task."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import quote

from tagsift.analysis.showing import Shown
from tagsift.errors import InputError
from tagsift.readers.fleet import Paths, find_assets
from tagsift.readers.options import ReadOptions
from tagsift.workers.tasks import map_tasks, on_cluster, takes_client

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result", bound=Shown)

_FILES = ("failures", "components", "model")


class _Asset(NamedTuple):
    files: list[Path]
    options: dict[str, Any]


def each_asset(
    job: Callable[..., Result],
    data: Paths,
    *,
    read: ReadOptions | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    **options: Any,
) -> dict[str, Result | InputError]:
    """Run `find_critical`, `learn` or `scan` on each asset, and return the results by asset.

    An asset whose input must be fixed has its `InputError` as its result, and does not stop the others.

    Args:
        data: Paths. Assets are named by a column; a file without one is an asset of its own name.
        client: A Dask client. Each asset is then read and analysed by one worker.
        options: The job's. `model` may also be a mapping from asset to model, or a folder of
            `<asset>.tagsift`. `out` is a folder that gets a report for each asset.
    """
    return run_assets(job, find_assets(data, read), read=read, n_jobs=n_jobs, client=client, **options)


@takes_client
def run_assets(
    job: Callable[..., Result],
    assets: Mapping[str, Sequence[Path]],
    *,
    read: ReadOptions | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Result | InputError]:
    tasks, folders = [], {name: out and Path(out, file_name(name)) for name in assets}
    # A scan that writes as it goes is spared a second pass, but a worker's disk may not be the caller's.
    job_writes = job.__name__ == "scan" and not on_cluster()
    for name, files in assets.items():
        own = options | {"read": replace(read or ReadOptions(), asset=name), "n_jobs": n_jobs}
        if options.get("model") is not None:
            own["model"] = _model_of(name, options["model"])
        tasks.append(_Asset(list(files), own | ({"out": folders[name]} if job_writes else {})))
    run = partial(_run_asset, job, Path.cwd() if on_cluster() else Path())
    results = dict(zip(assets, map_tasks(run, tasks, n_jobs, "Working through assets"), strict=True))
    for name, result in results.items():
        if (folder := folders[name]) and not (job_writes or isinstance(result, InputError)):
            result.write(folder)
    return results


def _run_asset(job: Callable[..., Result], home: Path, asset: _Asset) -> Result | InputError:
    """`home` is the folder that the caller's paths start from."""

    def placed(given: Any) -> Any:
        if isinstance(given, list | tuple):
            return list(map(placed, given))
        return home / Path(given).expanduser() if isinstance(given, str | os.PathLike) else given

    files = {name: placed(given) for name, given in asset.options.items() if name in _FILES}
    try:
        if isinstance(missing := asset.options.get("model"), InputError):
            raise missing
        return job(placed(asset.files), **asset.options | files)
    except InputError as error:
        return error.with_traceback(None)


def _model_of(asset: str, given: Any) -> Any:
    if isinstance(given, Mapping):
        return given.get(asset) or InputError(f"There is no model of the asset {asset!r}. Learn one.")
    return (
        model_file(given, asset) if isinstance(given, str | os.PathLike) and Path(given).is_dir() else given
    )


def model_file(folder: str | os.PathLike[str], asset: str) -> Path:
    return Path(folder, f"{file_name(asset)}.tagsift")


def file_name(asset: str) -> str:
    """What a path cannot hold, or would take as a way out of the folder, is written as in a URL."""
    return re.sub(
        r"[^\w .+-]|^\.|\.$", lambda sign: "%2E" if sign[0] == "." else quote(sign[0], safe=""), asset
    )
