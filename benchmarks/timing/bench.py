"""What the parts share in one run: the sizes, the generated files, and warm or cold measurements."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from timing.generators import Disturbances, Plant, write_csv, write_parquet
from timing.timers import TAGSIFT, run_function, run_process, time_calls

SIZE_NAMES = "Small", "Usual", "Ten times usual"
_MOST_RUNS, _REPEAT_FOR = 5, 2


class Size(NamedTuple):
    plant: Plant
    table: Disturbances


@dataclass(frozen=True)
class Bench:
    """Attributes:
    folder: For generated data, which a later run may use again.
    scratch: For whatever depends on the code: models, output and compiled kernels.
    public: A folder of public data sets, if any.
    """

    folder: Path
    scratch: Path
    quick: bool
    public: Path | None

    @property
    def cache(self):
        return self.scratch / "kernels"

    @property
    def sizes(self):
        rows, table_rows = (2000, 400) if self.quick else (40_000, 3670)
        usual = (Size(Plant(by * rows, 100), Disturbances(by * table_rows, 260)) for by in (1, 10))
        return Size(Plant(2000, 20), Disturbances(300, 10)), *usual

    def scaled(self, count):
        return max(count // 10, 1) if self.quick else count

    def file(self, name, write):
        """The path of a file that `write(file)` fills unless it is there."""
        path = self.folder / name
        if not path.exists():
            unfinished = self.scratch / name
            with unfinished.open("wb") as file:
                write(file)
            unfinished.rename(path)
        return path

    def csv(self, data):
        return self.file(f"{data.name}.csv", partial(write_csv, data.blocks()))

    def parquet(self, data):
        return self.file(f"{data.name}.parquet", partial(write_parquet, data.blocks()))

    def log(self, plant):
        return self.file(f"{plant.name}-log.csv", plant.log().write_csv)

    def model(self, plant):
        path = self.scratch / f"{plant.name}.tagsift"
        if not path.exists():
            run_process([*TAGSIFT, "learn", self.parquet(plant), "--model", path], self.cache)
        return path

    def command(self, command, stdin=None, stdout=None):
        """The fastest of a few warm runs, or one long one."""
        run, runs = partial(run_process, command, self.cache, stdin, stdout), []
        while (
            len(runs) < (1 if self.quick else _MOST_RUNS) and sum(each.seconds for each in runs) < _REPEAT_FOR
        ):
            runs.append(self._warm(run))
        return min(runs)

    def function(self, function, *arguments):
        return self._warm(partial(run_function, function, arguments, self.cache, self.scratch))

    def calls(self, prepare, *arguments):
        return self.function(time_calls, prepare, *arguments)

    def empty_cache(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _warm(self, run):
        """A run that had to compile a kernel does not count."""
        compiled = set(self.cache.rglob("*.nbc"))
        result = run()
        return result if compiled == set(self.cache.rglob("*.nbc")) else run()
