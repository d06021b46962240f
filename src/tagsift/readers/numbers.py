"""Numbers as people and programs write them: decimal commas, thousands marks, signs and units."""

from dataclasses import dataclass, field

import polars as pl

from tagsift.errors import InputError
from tagsift.plant.names import is_unit

# The cells of number columns that are not numbers, such as `Bad`, by column and position.
WORDS = pl.Schema({"column": pl.Categorical(), "row": pl.UInt32(), "text": pl.Categorical()})

_TEXT = pl.col("text")
_OTHER = {".": ",", ",": "."}
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_WITH_UNIT = (
    r"^(?<before>[$€£])? ?(?<number>[-+]?[0-9][0-9.,' ]*?)(?<after> ?[%°$€£].*| [^0-9].*|[a-zA-Z]{2}.*)?$"
)


def _grouped(mark: str) -> str:
    return rf"^[-+]?[1-9][0-9]{{0,2}}([{_OTHER[mark]}' ][0-9]{{3}})+([{mark}][0-9]*)?$"


def _proves(mark: str) -> pl.Expr:
    fraction = rf"^[-+]?([0-9]*|[0-9]{{1,3}}([{_OTHER[mark]}' ][0-9]{{3}})+)[{mark}][0-9]+([eE][-+]?[0-9]+)?$"
    return _TEXT.str.contains(fraction) & ~_TEXT.str.contains(_EITHER_WAY)


def _value(text: pl.Expr, mark: str) -> pl.Expr:
    """A lone mark that cannot separate thousands is a decimal mark, whichever the column uses."""
    ungrouped = text.str.replace_many([_OTHER[mark], "'", " "], [""])
    plain = pl.when(text.str.contains(_grouped(mark))).then(ungrouped).otherwise(text)
    return plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _plainly(text: pl.Expr) -> pl.Expr:
    """With ASCII digits and spaces, and the minus in front."""
    text = text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"]).str.strip_chars()
    return text.str.replace(r"^\((.*)\)$|^([0-9].*)-$", "-${1}${2}").str.replace(r"^([-+]) +", "$1")


