import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier

from tagsift import InputError, ReliefF, ReliefSVMSelector, find_critical, progress
from tagsift.analysis.critical import paper
from tagsift.criticality.anchors import SamplingWarning, draw_anchors


def naive(values, labels, neighbours=6, categorical=(), groups=None, balanced=False):
    """Equation 1, one row at a time."""
    groups = np.arange(len(labels)) if groups is None else groups
    span = np.nanmax(values, axis=0) - np.nanmin(values, axis=0)
    classes, sizes = np.unique(labels, return_counts=True)
    prior = dict(
        zip(classes, np.ones(len(sizes)) / len(sizes) if balanced else sizes / len(labels), strict=True)
    )
    weights = np.zeros(values.shape[1])
    for row, own in enumerate(labels):
        diff = np.ma.masked_invalid(abs(values - values[row]) / np.where(span > 0, span, np.nan))
        diff[:, list(categorical)] = np.ma.ceil(diff[:, list(categorical)])
        order = np.argsort(diff.mean(axis=1).filled(1).round(10), kind="stable")
        order = order[groups[order] != groups[row]]
        near = {label: diff[order[labels[order] == label][:neighbours]] for label in classes}
        hits = near[own].mean(axis=0) if len(near[own]) else 0
        for label in classes:
            if label != own and len(near[label]):
                update = (near[label].mean(axis=0) - hits).filled(0)
                weights += update * prior[label] / (1 - prior[own]) * prior[own] / (labels == own).sum()
    return weights


def problem(seed=0, rows=300, signals=8):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, signals))
    return values, (values[:, 0] + 0.3 * rng.normal(size=rows) > 1.3).astype(int)


def weights(values, labels, **options):
    return ReliefF(**options).fit(values, labels).feature_importances_


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(4, 90),
    signals=st.integers(1, 40),
    classes=st.integers(2, 4),
    neighbours=st.sampled_from([1, 6, 40]),
    levels=st.sampled_from([0, 2, 5, 13]),
    missing=st.sampled_from([0, 0, 0.05, 0.5]),
    extras=st.sets(st.sampled_from(["categorical", "groups", "balanced"])),
)
def test_equals_the_naive_twin(seed, rows, signals, classes, neighbours, levels, missing, extras):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, levels, (rows, signals)) * 1.0 if levels else rng.lognormal(size=(rows, signals))
    values[1:][rng.random((rows - 1, signals)) < missing] = np.nan
    labels = np.r_[0, 1, rng.integers(0, classes, rows - 2)]
    categorical = list(range(0, signals, 3)) if "categorical" in extras else []
    groups, balanced = rng.integers(0, 5, rows) if "groups" in extras else None, "balanced" in extras
    relief = ReliefF(neighbours, categorical=categorical, balanced=balanced, literal=True)
    expected = naive(values, labels, neighbours, categorical, groups, balanced)
    np.testing.assert_allclose(relief.fit(values, labels, groups).feature_importances_, expected, atol=1e-6)


def test_rows_beyond_one_chunk_with_ties_across_chunks():
    rng = np.random.default_rng(1)
    values, labels = rng.integers(0, 9, (4500, 3)) * 1.0, (rng.random(4500) < 0.03).astype(int)
    np.testing.assert_allclose(weights(values, labels), naive(values, labels), atol=1e-6)


def test_iris_matches_matlab():
    found = weights(*load_iris(return_X_y=True), n_neighbors=10)
    np.testing.assert_allclose(found, [0.1399, 0.1226, 0.3590, 0.3754], atol=3e-4)


def test_the_portable_instructions_give_the_same_weights(tmp_path):
    values, labels = problem(signals=21)
    np.savez(tmp_path / "in.npz", values, labels)
    script = (
        "import numpy as np, tagsift; data = np.load('in.npz');"
        "np.save('out.npy', tagsift.ReliefF().fit(*data.values()).feature_importances_)"
    )
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), weights(values, labels), atol=1e-7)


