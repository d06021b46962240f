"""A label column as users write it: 0/1, -1/1, true/false or text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tagsift.arrays import Flags
from tagsift.errors import InputError, listed
from tagsift.plant.names import fold


class Label(NamedTuple):
    """A row that is neither failed nor normal has no label. `value` is the failure's, as written."""

    failed: Flags
    normal: Flags
    value: str


def read_label(column: pl.Series, failed: object, source: str) -> Label:
    """The rarer of two values is the failure, unless `failed` gives one value or several."""
    written = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    spellings: dict[str, list[str]] = {}
    for text in written.drop_nulls().unique().sort():
        spellings.setdefault(_canonical(text), []).append(text)
    spellings.pop("", None)
    where = f"The label {column.name!r} of {source}"
    shown = {value: texts[0].removesuffix(".0") for value, texts in spellings.items()}
    if len(spellings) < 2:
        holds = f"only the value {listed(shown.values())}" if spellings else "no values"
        raise InputError(f"{where} has {holds}. Both failed and normal rows must be labelled.")

    def rows_of(values: Sequence[str]) -> Flags:
        return (
            written.is_in([text for value in values for text in spellings[value]]).fill_null(False).to_numpy()
        )

    if failed is None:
        if len(spellings) > 2:
            raise InputError(
                f"{where} has {len(spellings):,} values: {listed(shown.values())}. Name the failure's with "
                "--failed."
            )
        first, second = sorted(spellings, key=lambda value: (rows_of([value]).sum(), value != "1"))
        if first != "1" and rows_of([first]).sum() == rows_of([second]).sum():
            raise InputError(
                f"{where} has {listed(shown.values())} equally often. Name the failure with --failed."
            )
        chosen = [first]
    else:
        asked = list(failed) if isinstance(failed, list | tuple | set) else [failed]
        chosen = [_canonical(str(value)) for value in asked]
        if unknown := [value for value, known in zip(asked, chosen, strict=True) if known not in spellings]:
            raise InputError(
                f"{where} never has the value {listed(unknown)}. It has {listed(shown.values())}."
            )
    others = [value for value in spellings if value not in chosen]
    if not others or not chosen:
        raise InputError(
            f"{where} needs both failed and normal rows. Give --failed some of its values, not all."
        )
    return Label(rows_of(chosen), rows_of(others), ", ".join(shown[value] for value in chosen))


def _canonical(text: str) -> str:
    """One spelling for `1`, `1.0`, `1,0` and `TRUE`, and for `Trip` and `trip`."""
    folded = fold(text)
    try:
        number = float({"true": "1", "false": "0"}.get(folded, folded).replace(",", "."))
    except ValueError:
        return "" if folded in ("na", "n/a", "#n/a", "null") else folded
    return "" if np.isnan(number) else f"{number + 0.0:.15g}"
