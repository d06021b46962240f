"""Small pieces from which the tests write their exports."""

from datetime import datetime, timedelta

START = datetime(2024, 3, 14, 23, 0)


def at(minutes):
    return START + timedelta(minutes=minutes)


def timed(heading, cells, separator=",", step=10):
    """Lines with a time column before the given cells."""
    return [
        f"time{separator}{heading}",
        *(f"{at(step * row)}{separator}{cell}" for row, cell in enumerate(cells)),
    ]


def values(table):
    return table.signals.to_dict(as_series=False)


def noted(result, words):
    return any(words in note for note in result.notes)


def as_if_large(monkeypatch, share=16):
    monkeypatch.setattr("tagsift.readers.shelf.LARGE_CELLS", 0)
    monkeypatch.setattr("tagsift.plant.signals.CELLS_A_SHARE", share)
    monkeypatch.setattr("tagsift.plant.spool.BAND_CELLS", share)
