"""From the sheets of all files to cleaned tracks, a batch of signals at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tagsift.errors import InputError, listed, unknown_column
from tagsift.readers import assets, limits, merging, zones
from tagsift.readers.alignment import in_time_order
from tagsift.readers.cleaning import cleaned
from tagsift.readers.labels import with_kept
from tagsift.readers.sheet import KEPT, Request, Sheet
from tagsift.readers.signals import Cleaner
from tagsift.readers.timeline import in_batches
from tagsift.readers.track import Track


@dataclass
class Gathered:
    """`names` has every column in the files' order, also those that turned out to be no signal."""

    cleaner: Cleaner
    tracks: list[Track] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    timed: bool = False
    zone: str | None = None


def gather(sheets: list[Sheet], source: str, keep: Sequence[str], request: Request) -> Gathered:
    """Empties `sheets`."""
    found, zoned = Gathered(Cleaner(request)), dict[tuple[str, str | None], None]()
    for batch in filter(None, in_batches(sheets, request)):
        batch[:] = merging.with_common_names([with_kept(one, keep) if one.by_tag else one for one in batch])
        found.names += dict.fromkeys(name for sheet in batch for name in sheet.frame.columns)
        limits.check_columns(source, len(found.names))
        for name in keep:
            if KEPT + name not in found.names:
                raise unknown_column(name, [name.lstrip(KEPT) for name in found.names], source)
        zoned |= dict.fromkeys((sheet.source, zones.zone_of(sheet.time)) for sheet in batch)
        found.timed, found.zone = batch[0].time is not None, zones.one_zone(zoned, request)
        found.units |= merging.common_units(batch)
        found.tracks += _tracks(batch, found.cleaner, request)
    if not zoned:
        raise InputError(f"{source} has no readings of any tag. Export it again, or give --tag-column.")
    if not any(track.signals for track in found.tracks):
        others = listed(name.lstrip(KEPT) for name in found.names) or "its times"
        raise InputError(
            f"{source} has no numbers or states, only {others}. Check --separator and --header-row."
        )
    return found


def _tracks(sheets: list[Sheet], cleaner: Cleaner, request: Request) -> Iterator[Track]:
    for sheet, sources in merging.continuations(sheets):
        if sheet.time is not None and not sheet.by_tag:
            assets.check_one_asset(sheet, request)
        times = np.arange(len(sheet)) if sheet.time is None else sheet.time.to_numpy()
        track = Track(times, [], [sheet.frame[name] for name in sheet.kept], sources, sheet.by_tag)
        signals = cleaned(sheet, cleaner)
        del sheet  # Each column is freed as soon as its cleaned copy exists.
        track.signals.extend(signals)
        if track.by_tag and track.signals and request.shelf.is_needed():
            yield in_time_order(track, request.account).shelved(request.shelf)
        elif track.signals or track.kept:
            yield track
