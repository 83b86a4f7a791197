import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

import nbkit as nk

TABLE = pd.DataFrame({"y": ["a"] * 180 + ["b"] * 20, "person": np.arange(200) // 4, "x": np.arange(200) / 7})


@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
@given(st.lists(st.integers(2, 40), min_size=2, max_size=6), st.floats(0.05, 0.5), st.integers(0, 99))
def test_parts_share_out_the_rows_and_each_class(sizes, share, seed):
    data = pd.DataFrame({"y": np.repeat(range(len(sizes)), sizes)})
    train, test = nk.split(data, "y", test_size=share, seed=seed)
    assert sorted([*train.index, *test.index]) == list(data.index)
    assert len(test) == pytest.approx(len(data) * share, abs=1)
    assert np.bincount(test["y"], minlength=len(sizes)) == pytest.approx(
        np.array(sizes) * len(test) / len(data), abs=1
    )
    assert train["y"].nunique() == len(sizes)


@pytest.mark.parametrize("size", [0.2, 0.33, 7])
@pytest.mark.parametrize("target", [None, "x"])
def test_sizes_equal_scikit_learns(size, target):
    assert len(nk.split(TABLE, target, test_size=size)[1]) == len(train_test_split(TABLE, test_size=size)[1])


def test_the_seed_decides():
    first, again, other = (nk.split(TABLE, "y", seed=seed)[1] for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert set(first.index) != set(other.index)


@pytest.mark.parametrize("groups", ["person", TABLE["person"].to_numpy()])
def test_groups_stay_whole_and_classes_keep_their_shares(groups):
    train, test = nk.split(TABLE, "y", groups=groups)
    assert not set(train["person"]) & set(test["person"])
    assert test["y"].value_counts().to_dict() == {"a": 36, "b": 4}


def test_groups_stay_aligned_when_rows_lack_a_target():
    data = TABLE.assign(y=TABLE["y"].mask(TABLE.index % 5 == 0)).set_axis([0] * 200)
    with pytest.warns(nk.NbkitWarning, match="40 rows"):
        train, test = nk.split(data, "y", groups=data["person"].to_numpy())
    assert len(train) + len(test) == 160
    assert not set(train["person"]) & set(test["person"])


def test_a_class_of_one_row_goes_to_training_with_a_warning():
    with pytest.warns(nk.NbkitWarning, match="test rows have no 'c'"):
        train, _ = nk.split(pd.DataFrame({"y": list("aaaabbbbc")}), "y", test_size=0.6)
    assert set(train["y"]) == set("abc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_size": 1.5}, "between 0 and 1"),
        ({"test_size": 200}, "Both parts"),
        ({"target": "Y"}, "Did you mean 'y'"),
        ({"seed": -1}, "seed"),
        ({"groups": [1] * 200}, "one group"),
        ({"target": "y", "test_size": 199}, "all 2 classes"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.split(TABLE, **options)
