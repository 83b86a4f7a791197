import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import KBinsDiscretizer

import nbkit as nk
from nbkit.preparation.encoders.binning import mdlp_cuts


def entropy(pairs):
    counts = Counter(label for _, label in pairs).values()
    return -sum(count / len(pairs) * math.log2(count / len(pairs)) for count in counts), len(counts)


def textbook_mdlp(pairs):
    """Fayyad and Irani's recursion, word for word."""
    values, n = sorted({value for value, _ in pairs}), len(pairs)
    options = []
    for cut in ((a + b) / 2 for a, b in pairwise(values)):
        halves = [pair for pair in pairs if pair[0] < cut], [pair for pair in pairs if pair[0] >= cut]
        options.append((round(sum(len(half) / n * entropy(half)[0] for half in halves), 11), cut, halves))
    if not options:
        return []
    left_over, cut, halves = min(options)
    (h, k), (h1, k1), (h2, k2) = entropy(pairs), *map(entropy, halves)
    if h - left_over <= (math.log2(n - 1) + math.log2(3**k - 2) - (k * h - k1 * h1 - k2 * h2)) / n + 1e-10:
        return []
    return [*textbook_mdlp(halves[0]), cut, *textbook_mdlp(halves[1])]


@given(st.integers(0, 10_000), st.integers(5, 120), st.integers(2, 4))
def test_mdlp_equals_the_textbook(seed, rows, classes):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    x = np.round(y * 3 + random.normal(size=rows) * 1.2)
    assert mdlp_cuts(x, y) == textbook_mdlp(list(zip(x, y, strict=True)))


def test_mdlp_finds_the_known_cuts_of_iris():
    iris = nk.example("iris")
    preparer = nk.Preparer(discretize="mdlp").fit(iris.iloc[:, :4], iris["target"])
    expected = [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]
    assert np.array([column.numbers[0].cuts for column in preparer.plan_.columns]) == pytest.approx(
        np.array(expected)
    )
    assert list(preparer.states_.values()) == [3, 3, 3, 3]


@pytest.mark.parametrize(("ours", "theirs"), [("width", "uniform"), ("quantile", "quantile")])
def test_bins_equal_scikit_learns(ours, theirs):
    train, test = np.random.default_rng(0).normal(size=(2, 200, 3)) * [[[1]], [[3]]]
    reference = KBinsDiscretizer(7, encode="ordinal", strategy=theirs)
    reference.quantile_method = "linear"  # The only one in scikit-learn 1.6, which has no such parameter.
    reference.fit(train)
    assert (
        nk.Preparer(discretize=ours, bins=7).fit(train).transform(test) == reference.transform(test)
    ).all()


def test_a_value_on_a_cut_goes_up_and_one_out_of_range_goes_to_the_end():
    preparer = nk.Preparer(discretize="width", bins=2, impute=None).fit(pd.DataFrame({"x": [0, 10]}))
    binned = preparer.transform(pd.DataFrame({"x": [-9, 4.9, 5, 99, None]}))["x"]
    np.testing.assert_array_equal(binned, [0, 0, 1, 1, np.nan])


def test_equal_quantiles_merge_without_losing_a_sparse_column():
    binned = nk.Preparer(discretize="quantile").fit_transform(pd.DataFrame({"x": [0] * 18 + [5, 9]}))
    assert binned["x"].tolist() == [0] * 18 + [1, 1]


@pytest.mark.parametrize(
    ("y", "message"), [(None, r"fit\(X, y\)"), ([0.1, 0.2, 0.4], "'quantile' or 'width'")]
)
def test_mdlp_needs_classes(y, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.Preparer(discretize="mdlp").fit(pd.DataFrame({"x": [1, 2, 3]}), y)
