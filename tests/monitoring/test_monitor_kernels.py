"""The monitor's fits and charts against naive twins."""

import numpy as np
import pytest

from tagsift.kernels import charts as kernels
from tagsift.kernels import regression
from tagsift.kernels.alarms import next_change
from tagsift.kernels.charts import CHARTS, FED_BY, LINEAR, LONG, SPANS, STATE
from tagsift.kernels.digits import LONGEST_CELL, csv_lines
from tagsift.kernels.regression import choose_terms, fit_residuals
from tagsift.monitoring.scaling import Scaling

SEEDS = range(8)


def with_gaps(rng, shape, share=0.1):
    return np.where(rng.random(shape) < share, np.nan, 3 * rng.normal(size=shape)).astype(np.float32)


def naive_terms(design, folds, most, gain):
    def errors(terms):
        fits = [np.linalg.lstsq(design[folds != f][:, terms], design[folds != f, 0])[0] for f in range(5)]
        return np.array(
            [
                ((design[folds == f][:, terms] @ w - design[folds == f, 0]) ** 2).sum()
                for f, w in enumerate(fits)
            ]
        )

    chosen, untried, refused = [1], list(range(2, design.shape[1])), 0
    while len(chosen) < most and untried and refused < 4:
        best = min(untried, key=lambda term: np.linalg.lstsq(design[:, [*chosen, term]], design[:, 0])[1][0])
        untried.remove(best)
        old, new = errors(chosen), errors([*chosen, best])
        helps = new.sum() < (1 - gain) * old.sum() and (new > old).sum() <= 1
        chosen, refused = ([*chosen, best], 0) if helps else (chosen, refused + 1)
    return chosen


@pytest.mark.parametrize("seed", SEEDS)
def test_term_choice_matches_the_naive_twin(seed):
    rng = np.random.default_rng(seed)
    design, folds = (
        rng.normal(size=(200, 12)) @ (np.eye(12) + 0.3 * rng.normal(size=(12, 12))),
        np.arange(200) // 40,
    )
    design[:, 1] = 1
    testing = np.array([design[folds == f].T @ design[folds == f] for f in range(5)])
    training, chosen = testing.sum(axis=0) - np.r_[testing, 0 * testing[:1]], np.ones(8, np.int64)
    size = choose_terms(training, testing, np.arange(12) > 1, 1, 0.02, chosen)
    assert chosen[:size].tolist() == naive_terms(design, folds, 8, 0.02)


@pytest.mark.parametrize("seed", SEEDS)
def test_residuals_without_missing_terms_equal_a_fresh_fit(seed):
    rng = np.random.default_rng(seed)
    values, sample = with_gaps(rng, (4, 60), 0.25), rng.normal(size=(99, 6)) @ rng.normal(size=(6, 6))
    trusted, sample[:, 1] = np.where(rng.random((4, 60)) < 0.1, np.float32("nan"), values), 1
    gram, source, lag = sample.T @ sample / 99, np.array([0, 0, 1, 2, 3]), np.array([0, 3, 0, 1, 5])

    def fit(kept):
        weights = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, 0])
        return weights, gram[0, 0] - weights @ gram[kept, 0]

    full, variance = fit(np.arange(1, 6))
    model = (np.array([[part]]) for part in (2, 5, source, lag, full, np.linalg.inv(gram[1:, 1:])))
    residual, doubt = np.empty((2, 1, 1, 50), np.float32)
    fit_residuals(values, trusted, np.array([0]), 10, *model, residual, doubt)
    for row in np.flatnonzero(~np.isnan(values[0, 8:58])):
        terms = np.r_[1, values[0, row + 7], trusted[source[2:], row + 10 - lag[2:]]]
        kept = np.flatnonzero(~np.isnan(terms))
        weights, left = fit(kept + 1)
        assert residual[0, 0, row] == pytest.approx(values[0, row + 8] - weights @ terms[kept], abs=1e-4)
        assert doubt[0, 0, row] == pytest.approx(left - variance, abs=1e-4)
    assert np.array_equal(np.isnan(residual[0, 0]), np.isnan(values[0, 8:58]))


def mean_before(series, span, valid=None):
    """The exponential mean of the rows before each; rows that are not `valid` are passed over."""
    means = [0.0]
    for row, value in enumerate(series):
        means.append(means[-1] + (value - means[-1]) / span * (valid is None or valid[row]))
    return np.array(means[:-1])


