import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk

FRAME = pd.DataFrame(
    {"x": np.r_[np.nan, np.arange(204.0) ** 2], "k": list("abcde") * 41, "y": np.arange(205.0)}
)


@pytest.fixture(params=["pandas", "dask"])
def data(request):
    return FRAME if request.param == "pandas" else dd.from_pandas(FRAME, npartitions=11)


def test_each_row_comes_prepared_once_in_each_epoch(data):
    stream = nk.batches(data, "y", size=50, epochs=2)
    Xs, ys = zip(*stream, strict=True)
    assert [len(X) for X in Xs] == [50, 50, 50, 50, 5] * 2 and len(stream) == 10
    for epoch in (slice(0, 5), slice(5, 10)):
        X, y = pd.concat(Xs[epoch]), pd.concat(ys[epoch])
        assert y.tolist() == X.index.tolist() != sorted(y)
        assert_frame_equal(X.sort_index(), nk.Preparer().fit_transform(FRAME[["x", "k"]]))
    assert not ys[0].equals(ys[5])


def test_the_seed_sets_the_order(data):
    def order(**options):
        return [value for _, y in nk.batches(data, "y", size=64, prepare=False, **options) for value in y]

    assert order(seed=1) == order(seed=1) != order(seed=2)
    assert order(shuffle=False) == list(range(205))


def test_a_fitted_preparer_is_used_as_it_is(data):
    preparer = nk.Preparer().fit(FRAME[["x"]].head(10))
    stream = nk.batches(data, "k", size=500, shuffle=False, prepare=preparer)
    assert_frame_equal(next(stream)[0], preparer.transform(FRAME))
    assert stream.labels == list("abcde")


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"epochs": 1.5}, {"prepare": {"scal": 1}}, {"target": "yy"}]
)
def test_bad_arguments_are_refused_before_the_loop(data, options):
    with pytest.raises(nk.NbkitError, match="whole number|Did you mean"):
        nk.batches(data, **{"target": "y", "size": 5} | options)
