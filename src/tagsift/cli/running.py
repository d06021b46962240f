"""What `critical`, `learn` and `scan` share: where they run, on which assets, and where results go."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from tagsift.cli import terminal
from tagsift.errors import InputError, counted, listed
from tagsift.readers.options import ReadOptions
from tagsift.report.folder import REPORT, check_folder

if TYPE_CHECKING:
    from distributed import Client

Out = Annotated[Path | None, Parameter(help="A folder for report.html, result.json and CSV tables.")]

_CONNECTING_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where the work runs, and on which assets.

    Attributes:
        threads: How many to use; by default one for each core.
        cluster: The address of a Dask scheduler, like tcp://host:8786, whose workers then share the work.
        each_asset: Run once for each asset, or each file. --model and --out are then folders.
    """

    threads: int | None = None
    cluster: str | None = None
    each_asset: bool = False


Running = Annotated[RunOptions, Parameter(name="*", group=Group("Running", sort_key=4), show_default=False)]
LOCALLY = RunOptions()


@dataclass(frozen=True)
class Command:
    """Attributes:
    show: Prints a result, given its asset if there are several.
    check: Likewise refuses, before the long work, what `keep` could not store.
    """

    name: str
    job: Callable[..., Any]
    show: Callable[[Any, str | None], None]
    check: Callable[[str | None], None] = lambda _: None
    keep: Callable[[Any, str | None], None] = lambda *_: None

    def run(
        self,
        data: list[Path],
        running: RunOptions,
        out: Path | None,
        json: bool,
        read: ReadOptions,
        /,
        **options: Any,
    ) -> None:
        options |= {"read": read, "n_jobs": running.threads}
        with terminal.showing_progress(), _connected(running.cluster) as client:
            work = self._on_each if running.each_asset else self._on_one
            results = work(data, out, options | {"client": client})
        for asset, result in results.items():
            if asset is not None and not json:
                terminal.say()
                terminal.say(f"Asset {asset}", "bold underline")
            whose = f"{asset}: " if asset is not None and json else ""
            if isinstance(result, InputError):
                terminal.err.print(terminal.text(f"Error: {whose}{result}"), soft_wrap=True)
            else:
                terminal.print_notes(whose + note for note in result.notes)
                if not json:
                    self.show(result, asset)
        failed = [asset for asset, result in results.items() if isinstance(result, InputError)]
        if json:
            found = {
                asset: {"error": str(each)} if asset in failed else each.to_dict()
                for asset, each in results.items()
            }
            terminal.print_json({"assets": found} if running.each_asset else found[None])
        if out is not None and len(failed) < len(results):
            terminal.err.print(
                terminal.text(f"Report: {out / ('*' * running.each_asset) / REPORT}"), soft_wrap=True
            )
        if failed:
            raise InputError(
                f"No result for {len(failed):,} of {counted(len(results), 'asset')}: {listed(failed)}."
            )

    def _on_one(self, data: list[Path], out: Path | None, options: dict[str, Any]) -> dict[str | None, Any]:
        self._check(None, out)
        writes = self.name == "scan"  # It writes its tables as it goes.
        result = self.job(data, **options | ({"out": out} if writes else {}))
        self.keep(result, None)
        if out is not None and not writes:
            result.write(out)
        return {None: result}

    def _on_each(self, data: list[Path], out: Path | None, options: dict[str, Any]) -> dict[str | None, Any]:
        from tagsift.analysis.fleet import file_name, run_assets
        from tagsift.readers.fleet import find_assets

        assets = find_assets(data, options["read"])
        for asset in assets:
            self._check(asset, out and out / file_name(asset))
        results = run_assets(self.job, assets, out=out, **options)
        for asset, result in results.items():
            if not isinstance(result, InputError):
                self.keep(result, asset)
        return dict(results.items())

    def _check(self, asset: str | None, out: Path | None) -> None:
        self.check(asset)
        if out is not None:
            check_folder(out, self.name)


@contextmanager
def _connected(address: str | None) -> Iterator["Client | None"]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask. Install it with: pip install 'tagsift[dask]'") from None
    if not re.fullmatch(r"(\w+://)?(\[[\w:.]+\]|[\w.-]+):\d{1,5}/?", address):
        raise InputError("--cluster is not the address of a scheduler. Write it like tcp://host:8786.")
    with ExitStack() as stack:
        logging.disable(logging.ERROR)  # Dask logs tracebacks for what becomes one message here.
        stack.callback(logging.disable, logging.NOTSET)
        try:
            client = Client(address.rstrip("/"), timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            remedy = "Give the address that `dask scheduler` prints."
            raise InputError(f"No Dask scheduler answers at {address} ({error}). {remedy}") from None
        yield stack.enter_context(client)