def naive_charts(level, residual, doubt, deviation, scale, cap):
    def clip(series, limit):
        return np.nan_to_num(np.clip(series, -limit, limit))

    sure = np.where(doubt[0] <= deviation[0] ** 2, residual[0], np.nan)
    known, predicted = ~np.isnan(sure), clip(level - residual[0], 8)
    shift = mean_before(known, LONG) * residual[0] - mean_before(clip(sure, cap[3] * scale[3]), LONG)
    swing, slope = (np.sign(predicted - mean_before(predicted, span, known)) for span in (LONG, 3))
    surprise = [np.nan_to_num(abs(residual[1, max(row - 3, 0) : row + 1])).max() for row in range(len(level))]
    jump = np.minimum(np.nan_to_num(abs(sure - np.r_[np.zeros(4), sure[:-4]])), surprise)
    inputs = (
        [level] * 3
        + [residual[0]] * 3
        + [shift, -shift * swing, -shift * slope, jump, *residual[[1, 2, 1, 1, 2, 2]]]
    )
    charts = np.zeros((CHARTS, len(level) + 1))
    for chart, (series, fit, span) in enumerate(zip(inputs, FED_BY, SPANS, strict=True)):
        added = 4 * doubt[fit] if fit < 3 else 0
        if chart < LINEAR:
            series = series / np.sqrt(scale[chart] ** 2 + added)
        else:
            series = (series**2 / (deviation[fit] ** 2 + added) - 1) / scale[chart]
        for row, value in enumerate(clip(series, cap[chart] if span > 1 else np.inf)):
            mean = charts[chart, row] + (value - charts[chart, row]) / span
            charts[chart, row + 1] = clip(mean, cap[chart] / 3) if span == LONG else mean
    movement = mean_before(~np.isnan(level), LONG) * level - mean_before(clip(level, cap[0] * scale[0]), LONG)
    return charts[:, 1:], movement