def stack(text: pl.DataFrame, wanted: pl.Series | None = None) -> pl.DataFrame:
    """The filled cells as rows of `column`, `row` and `text`. `wanted` runs down one column after another."""
    cells = pl.concat([column.cast(pl.String) for column in text], rechunk=False)
    places = (cells.is_not_null() if wanted is None else wanted & cells.is_not_null()).arg_true()
    names = pl.Series(text.columns, dtype=pl.Categorical)
    height = max(text.height, 1)
    return pl.DataFrame(
        {"column": names.gather(places // height), "row": places % height, "text": cells.gather(places)}
    )


@dataclass
class NumberReader:
    """Reads one file's numbers, block after block, and remembers how they are written.

    Attributes:
        given: The decimal mark that the user named.
        likely: The mark to assume when only cells such as `1,234` bear on it.
        mark: The mark that the file's cells prove. Each column's own proof, in `marks`, goes first.
        units: The unit that a column's cells carry, as in `12 bar`.
        of_many_tags: Columns that have no one unit. Their cells with a unit stay words, for `for_one_tag`.
    """

    source: str
    given: str | None = None
    likely: str | None = None
    mark: str | None = None
    marks: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    of_many_tags: set[str] = field(default_factory=set)

    def for_one_tag(self, column: str) -> "NumberReader":
        return NumberReader(self.source, self.given, self.likely, self.marks.get(column, self.mark))

    def learn(self, cells: pl.DataFrame) -> None:
        """Settle the decimal marks that these cells prove and that are still open."""
        self.mark = self.mark or self.given
        if self.given:
            return
        cells = cells.filter(~pl.col("column").is_in(list(self.marks)), _TEXT.str.contains_any([".", ","]))
        if cells.is_empty():
            return
        cells = cells.filter(pl.int_range(pl.len()).over("column") < 2000)
        # Signs and spaces bear on nothing here.
        cells = cells.with_columns(
            _TEXT.str.normalize("NFKC").str.strip_chars(" +-−()").str.replace_all("’", "'", literal=True)
        )
        proofs = cells.select("column", point=_proves("."), comma=_proves(",")).group_by("column").sum()
        found = {
            name: "," if comma > point else "." for name, point, comma in proofs.rows() if point or comma
        }
        self.marks |= found
        if found and not self.mark:
            self.mark = max(".,", key=list(found.values()).count)
        open_cells = cells.filter(_TEXT.str.contains(_EITHER_WAY) & _TEXT.str.contains(","))
        if not self.mark and len(open_cells):
            self.mark = self.likely
            if not self.mark:
                name, text = open_cells.select("column", "text").row(0)
                raise InputError(
                    f"{self.source}, column {name!r}: the comma in {text!r} may mark decimals or thousands. "
                    "Give the decimal mark with --decimal , or --decimal ."
                )

    def read(self, text: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Text columns as numbers, and the `WORDS` among them."""
        self.learn(stack(text.gather_every(len(text) // 2000 + 1)))
        commas = [name for name in text.columns if self.marks.get(name, self.mark) == ","]
        numbers = text.select(pl.all().cast(pl.String).cast(pl.Float64, strict=False))
        return self.complete(
            numbers.with_columns(pl.lit(None, pl.Float64).alias(name) for name in commas), text
        )

    def complete(self, numbers: pl.DataFrame, text: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Fill what a plain conversion left null in `numbers` from the same cells of `text`."""
        # Where most cells are left, reading the whole column again is quicker than picking them out.
        most = [
            name
            for name in text.columns
            if text[name].count() > 2 * numbers[name].count() and name in self.marks
        ]
        if most:
            again = text.lazy().select(
                _value(pl.col(name).cast(pl.String), self.marks[name]) for name in most
            )
            numbers = numbers.with_columns(again.collect().get_columns())
        cells = stack(text, pl.concat(numbers[text.columns].select(pl.all().is_null()).get_columns()))
        has_digit = cells["text"].str.contains(r"\d")
        words, cells = cells.filter(~has_digit), cells.filter(has_digit)
        if len(cells):
            self.learn(cells)
            cells = self._with_values(cells)
            if cells["value"].has_nulls():
                odd = self._without_units(cells.filter(pl.col("value").is_null()))
                cells = pl.concat([cells.drop_nulls("value"), odd])
                words = pl.concat([words, odd.filter(pl.col("value").is_null()).drop("value")])
            numbers = numbers.with_columns(
                numbers[str(name)].clone().scatter(part["row"], part["value"])
                for (name,), part in cells.drop_nulls("value").drop("text").group_by("column")
            )
        words = words.with_columns(_TEXT.str.strip_chars()).filter(_TEXT != "")
        return numbers, words.cast(WORDS)

    def _with_values(self, cells: pl.DataFrame) -> pl.DataFrame:
        usual = self.mark or "."
        differs = pl.col("column").is_in([name for name, mark in self.marks.items() if mark != usual])
        lazy = cells.lazy()
        parts = [lazy.filter(~differs), lazy.filter(differs)]
        return pl.concat(
            part.with_columns(value=_value(_TEXT, mark))
            for part, mark in zip(parts, (usual, _OTHER[usual]), strict=True)
        ).collect()

    def _without_units(self, cells: pl.DataFrame) -> pl.DataFrame:
        """A cell in another unit than the rest of its column is not a reading of it."""
        parts = _plainly(_TEXT).str.extract_groups(_WITH_UNIT).struct
        unit = pl.coalesce(parts["before"], parts["after"].str.strip_chars())
        bare = cells.with_columns(
            written=_TEXT, unit=unit, text=pl.coalesce(parts["number"], _plainly(_TEXT))
        )
        uses = bare.drop_nulls("unit").group_by("column", "unit").len()
        for name, found, _ in uses.sort("len", "unit", descending=True).head(10_000).rows():
            if is_unit(found) and name not in self.of_many_tags:
                self.units.setdefault(name, found)
        usual = (
            pl.col("column").cast(pl.String).replace_strict(self.units, default=None, return_dtype=pl.String)
        )
        bare = bare.with_columns(
            text=pl.when(pl.col("unit").is_null() | (pl.col("unit") == usual)).then(_TEXT)
        )
        self.learn(bare)
        return self._with_values(bare).with_columns(text="written").drop("written", "unit")