@pytest.mark.parametrize("source", ["continuous", "tied"])
def test_harmless_changes_change_no_weight(source):
    values, labels = problem() if source == "continuous" else load_iris(return_X_y=True)
    expected, order = weights(values, labels), np.random.default_rng(0).permutation(values.shape[1])
    frame = pd.DataFrame(values, index=np.random.default_rng(0).permutation(len(values)))
    np.testing.assert_allclose(weights(values + 1e9, labels), expected, atol=1e-6)
    np.testing.assert_allclose(weights(values[:, order], labels), expected[order], atol=1e-9)
    np.testing.assert_allclose(
        weights(np.c_[values, np.full(len(values), 7)], labels), [*expected, 0], atol=1e-9
    )
    np.testing.assert_array_equal(weights(frame, pd.Series(labels, index=frame.index)), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.float32])
def test_integers_weigh_as_their_floats(dtype):
    values, labels = problem()
    whole = (30 * values + (125 if dtype == np.uint8 else 0)).round()
    np.testing.assert_array_equal(weights(whole.astype(dtype), labels), weights(whole, labels))


def test_threads_change_nothing():
    values, labels = problem(rows=2500)
    np.testing.assert_array_equal(weights(values, labels, n_jobs=1), weights(values, labels, n_jobs=3))


@pytest.mark.parametrize("outliers", [[-9999], [9999, -9999], [-9999] * 9, [1e30, 500], [40]])
def test_gross_outliers_do_not_demote_a_signal(outliers):
    values, labels = problem()
    clean = weights(values, labels)
    values[np.flatnonzero(labels == 0)[: len(outliers)], 0] = outliers
    assert weights(values, labels)[0] == pytest.approx(clean[0], rel=0.15)
    assert weights(values, labels, literal=True)[0] < clean[0] / 2


def test_an_outlier_in_a_failed_row_does_not_promote_noise():
    values, labels = problem()
    clean = weights(values, labels)
    values[labels.argmax(), 5] = -9999
    np.testing.assert_allclose(weights(values, labels), clean, atol=0.01)


def test_far_values_that_mark_the_failures_are_kept():
    values, _ = problem(rows=600)
    labels = np.arange(600) < 12
    values[labels, 3] += 1000
    np.testing.assert_array_equal(weights(values, labels), weights(values, labels, literal=True))
    assert weights(values, labels).argmax() == 3


def test_ordinary_signals_give_the_literal_weights():
    rng = np.random.default_rng(3)
    columns = [
        rng.lognormal(size=500),
        rng.exponential(size=500),
        rng.random(500) < 0.01,
        rng.poisson(0.2, 500),
    ]
    values = np.column_stack(
        [*columns, rng.standard_t(4, 500), rng.exponential(size=500) * (rng.random(500) < 0.04)]
    )
    labels = rng.random(500) < 0.2
    np.testing.assert_array_equal(weights(values, labels), weights(values, labels, literal=True))


def test_text_and_declared_columns_are_categories_but_few_levels_are_not():
    rng = np.random.default_rng(0)
    values, labels = problem(signals=3)
    values[:, 2] = rng.integers(0, 8, len(values))
    expected, words = naive(values, labels, categorical=[2]), [f"mode {code}" for code in values[:, 2]]
    frame = pd.DataFrame(values, columns=list("abc"))
    for table, declared in [
        (frame, ["c"]),
        (values, [False, False, True]),
        (frame.assign(c=words), None),
        (frame.astype({"c": "category"}), None),
        (pl.DataFrame({"a": values[:, 0], "b": values[:, 1], "c": words}), None),
        ([[a, b, c] for (a, b, _), c in zip(values.tolist(), words, strict=True)], None),
    ]:
        np.testing.assert_allclose(weights(table, labels, categorical=declared), expected, atol=1e-6)
    np.testing.assert_allclose(weights(values, labels), naive(values, labels), atol=1e-6)


def test_a_sample_of_anchors_is_seeded_and_close():
    values, labels = problem(rows=2000)
    sampled = weights(values, labels, n_samples=400, random_state=4)
    np.testing.assert_array_equal(sampled, weights(values, labels, n_samples=400, random_state=4))
    assert 0 < abs(sampled - weights(values, labels)).max() < 0.015