@pytest.mark.parametrize("seed", SEEDS)
def test_charts_match_the_naive_twin_when_fed_in_two_parts(seed):
    rng = np.random.default_rng(seed)
    level, residual = with_gaps(rng, (1, 80)), with_gaps(rng, (1, 3, 80)) + 2
    residual[:, :, np.isnan(level[0])] = np.nan
    doubt = (rng.random((1, 3, 80)) * (rng.random(80) < 0.3)).astype(np.float32)
    sizes, state, parts = (
        (rng.uniform(0.3, 1, (1, 4)), *rng.uniform([[[0.2]], [[2]]], [[[1]], [[9]]], (2, 1, CHARTS))),
        np.zeros((1, STATE)),
        [],
    )
    for start, stop in ((0, 2), (2, 80)):
        parts.append(
            (np.empty((1, CHARTS, stop - start), np.float32), np.empty((1, stop - start), np.float32))
        )
        inputs = residual[..., start:stop].copy(), doubt[..., start:stop].copy()
        kernels.run_charts(
            level, np.array([0]), start, np.zeros((1, 3), int), *inputs, *sizes, state, *parts[-1]
        )
    expected = naive_charts(
        level[0].astype(float), residual[0].astype(float), doubt[0], *(size[0] for size in sizes)
    )
    for found, naive in zip(zip(*parts, strict=True), expected, strict=True):
        np.testing.assert_allclose(np.concatenate(found, axis=-1)[0], naive, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_summaries_of_charts_match_their_naive_twins(seed):
    rng = np.random.default_rng(seed)
    raw, runs = with_gaps(rng, (9, CHARTS, 50), 0), abs(with_gaps(rng, (9, 3, 50), 0))
    charts, rise = raw.copy(), np.maximum(raw[:, LINEAR:], 0)
    kernels.to_deviations(charts)
    np.testing.assert_allclose(
        charts, np.hstack([abs(raw[:, :LINEAR]), np.minimum(rise, np.sqrt(3 * rise))]), 1e-6
    )

    limit, longest = rng.uniform(4, 9, (9, CHARTS)), rng.uniform(2, 20, (9, 3))
    evidence, excess = np.empty((9, 2, 50), np.float32), np.empty((9, 50), np.float32)
    kernels.strongest(charts, runs, limit, longest, evidence, excess)
    run_share, slow = (runs / longest[..., None]).max(axis=1), np.equal(SPANS, LONG)
    np.testing.assert_allclose(excess, np.maximum((charts / limit[..., None]).max(axis=1), run_share), 1e-5)
    for view, mine in enumerate((np.greater(FED_BY, 1), np.less(FED_BY, 2))):
        quick = np.maximum(charts[:, mine & ~slow].max(axis=1), 5 * np.minimum(run_share, 2) * (view == 0))
        np.testing.assert_allclose(
            evidence[:, view], np.clip(charts[:, mine & slow].max(axis=1), quick, 2 * quick), 1e-5
        )

    score, peaks = np.empty(50), np.empty((9, CHARTS, 4), np.float32)
    kernels.plant_score(evidence.reshape(18, 50), score)
    np.testing.assert_allclose(score, np.log1p((evidence / 5) ** 4).sum(axis=(0, 1)), 1e-5)
    kernels.sustained_peaks(charts.view(np.int32), peaks.view(np.int32))
    held = np.lib.stride_tricks.sliding_window_view(charts, 4, axis=2).min(axis=3)
    np.testing.assert_array_equal(peaks[..., :3], np.maximum.reduceat(held, [0, 16, 32], axis=2))


def test_runs_tell_stuck_from_resting_and_miss_a_signal_only_once_it_was_seen():
    gap = np.nan
    values = np.array([[gap, gap, 2, 2, gap, 2, 0, 0, 0, gap, gap, gap, 3]], np.float32)
    live, runs = np.arange(13) != 10, np.empty((1, 3, 13), np.float32)
    kernels.count_runs(values, 0, live, np.array([[-9, 0, 9]], np.float32), np.array([[gap, 0, 0]]), runs)
    assert runs[0].tolist() == [
        [0, 0, 0, 1, 1, 2, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 0],
        [0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 2, 0],
    ]


def test_an_alarm_needs_an_unbroken_streak_and_holds_between_its_two_levels():
    excess = np.array([[2, 2, 2, 0.9, 2, 2, 0, 2, 2, 0.5, 0.8, 0.5, 0.5, 0.5]], np.float32)
    live, delay = np.arange(14) != 6, np.array([3])
    assert next_change(excess, 0, 14, live, np.array([False]), np.array([0]), 4, delay, 0.7) == 8
    assert next_change(excess, 9, 14, live, np.array([True]), np.array([0]), 4, delay, 0.7) == 13


@pytest.mark.parametrize("seed", range(20))
def test_the_next_change_is_that_of_a_plain_count(seed):
    rng = np.random.default_rng(seed)
    excess = rng.exponential(rng.uniform(0.1, 0.5, (6, 1)), (6, 700)).astype(np.float32)
    live, active, streak = rng.random(700) < 0.9, rng.random(6) < 0.2, rng.integers(0, 2, 6)
    counts, expected, off_delay = streak.copy(), 700, rng.integers(24, 200, 6)
    for row in np.flatnonzero(live[5:]) + 5:
        counts = (counts + 1) * np.where(active, excess[:, row] < 0.7, excess[:, row] > 1)
        if (counts >= np.where(active, off_delay, 4)).any():
            expected = row
            break
    assert next_change(excess, 5, 700, live, active, streak, 4, off_delay, 0.7) == expected
    assert streak.tolist() == counts.tolist()


def test_standardising_in_place_is_standardising():
    readings = np.random.default_rng(0).normal(1e8, 3, (3, 50))
    scaling, values = Scaling.of(readings), np.zeros((3, 60), np.float32)
    readings[1, :3] = np.nan, 1e300, -1e300
    scaling.standardise_into(readings, values, 10)
    np.testing.assert_array_equal(values[:, 10:], scaling.standardise(readings).astype(np.float32))
    assert not values[:, :10].any()


def test_cells_are_written_as_python_rounds_them():
    values = (10 ** np.random.default_rng(0).uniform(-2, 6.9, (40, 3))).astype(np.float32)
    values[:7, 0] = 0, 0.25, 9.96, np.nan, 9_999_999, 3e33, np.inf
    text = np.empty(values.size * LONGEST_CELL + 20, np.uint8)
    lines = text[: csv_lines(values, np.frombuffer(b"a\nbb\n\n", np.uint8), text)].tobytes().decode()
    found = [line.split(",") for line in lines.splitlines()]
    assert [line.pop(0) for line in found] == ["a", "bb", ""]
    assert found[1:] == [[f"{value:.1f}" for value in row] for row in values.T[1:].tolist()]
    assert found[0][:4] == ["0.0", "0.2", "10.0", ""]
    assert list(map(float, found[0][4:7])) == pytest.approx([9_999_999, 3e33, 3.402823e38], rel=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_terms_are_laid_out_and_fitted_as_numpy_does(seed):
    rng = np.random.default_rng(seed)
    series, source, lag = (
        rng.normal(size=(4, 400)).astype(np.float32),
        rng.integers(0, 4, 7),
        rng.permutation(7),
    )
    design = np.empty((7, 130))
    regression.lay_out_terms(series, source, lag, 10, 3, design)
    assert design.tolist() == [
        series[s, 10 - back :: 3][:130].tolist() for s, back in zip(source, lag, strict=True)
    ]
    design[1], chosen = 1, np.array([1, 5, 2, 6])
    grams = np.array([part @ part.T for part in (design[:, :60], design)])
    weights, inverse = np.zeros((2, 6)), np.zeros((6, 6))
    regression.fit_terms(grams, chosen, weights, inverse)
    for rows, found in zip((60, 130), weights, strict=True):
        expected = np.linalg.lstsq(design[chosen, :rows].T, design[0, :rows])[0]
        np.testing.assert_allclose(found, [*expected, 0, 0], atol=1e-12)
    np.testing.assert_allclose(
        inverse[:4, :4], np.linalg.inv(design[chosen] @ design[chosen].T / 130), atol=1e-12
    )
