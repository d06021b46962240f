"""Files that hold several machines: notice them, and pick one."""

from collections.abc import Sequence

import polars as pl

from tagsift.errors import InputError, counted, listed
from tagsift.plant.names import fold
from tagsift.readers import vocabulary
from tagsift.readers.cells import are_labels, as_text, distinct
from tagsift.readers.sheet import KEPT, Request, Sheet
from tagsift.readers.vocabulary import with_role


def named_columns(sheet: Sheet) -> list[str]:
    """The columns whose heading and cells could name assets."""
    return _label_columns(sheet, with_role(sheet.names, vocabulary.ASSET))


def _label_columns(sheet: Sheet, names: Sequence[str]) -> list[str]:
    columns = map(sheet.text, names)
    return [column.name for column in columns if column.count() > 0.9 * len(column) and are_labels(column)]


def names_in(sheet: Sheet, column: str) -> list[str]:
    return sorted({name.strip() for name in as_text(sheet.text(column).unique()).drop_nulls()})


def pick_asset(sheets: Sequence[Sheet], request: Request) -> list[Sheet]:
    """The chosen asset's rows, without the column that names it. Sheets with no such column stay whole."""
    asset, given = request.options.asset, request.options.asset_column
    if asset is None:
        return list(sheets)
    picked, others = [], {}
    for sheet in sheets:
        named = [sheet.find(given)] if given else named_columns(sheet)
        # A number could be any signal's value, so it is looked for only under a fitting heading.
        for column in named + [name for name in sheet.texts if not given and name[0] != KEPT]:
            values, places = distinct(sheet.text(column))
            hits = pl.Series([plain_name(value or "") == plain_name(asset) for value in values])
            if hits.any():
                picked.append(sheet.filter(hits.to_numpy()[places]).drop([column]))
                request.account.understood("asset", f"{asset!r} of column {column!r}")
                request.account.count(len(sheet) - len(picked[-1]), "row", "of other assets left out.")
                break
        else:
            if named:
                others[sheet.source] = names_in(sheet, named[0])
            else:
                picked.append(sheet)
                request.account.note(
                    f"{sheet.source} names no assets, so all of it is read. See --asset-column."
                )
    if not picked:
        source, known = next(iter(others.items()))
        raise InputError(
            f"{source} has no asset {asset!r}. Its assets are {listed(known, 20)}. See also --asset-column."
        )
    return picked


def plain_name(name: str) -> str:
    return fold(name).lstrip("0")


def check_one_asset(
    sheet: Sheet, request: Request, tag: str | None = None, spare: Sequence[str] = ()
) -> None:
    """Refuse a sheet in which one column explains why times repeat. Labelled rows are only reported.

    A long file passes its `tag` column, and the `spare` ones that have no role.
    """
    given = request.options.asset_column if request.options.asset is None else None
    if sheet.time is None or (not given and (not spare if tag else _in_strict_order(sheet.time))):
        return
    keys = pl.DataFrame([sheet.time.alias(KEPT), *([sheet.frame[tag]] if tag else [])])
    repeats = len(keys) - keys.n_unique()
    if repeats < max(2, 0.1 * len(keys)) and not given:
        return
    sheet = sheet.select(spare) if tag else sheet
    named = [sheet.find(given)] if given else named_columns(sheet)
    most = int(keys.group_by(pl.all()).len(KEPT * 2).to_series(-1).to_numpy().max())
    for name in dict.fromkeys(named + _label_columns(sheet, sheet.names[:100])):
        column = sheet.text(name)
        count = column.drop_nulls().n_unique()
        if not 1 < count <= (len(keys) / 2 if name in named else 1.5 * most):
            continue
        if name == given or len(keys) - keys.with_columns(column).n_unique() <= 0.1 * repeats:
            finding = (
                f"{sheet.source} holds {counted(count, 'asset')} in column {name!r}: "
                f"{listed(names_in(sheet, name), 10)}; {repeats:,} rows repeat the time of another. "
                "Pick one with --asset"
            )
            finding += (
                "."
                if name in named
                else f" and --asset-column {name!r}; if they are tags, give --tag-column."
            )
            if tag or not request.labelled:
                raise InputError(finding)
            request.account.note(finding)
            return


def _in_strict_order(time: pl.Series) -> bool:
    micros = time.to_physical().to_numpy()
    return bool((micros[1:] > micros[:-1]).all())
