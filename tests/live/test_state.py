from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from live import plant
from live.harness import Watch
from monitoring import plants

import tagsift
from tagsift import InputError
from tagsift.live import runner
from tagsift.live.health import LATE, REPEATED
from tagsift.live.state import State

SAMPLES = Path(__file__).parent / "samples"


class Killed(BaseException):
    pass


def test_a_run_in_two_parts_tells_the_same_events(watch_text, tmp_path):
    whole = watch_text(plant.run().write_csv())
    first = watch_text(plant.run()[:200].write_csv(), state=tmp_path / "state")
    second = watch_text(plant.run().write_csv(), state=tmp_path / "state")
    assert first.watcher.incidents
    assert first.events + second.events == whole.events
    assert (second.health.rows, second.health.skipped[LATE]) == (plant.ROWS - 200, 0)
    assert second.health.skipped[REPEATED] == 200 * len(plant.model().names)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["state", "state.journal"]


@pytest.mark.parametrize("rounds", [1, 9, 17, 30])
def test_a_crash_loses_no_reading(rounds, watch_text, tmp_path, monkeypatch):
    """The second run gets only what the first had not fetched, and the journal ends in half a record."""
    lines, size, state = plant.json_lines(plant.long(plant.run())), 20_000, tmp_path / "state"
    content, told, one_round = "".join(lines).encode(), [], runner.Watcher._round

    def die_in_time(watcher, *seconds):
        watcher._tell = told.append
        if watcher._feed._done == rounds * size:
            raise Killed
        one_round(watcher, *seconds)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(runner.Watcher, "_round", die_in_time)
        watch_text(content, size, state=state)
    journal = tmp_path / "state.journal"
    journal.write_bytes(journal.read_bytes() + journal.read_bytes()[:50])
    second = watch_text(content[content.rindex(b"\n", 0, rounds * size) + 1 :], size, state=state)
    before = [news.to_dict() for news in told if hasattr(news, "incident")]
    assert plant.incidents_of(before + second.events) == plant.scanned()
    assert second.watcher.last_time == plants.at(plant.ROWS - 1)


def test_a_last_stamp_in_the_future_does_not_block_the_next_run(watch_text, tmp_path):
    stray = '{"time": "2024-03-01T00:00:00", "air": 1}\n'
    first = watch_text([*plant.json_lines(plant.run()[:200]), stray], state=tmp_path / "state")
    second = watch_text(plant.json_lines(plant.run()[200:]), state=tmp_path / "state")
    assert plant.incidents_of(first.events + second.events) == plant.scanned()


def test_the_state_of_another_model_is_refused_and_left_alone(watch_text, tmp_path):
    watch_text(plant.run()[:50].write_csv(), state=(state := tmp_path / "state"))
    before, other = state.read_bytes(), tagsift.learn(plants.frame(plants.signals(1000, 1))[:, :4])
    with pytest.raises(InputError, match="another model"):
        Watch("-", state, other)
    assert state.read_bytes() == before


def test_other_files_are_not_overwritten(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("keep")
    plant.model().save(model := tmp_path / "model")
    for path, message in ((notes, "not a tagsift watch state"), (model, "is a tagsift model")):
        with pytest.raises(InputError, match=message):
            Watch("-", path)
    assert notes.read_text() == "keep"


def test_a_damaged_state_is_refused(watch_text, tmp_path):
    watch_text(plant.run()[:50].write_csv(), state=(state := tmp_path / "state"))
    state.write_bytes(state.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        Watch("-", state)


def test_two_watchers_cannot_share_a_state(tmp_path):
    (log := tmp_path / "log.csv").touch()
    with Watch(log, tmp_path / "state"), pytest.raises(InputError, match="Another watch is using"):
        Watch(log, tmp_path / "state")


def test_a_state_of_format_1_still_opens(tmp_path):
    """The monitor's own part is opaque here; it has its own version."""
    for name in ("format1.state", "format1.state.journal"):
        (tmp_path / name).write_bytes((SAMPLES / name).read_bytes())
    state = State(tmp_path / "format1.state", SimpleNamespace(fingerprint="sample", names=("a", "b")), 10**6)
    checkpoint, [([batch], mark)] = state.load(), state.since_checkpoint()
    state.journal.close()
    progress = checkpoint.progress
    assert (checkpoint.monitor.tobytes(), checkpoint.undelivered) == (b"monitor", {"webhook": ["{}"]})
    assert (progress.next_slot, progress.frontier.time, progress.frontier.ahead) == (
        6,
        6 * 10**6,
        {99: 99 * 10**6},
    )
    assert (progress.pending.values.tolist(), progress.judged.holds.tolist()) == ([5, -5, 6], [0, 0])
    assert (mark.bookmark, mark.habits.kind, mark.habits.offset) == (
        {"offset": "9"},
        "times with a zone",
        3600,
    )
    np.testing.assert_array_equal([batch.times, batch.signals, batch.values], [[6 * 10**6], [1], [np.nan]])


def test_a_checkpoint_that_is_cut_short_leaves_no_draft(watch_text, tmp_path, monkeypatch):
    def cut_short(*_):
        raise Killed

    monkeypatch.setattr(np, "fromfile", cut_short)
    with pytest.raises(Killed):
        watch_text(plant.run()[:50].write_csv(), state=tmp_path / "state")
    assert [path.name for path in tmp_path.iterdir()] == ["state.journal"]
