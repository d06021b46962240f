"""Time every command and Python entry point beside its peers, and print the tables of docs/speed.md.

    python benchmarks/speed.py [PART ...] [--write] [--quick] [--folder FOLDER] [--data DATA]

It needs Linux and `pip install ".[bench]"`.
"""

import argparse
import sys
import tempfile
import time
import traceback
from pathlib import Path

from timing import commands, full, library, mqtt, reading, stdin, targets
from timing.bench import Bench
from timing.tables import machine, print_table, write_table

PAGE = Path(__file__).parent.parent / "docs" / "speed.md"
# A part yields its table's heading, and then the rows.
USUAL = {
    "machine": machine,
    "start": commands.start,
    "commands": commands.warm,
    "python": library.warm,
    "cold": library.cold,
    "kernels": targets.kernels,
    "wide": targets.wide,
    "growth": targets.growth,
    "updates": targets.updates,
}
ON_REQUEST = {
    "selection": targets.selection,
    "reading": reading.reading,
    "mqtt": mqtt.mqtt,
    "stdin": stdin.stdin,
    "full": full.full,
    "text": full.text,
}
PARTS = USUAL | ON_REQUEST


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    names = f"by default: {' '.join(USUAL)}\nonly if named: {' '.join(ON_REQUEST)}"
    parser.add_argument("parts", nargs="*", metavar="PART", help=names)
    parser.add_argument("--write", action="store_true", help="put the tables into docs/speed.md")
    parser.add_argument(
        "--quick", action="store_true", help="small data and single runs, to see that it works"
    )
    parser.add_argument("--folder", type=Path, help="keep the generated data here, and use what is there")
    parser.add_argument("--data", type=Path, help="public sets to add: paper_mill.csv and healthy/*.parquet")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}; choose from {', '.join(PARTS)}")
    if options.write and options.quick:
        parser.error("the figures of --quick are not for the docs")
    return options


def main():
    options, failed = parse_options(), []
    if options.folder:
        options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        bench = Bench(options.folder or Path(scratch), Path(scratch), options.quick, options.data)
        for name in options.parts or USUAL:
            print(f"\n## {name}\n", flush=True)
            started = time.monotonic()
            try:
                table = print_table(PARTS[name](bench))
            except Exception:  # The other parts of a long run are still worth having.
                traceback.print_exc()
                failed.append(name)
                continue
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
            if options.write:
                write_table(PAGE, name, table)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
