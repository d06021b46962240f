import polars as pl
import pytest
from scale.plant import plant


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    history, log = plant()
    history.write_parquet(folder / "history.parquet", row_group_size=2500)
    log.write_csv(folder / "log.csv")
    recent = plant(seed=1, broken=True)[0]
    pl.concat([recent[:4990], recent[5020:]]).write_parquet(folder / "recent.parquet", row_group_size=2500)
    return folder


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Three pumps in one file. The last has too little history, and a name that is no file name."""
    folder, pumps = tmp_path_factory.mktemp("fleet"), {"P1": 2000, "P2": 2500, "../P3": 50}
    for name, broken in ("history", False), ("recent", True):
        parts = [
            plant(2500, 4, seed + 10 * broken, broken and pump == "P2")[0][:rows].with_columns(
                asset=pl.lit(pump)
            )
            for seed, (pump, rows) in enumerate(pumps.items())
        ]
        pl.concat(parts).drop("lone").write_parquet(folder / f"{name}.parquet")
    return folder
