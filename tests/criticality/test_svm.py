import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import tagsift
from tagsift import CostSensitiveSVC, InputError


def problem(seed=0, rows=400, signals=4, share=0.1):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, signals))
    risk = values[:, 0] ** 2 + values[:, -1] + 0.5 * rng.normal(size=rows)
    return values * 10 ** rng.uniform(-2, 3, signals) + 50, (risk > np.quantile(risk, 1 - share)).astype(int)


def objective(model, gamma):
    coefficients = model.dual_coef_[0]
    return (
        abs(coefficients).sum()
        - coefficients @ rbf_kernel(model.support_vectors_, gamma=gamma) @ coefficients / 2
    )


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(20, 500),
    signals=st.integers(1, 11),
    share=st.sampled_from([0.1, 0.5, 0.9]),
    cost=st.sampled_from([0.1, 1, 30]),
    gamma=st.sampled_from([0.02, 0.3, 5]),
)
def test_equals_libsvm(seed, rows, signals, share, cost, gamma):
    values, labels = problem(seed, rows, signals, share)
    ours = CostSensitiveSVC(cost, gamma, tol=1e-4).fit(values, labels)
    theirs = SVC(C=cost, gamma=gamma, class_weight="balanced", tol=1e-4).fit(scale(values), labels)
    assert objective(ours, gamma) == pytest.approx(objective(theirs, gamma), rel=1e-5)
    gaps = ours.decision_function(values) - theirs.decision_function(scale(values))
    bounds = cost * theirs.class_weight_[labels[theirs.support_]]
    if np.allclose(
        abs(theirs.dual_coef_[0]), bounds
    ):  # No row is on the margin, so the intercept is not unique.
        gaps -= gaps.mean()
    assert abs(gaps).max() < 1e-2


def test_the_intercept_is_midway_when_every_row_is_at_its_bound():
    model = CostSensitiveSVC(C=0.01, gamma=0.1).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    assert model.intercept_[0] == pytest.approx(0, abs=1e-6)


def test_rows_beyond_one_block():
    values, labels = problem(rows=4500, share=0.03)
    theirs = (
        SVC(gamma=0.3, class_weight="balanced").fit(scale(values), labels).decision_function(scale(values))
    )
    np.testing.assert_allclose(
        CostSensitiveSVC(gamma=0.3).fit(values, labels).decision_function(values), theirs, atol=1e-2
    )


def test_a_cache_of_two_rows_gives_the_same_machine():
    values, labels = problem()
    roomy, tiny = (CostSensitiveSVC(gamma=0.3, cache_size=size).fit(values, labels) for size in (200, 1e-6))
    np.testing.assert_array_equal(roomy.dual_coef_, tiny.dual_coef_)


def test_work_cut_into_many_calls_gives_the_same_decisions(monkeypatch):
    values, labels = problem()
    whole = CostSensitiveSVC(gamma=0.3).fit(values, labels)
    expected = whole.decision_function(values)
    monkeypatch.setattr("tagsift.kernels.svm._VISITS_A_CALL", 2000)
    np.testing.assert_array_equal(whole.decision_function(values), expected)
    cut = CostSensitiveSVC(gamma=0.3).fit(values, labels)
    np.testing.assert_allclose(cut.decision_function(values), expected, atol=1e-2)


def test_contradictory_copies_converge():
    values, labels = np.repeat([[0.0], [1.0]], 30, axis=0), np.r_[[0] * 25, [1] * 5, [0] * 5, [1] * 25]
    assert CostSensitiveSVC(gamma=1).fit(values, labels).predict([[0], [1]]).tolist() == [0, 1]


def test_offsets_and_constants_change_nothing():
    values, labels = problem()
    moved = np.c_[values + 1e9, np.full(len(values), 0.1)]
    plain, other = (
        CostSensitiveSVC(gamma=0.3).fit(each, labels).decision_function(each) for each in (values, moved)
    )
    np.testing.assert_allclose(plain, other, atol=1e-2)


@pytest.mark.parametrize("rare", ["broken", "trip"])
def test_the_search_beats_a_fixed_threshold_whichever_class_is_rare(rare):
    values, labels = problem(rows=4000, signals=3, share=0.03)
    words = np.where(labels, rare, "ok")
    searched, fixed = (
        tagsift.utility(
            words[2000:], model.fit(values[:2000], words[:2000]).predict(values[2000:]), failed=rare
        )
        for model in (CostSensitiveSVC(), CostSensitiveSVC(threshold=0))
    )
    assert searched > max(0.8, fixed)


def test_text_and_missing_cells():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"grade": rng.choice(list("abcd"), 300), "flow": rng.normal(size=300)})
    frame.loc[::9, "flow"] = np.nan
    assert CostSensitiveSVC().fit(frame, frame["grade"] == "c").score(frame, frame["grade"] == "c") == 1


@pytest.mark.parametrize(
    "options", [{"C": 0}, {"gamma": "wide"}, {"eta": 2}, {"threshold": "high"}, {"cv": 1}]
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        CostSensitiveSVC(**options).fit(*problem())


def test_equations_2_to_4():
    truth, guess = [1] * 4 + [0] * 10, [1, 1, 1, 0] + [1, 1] + [0] * 8
    f_measure, g_mean = 2 * 0.75 * 0.6 / 1.35, np.sqrt(0.75 * 0.8)
    assert tagsift.f_measure(truth, guess) == pytest.approx(f_measure)
    assert tagsift.g_mean(truth, guess) == pytest.approx(g_mean)
    assert tagsift.utility(truth, guess, eta=0.2) == pytest.approx(0.2 * f_measure + 0.8 * g_mean)
    assert tagsift.utility(truth, [0] * 14) == 0