@pytest.mark.parametrize(
    ("sizes", "count", "drawn"),
    [
        ([39_000, 1000], None, [39_000, 1000]),
        ([200_000, 30_000], None, [20_000, 30_000]),
        ([7, 90_000, 500], None, [7, 20_000, 500]),
        ([60_000, 40_000], None, [10_000, 10_000]),
        ([33_000, 8000], None, [12_000, 8000]),
        ([2000, 70], 100, [30, 70]),
        ([2000, 99], 100, [50, 50]),
        ([50, 10], 1000, [50, 10]),
    ],
)
def test_rare_classes_stay_whole_and_the_others_share_the_anchors(sizes, count, drawn):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    anchors = draw_anchors(labels, count, np.random.RandomState(0))
    assert np.bincount(labels[anchors]).tolist() == drawn and (np.diff(anchors) > 0).all()


@pytest.fixture(scope="module")
def many_rows():
    """Signals 0 to 2 cause the 450 failures, in that order of strength."""
    values = np.random.default_rng(0).normal(size=(50_000, 8))
    risk = values[:, :3] @ [3, 2, 1.3]
    return values, (risk >= np.sort(risk)[-450]).astype(int)


@pytest.mark.filterwarnings("error")
def test_very_many_rows_are_sampled_openly_and_give_the_same_leading_signals(many_rows):
    stages = []
    with (
        pytest.warns(SamplingWarning, match="20,000 of the 49,550 rows of class 0 and all 450 rows"),
        progress.listening(lambda *stage: stages.append(stage)),
    ):
        sampled = ReliefF().fit(*many_rows)
    every = ReliefF(n_samples="all").fit(*many_rows)
    assert (len(sampled.anchors_), len(every.anchors_)) == (20_450, 50_000) and len(stages) > 50
    assert sampled.top_features_[:3].tolist() == every.top_features_[:3].tolist() == [0, 1, 2]
    np.testing.assert_allclose(sampled.feature_importances_, every.feature_importances_, atol=0.002)


def test_the_selector_states_a_sample_once(many_rows):
    rows = np.arange(50_000)
    folds = [(rows[5000:], rows[:5000]), (rows[:-5000], rows[-5000:])]
    with pytest.warns(SamplingWarning) as caught:
        ReliefSVMSelector(estimator=DummyClassifier(), cv=folds, max_features=1).fit(*many_rows)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("cells", "normal"), [(2**26, 49_550), (8 * 48_000, 48_000)])
def test_the_published_procedure_keeps_every_failure_and_counts_its_samples(
    many_rows, monkeypatch, cells, normal
):
    monkeypatch.setattr(paper, "_MOST_CELLS", cells)
    frame = pl.DataFrame(many_rows[0], schema=list("abcdefgh")).with_columns(failed=many_rows[1])
    result = find_critical(frame, label="failed", method="paper", rule="half").to_dict()
    notes = " ".join(result["notes"])
    assert f"20,000 of the {normal * 9 // 10:,} normal training rows and all 405 failed" in notes
    assert f"20,000 of the {normal:,} normal rows and 450 of the 450 failed" in notes
    assert result["dropped"].get("rows_not_sampled", 0) == 49_550 - normal
    assert [entry["signal"] for entry in result["ranking"][:3]] == ["a", "b", "c"]


def test_finds_a_pure_interaction_and_keeps_its_names():
    values, _ = problem(rows=800)
    frame = pd.DataFrame(values, columns=list("abcdefgh"))
    relief = ReliefF().fit(frame, values[:, 2] * values[:, 5] > 0)
    assert list(relief.get_feature_names_out()) == ["c", "f"]


def test_bad_input_is_named():
    values, labels = problem()
    with pytest.raises(InputError, match="one class"):
        weights(values, np.ones(len(values)))
    with pytest.raises(InputError, match="n_neighbors is 0"):
        weights(values, labels, n_neighbors=0)
    with pytest.raises(InputError, match=r"n_samples is 'every'.* or 'all'"):
        weights(values, labels, n_samples="every")
    values[3, 4] = np.inf
    with pytest.raises(InputError, match="infinity in column 4"):
        weights(values, labels)
